"""Pricing by knapsack and substitution, against every load that fits a node."""

import itertools
import random
from fractions import Fraction

import numpy as np
import pytest

import cosa_lattice as cl
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.column_generation.knapsack import best_loads
from cosa_lattice.allocation.column_generation.knapsack_grid import Grid
from cosa_lattice.allocation.column_generation.substitution import substituted, substitutions
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.search.large_batch import STEPS
from cosa_lattice.allocation.solve import allocate
from cosa_lattice.allocation.tuning import Tuning


def drawn(seed, parts, scale, resources=("cpu",)):
    """Shares are in so many `parts`, and amounts up to about `scale`. Past 100 and 800, grids round."""
    chance = random.Random(seed)

    def amounts(least, most):
        return {name: chance.randint(int(least * scale), int(most * scale)) for name in resources}

    def share():
        return Fraction(chance.randint(parts // 4, parts - 1), parts)

    nodes = [
        cl.Node(f"n{n}", chance.randint(1, 3), chance.choice("ab"), resources=amounts(0.3, 1))
        for n in range(4)
    ]
    running = [
        cl.Work(f"{node.name}-{device}", [cl.Placement(node.name, [device], share())])
        for node in nodes
        for device in range(node.devices)
        if chance.random() < 0.4
    ]
    model = nodes[0].model
    needs = ["", "GROUP(1)", "GROUP(2)", f"GROUP({model},1)", *(f"SHARE({share()})" for _ in range(3))]
    kinds = [(chance.choice(needs), amounts(0.2, 0.5)) for _ in range(6)]
    requests = [cl.Request(f"r{k}-{n}", *kind) for k, kind in enumerate(kinds) for n in range(6)]
    return Candidates(RequestOrder(Batch(cl.Cluster(nodes, running), requests)))


def fits(state, pieces):
    """Tries every device for every share."""
    unit, shares = state.node_type.hardware.unit, [p.need.units for p in pieces if p.need.units]
    if any(sum(p.resources[r] for p in pieces) > have for r, have in enumerate(state.resources)):
        return False
    for devices in itertools.product(range(len(state.devices)), repeat=len(shares)):
        rooms = list(state.devices)
        for device, units in zip(devices, shares, strict=True):
            rooms[device] -= units
        if min(rooms) >= 0 and rooms.count(unit) >= sum(p.need.size for p in pieces):
            return True
    return False


def loads(state, pieces, held=()):
    yield held
    for place, piece in enumerate(pieces):
        if fits(state, (*held, piece)):
            yield from loads(state, pieces[place:], (*held, piece))


@pytest.mark.parametrize(("parts", "scale"), [(10, 20), (997, 100_000)])
@pytest.mark.parametrize("seed", range(25))
def test_the_best_load_lies_between_those_of_the_two_grids(seed, parts, scale):
    candidates = drawn(seed, parts, scale)
    pieces, states = candidates.pieces, candidates.free.states
    prices = np.random.default_rng(seed).choice([0, 0.3, 0.5, 1, 1.7], len(pieces))
    price = dict(zip(pieces, prices, strict=True))
    best = np.array([max(sum(map(price.get, load)) for load in loads(state, pieces)) for state in states])
    most, _ = best_loads(Grid(candidates, 0, relaxed=True), np.arange(len(states)), prices)
    least, columns = best_loads(Grid(candidates, 0, relaxed=False), np.arange(len(states)), prices)
    assert (most >= best - 1e-12).all()
    for (state, load), worth in zip(columns.listed(candidates), least, strict=True):
        assert fits(states[state], load)
        assert sum(map(price.get, load)) == pytest.approx(worth)
    if scale == 20:
        assert most == pytest.approx(best)
        assert least == pytest.approx(best)


@pytest.mark.parametrize("seed", range(40))
def test_a_load_that_fits_still_does_after_a_substitution(seed):
    candidates = drawn(seed, 10, 20, ("cpu", "memory"))
    pairs = substitutions(candidates)
    for state in candidates.free.states:
        for load in loads(state, [piece for piece in candidates.pieces if piece.accepts(state.node_type)]):
            for pair in (pair for pair in pairs if pair[0] in load):
                [after] = substituted([load], {pair: 1}, {})
                assert after.count(pair[1]) == load.count(pair[1]) + 1
                assert pair[1].accepts(state.node_type)
                assert fits(state, after)


@pytest.mark.parametrize("policy", ["count", "devices"])
@pytest.mark.parametrize("seed", range(15))
def test_the_bound_and_the_dive_enclose_the_optimum_over_all_loads(seed, policy):
    batch = drawn(seed, 997, 100_000, ("cpu", "memory")).batch
    others = {each.name for each in STEPS} - {"knapsack pricing", "column generation"}
    tuning = Tuning(most_configurations=0, large=0, few_states=0, without=frozenset(others))
    plan = allocate(batch.cluster, batch.requests, policy=policy, tuning=tuning)
    listed = allocate(batch.cluster, batch.requests, policy=policy)
    assert listed.status == "optimal"
    assert plan.objective_value <= listed.objective_value <= plan.bound


def test_substitutions_form_chains_and_spare_what_is_needed():
    needs = ["SHARE(0.5)", "GROUP(2)", "GROUP(1)", "ARRAY(2)"]
    requests = [cl.Request(need, need) for need in needs]
    candidates = Candidates(RequestOrder(Batch(cl.Cluster([cl.Node("n", 4, topology="ring")]), requests)))
    half, two, one, path = candidates.pieces
    assert substitutions(candidates) == [(path, two), (two, one), (one, half)]
    times = {(two, one): 2, (one, half): 1}
    assert substituted([(two,), (two,)], times, {two: 1}) == [(two,), (half,)]
