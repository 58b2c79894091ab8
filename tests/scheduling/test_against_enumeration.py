"""The bound is never above the true optimum, and a gap of 0 reaches it."""

import math
from dataclasses import replace
from functools import cache
from itertools import dropwhile, permutations

import pytest
from fuzz.scheduling import NOISE, VALUES, check_solve, figures
from tiny_problems import every_cost, every_mapping, random_problem, tensor

import cosa_lattice as cl
from cosa_lattice.scheduling.cost.legality import follows
from cosa_lattice.scheduling.cost.model import cost_of
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level
from cosa_lattice.scheduling.data.constraints import Factor, Split
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.mapspace.loop_orders import patterns
from cosa_lattice.scheduling.solve import schedule_layer
from cosa_lattice.stopping import IterationLimit


@cache
def problem(seed):
    accelerator, layer = random_problem(seed, most_mappings=800)
    return accelerator, layer, every_cost(accelerator, layer)


@pytest.mark.parametrize("seed", range(60))
@pytest.mark.usefixtures("each_engine")
def test_gap_0_reaches_the_optimum_and_breaks_its_ties(seed):
    accelerator, layer, costs = problem(seed)
    for objective in VALUES:
        check_solve(accelerator, layer, Options(objective, gap=0), costs)


def test_large_weights_leave_no_gap_from_rounding():
    accelerator = Accelerator("two", (Level("L0"), Level("L1", 320)))
    sizes = {"P": 2, "R": 4, "Q": 2, "S": 4}
    inputs = cl.load({"layers": [{"einsum": "C[P,Q] += A[R+3*P,S+3*Q] * B[R,S]", "sizes": sizes}]})
    check_solve(accelerator, inputs.layers[0], Options("cosa", weights=(1e7, 1e8, 1e8)))


def test_two_splits_at_one_level_each_hold_by_themselves():
    splits = (Split("L0", ("M",), 2), Split("L0", ("M",), 3))
    accelerator = Accelerator("row", (Level("L0", fanout=(4, 1)),), constraints=splits)
    layer = Workload("gemm", {"M": 4, "N": 3, "K": 5}, (tensor("A", "M", "K"),), tensor("C", "M", "N"))
    assert schedule_layer(accelerator, layer, Options("latency")).cost.cycles == 15


@pytest.mark.parametrize("seed", range(25))
def test_a_wider_gap_or_no_time_leaves_the_bound_true(seed):
    accelerator, layer, costs = problem(seed)
    for options in (
        Options(),
        Options("energy", gap=0.2),
        Options("latency", gap=0.3),
        Options(time_limit=1e-6),
    ):
        check_solve(accelerator, layer, options, costs)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.usefixtures("each_engine")
def test_the_front_and_the_budgets(seed):
    accelerator, layer, costs = problem(seed)
    front = sorted(
        (cost for cost in costs if not any(e <= cost[0] and c <= cost[1] for e, c in costs - {cost})),
        reverse=True,
    )
    result = schedule_layer(accelerator, layer, Options(gap=0, pareto=True))
    assert [figures(point) for point in result.front] == [pytest.approx(cost) for cost in front]
    for energy, cycles in front[:2]:
        within = schedule_layer(accelerator, layer, Options("latency", gap=0, max_energy=energy * NOISE))
        assert figures(within) == pytest.approx((energy, cycles))
        too_tight = Options("edp", max_cycles=cycles, max_energy=energy * 0.999)
        assert schedule_layer(accelerator, layer, too_tight).status == "infeasible"


@pytest.mark.parametrize("seed", range(100, 115))
@pytest.mark.usefixtures("each_engine")
def test_padding_reaches_the_best_of_its_sizes(seed):
    accelerator, layer = random_problem(seed, most_mappings=80)
    unbound = tuple(rule for rule in accelerator.constraints if not isinstance(rule, Factor))
    accelerator = replace(accelerator, constraints=unbound)
    check_solve(accelerator, layer, Options(gap=0, pad=True))


@pytest.mark.parametrize("seed", range(12))
def test_a_users_row_is_obeyed_and_the_rest_is_still_searched(seed):
    accelerator, layer, _ = problem(seed)
    dimension, level = next(iter(layer.sizes)), accelerator.levels[0].name
    model = cl.formulate_schedule(accelerator, layer, gap=0)
    model.solve()
    model.problem += model.log_factor(level, dimension) >= math.log(2)
    mappings = [
        each for each in every_mapping(accelerator, layer) if dimension in dict(each.levels[0].temporal)
    ]
    best = min((cost_of(accelerator, layer, mapping).edp for mapping in mappings), default=None)
    assert model.solve().objective_value == pytest.approx(best)


@pytest.mark.parametrize("seed", range(40))
def test_cosas_objective_reaches_its_optimum(seed):
    accelerator, layer, _ = problem(seed)
    weights = (0.1, 10, 1) if seed % 2 else (1, 0.5, 2)
    check_solve(accelerator, layer, Options("cosa", weights=weights))


@pytest.mark.parametrize("prescribed", [[], ["JK"], ["LIJK"], ["IK", "IKL"], ["IJ", "KJ"]])
def test_some_pattern_matches_or_beats_every_order(prescribed):
    moves = {"A": frozenset("IKL"), "B": frozenset("KJ"), "C": frozenset("LJ"), "O": frozenset("IJ")}
    prescribed = [tuple(order) for order in prescribed]
    found = patterns("IJKL", moves, frozenset("IK"), prescribed, IterationLimit(1000))

    def obeys(loops):
        return all(follows(list(loops), order) for order in prescribed)

    assert all(obeys([name for name in each.order if name not in each.absent]) for each in found)
    for loops in filter(obeys, (order for count in range(1, 5) for order in permutations("IJKL", count))):
        moved = {name: set(dropwhile(lambda d, by=by: d not in by, loops)) for name, by in moves.items()}
        free = {(name, loop) for name in moves for loop in loops if loop not in moved[name]}
        assert any(
            each.absent.isdisjoint(loops)
            and each.free >= free
            and (loops[0] not in "IK" or each.slides == loops[0])
            for each in found
        )
