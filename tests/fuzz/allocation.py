"""The allocation half: a seeded tiny batch, solved with seeded options, beside exhaustive search."""

import math
import random
import sys
import warnings
from dataclasses import dataclass, replace
from fractions import Fraction

import pytest
from allocation_oracle import (
    MEDIA,
    TooManyStates,
    capacity,
    random_case,
    score,
    servable_sets,
    state_of,
    states_after,
)
from fake_clock import fake_clock

import cosa_lattice as cl
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.side_constraints import SideConstraint
from cosa_lattice.allocation.model import AllocationModel
from cosa_lattice.allocation.search.greedy_starts import STARTS
from cosa_lattice.allocation.search.large_batch import STEPS
from cosa_lattice.allocation.solve import allocate
from cosa_lattice.allocation.tuning import Tuning

UNLISTED = Tuning(most_configurations=0)
MOST_STATES = 100_000
ODD_NEEDS = ["GROUP(c,1)", "SLICE(z)", "GROUP(9)", "SHARE(0.3), CLIQUE(5)"]


@dataclass(frozen=True)
class Case:
    """A batch and its options. The `model` method is a user's model, solved as it was built."""

    before: cl.Cluster
    release: list
    requests: list
    quota: list
    method: str
    policy: str
    gap: float
    tuning: Tuning

    @property
    def cluster(self):
        kept = [work for work in self.before.running if work.name not in self.release]
        return cl.Cluster(self.before.nodes, kept)


def drawn(chance):
    cluster, requests = random_case(chance.random(), chance.choice([3, 4, 4, 5]), 4)
    nodes, running = list(cluster.nodes), list(cluster.running)
    if chance.random() < 0.4:  # on the last device, which may be a broken one
        running.append(cl.Work("whole", [cl.Placement("n0", [nodes[0].devices - 1])]))
    if chance.random() < 0.25:
        nodes = [replace(node, mig=node.mig and MEDIA) for node in nodes]
        requests = [
            replace(r, need=f"SLICE({chance.choice('mmxqh')})") if chance.random() < 0.7 else r
            for r in requests
        ]
    elif chance.random() < 0.15:  # devices that nothing ties together
        needs = ["SHARE(0.6)", "SHARE(1/3)", "SLICE(h)", "SLICE(q)", "GROUP(1)", "SINGLETON(2)"]
        requests = [replace(r, need=chance.choice(needs), resources={}) for r in requests]
    if chance.random() < 0.4:
        requests.append(replace(chance.choice(requests), name="again"))
    if chance.random() < 0.2:
        odd = cl.Request("odd", chance.choice(ODD_NEEDS), priority=1, within=chance.choice([None, "row"]))
        requests.insert(chance.randrange(len(requests)), odd)
    if chance.random() < 0.15:
        nodes, running, requests = _scaled(chance, nodes, running, requests)
    quota = [SideConstraint("a quota", capacity, chance.randint(0, 4))] if chance.random() < 0.15 else []
    return Case(
        cl.Cluster(nodes, running),
        [work.name for work in running if chance.random() < 0.3],
        requests,
        quota,
        chance.choice(["milp"] * 6 + ["fifo", "ranked", "model"]),
        chance.choice(["count", "height", "devices"]),
        chance.choice([0, 0, 0, 0.1, 0.5]),
        drawn_tuning(chance),
    )


def _scaled(chance, nodes, running, requests):
    """The same batch with amounts as large as bytes, which no longer share a divisor."""
    scale = chance.choice([2**30, 10**15])

    def vast(holder, extra=0):
        amounts = {name: amount * scale + extra for name, amount in holder.resources.items()}
        return replace(holder, resources=amounts)

    works = [replace(work, placements=tuple(map(vast, work.placements))) for work in running]
    return list(map(vast, nodes)), works, [vast(request, chance.randint(-1, 1)) for request in requests]


def drawn_tuning(chance):
    if chance.random() < 0.4:
        return Tuning()
    if chance.random() < 0.3:
        return UNLISTED
    names = sorted({each.name for each in (*STEPS, *STARTS)} | {"per device"})
    counts = [
        "pool_holdings",
        "most_pool_holdings",
        "most_arcs",
        "most_node_arcs",
        "most_placements",
        "tiny",
        "small",
        "most_for_best_fit",
        "rounds",
    ]
    zeros = {name: 0 for name in counts if chance.random() < 0.25}
    zeros |= {name: 0 for name in ("large", "few_states") if chance.random() < 0.5}
    return replace(UNLISTED, without=frozenset(name for name in names if chance.random() < 0.5), **zeros)


def enumerated(case):
    """The case and its servable sets. Its last requests are left out while the states are too many."""
    try:
        return case, servable_sets(
            case.cluster, case.requests, MOST_STATES if case.requests[1:] else math.inf
        )
    except TooManyStates:
        return enumerated(replace(case, requests=case.requests[:-1]))


def solved(case, time_limit):
    options = {"time_limit": time_limit, "gap": case.gap}
    if case.method == "model":
        batch = Batch(case.before.release(case.release), case.requests, case.quota)
        return AllocationModel(batch, case.policy, tuning=case.tuning).solve(**options)
    options |= {"method": case.method, "policy": case.policy}
    if case.tuning == Tuning() and not case.quota:
        return cl.allocate(case.before, case.requests, release=case.release, **options)
    cluster = case.before.release(case.release)
    return allocate(cluster, case.requests, side_constraints=case.quota, tuning=case.tuning, **options)


def check(seed):
    """Solves one batch under a time limit that ends at a random point, and then with none."""
    chance = random.Random(seed)
    case, sets = enumerated(drawn(chance))
    forget_searches()
    with warnings.catch_warnings(action="ignore", category=cl.InputWarning):
        with fake_clock(10 ** chance.uniform(-4, -1.3)):
            hurried = solved(case, chance.choice([0, chance.uniform(0, 3), chance.uniform(0, 3)]))
        plan = solved(case, None)
    for each in (hurried, plan):
        _check_placements(case, each, sets)
        _check_refusals(case, each, sets, finished=each is plan)
        _check_claims(case, each, plan, sets)


def forget_searches():
    """A cached search reads no clock, so that a seed would not repeat alone what it did after others."""
    for name, module in list(sys.modules.items()):
        if name.startswith("cosa_lattice.allocation."):
            for value in vars(module).values():
                if hasattr(value, "cache_clear"):
                    value.cache_clear()


def _served(placements):
    return tuple(index for index, given in enumerate(placements) if given)


def _within_quota(case, served):
    return all(sum(capacity(case.requests[index]) for index in served) <= each.limit for each in case.quota)


def _check_placements(case, plan, sets):
    served = _served(decision.placements for decision in plan.requests)
    assert served in sets and _served(plan.fifo_placements) in sets
    assert state_of(plan.state) in sets[served]
    assert _within_quota(case, served)
    assert (plan.served, plan.refused) == (len(served), len(case.requests) - len(served))
    assert plan.summary.capacity_used == pytest.approx(float(sum(capacity(case.requests[i]) for i in served)))
    free = sum(
        Fraction(4 - sum(isinstance(slot, int) for slot in slots), 4) * max(room, 0)
        for devices, _ in state_of(plan.state)
        for room, slots in devices
    )
    assert plan.summary.capacity_free == pytest.approx(float(free))
    assert 0 <= plan.summary.capacity_stranded <= plan.summary.capacity_free


def _check_refusals(case, plan, sets, finished):
    nodes = case.before.nodes
    empty = state_of(cl.Cluster([replace(node, busy=()) for node in nodes]))
    for index, decision in enumerate(plan.requests):
        if decision.served or (decision.cause == "time_limit" and not finished):
            continue
        assert (decision.cause == "never_fits") == (not states_after(nodes, empty, decision.request))
        assert (decision.cause == "never_fits") == (decision.height is None)
        assert (decision.cause == "displaced") == ((index,) in sets and _within_quota(case, [index]))
        if decision.cause == "displaced" and not case.quota:
            fits = bool(states_after(nodes, state_of(plan.state), decision.request))
            assert fits == ("would still fit" in decision.reason)
            assert not (fits and finished and case.method != "model")


def _check_claims(case, plan, finished, sets):
    if plan.status == "time_limit" or plan.bound is None:
        assert plan.status != "optimal" and plan.bound is None
        assert case.method in ("fifo", "ranked") or (plan is not finished and plan.notes)
        return
    requests, heights = case.requests, [decision.height or 0 for decision in finished.requests]
    assert plan.heights_cut_short or [decision.height or 0 for decision in plan.requests] == heights
    allowed = [served for served in sets if _within_quota(case, served)]
    if case.policy == "height":
        top = max(request.priority for request in requests)
        tops = {index for index, request in enumerate(requests) if request.priority == top}
        least = len(tops.intersection(_served(finished.fifo_placements)))
        allowed = [served for served in allowed if len(tops.intersection(served)) >= least]
    served = _served(decision.placements for decision in plan.requests)
    assert served in allowed
    goals, total = score(case.policy, requests, heights, served)
    best, best_total = max(score(case.policy, requests, heights, each) for each in allowed)
    decisive = len(goals) - 1 - (case.policy == "devices")
    assert plan.objective_value == pytest.approx(float(total))
    assert plan.bound >= float(best_total) - 1e-9
    if plan.status == "feasible":
        assert any("not proved" in note or "too large to check" in note for note in plan.notes)
    elif case.gap:
        assert total >= (1 - case.gap) * plan.bound - 1e-9
        assert goals[0] >= (1 - case.gap) * best[0] - 1e-9
    else:
        assert goals[:decisive] == best[:decisive]
    if case.method == "milp":
        assert goals[:-1] >= score(case.policy, requests, heights, _served(plan.fifo_placements))[0][:-1]
    small_amounts = all(node.resources["cpu"] < 100 for node in case.before.nodes)
    if plan is finished and not case.gap and small_amounts and case.tuning in (Tuning(), UNLISTED):
        assert (plan.status, goals) == ("optimal", best)
