"""A quota, declared once, on every path and beside exhaustive search."""

import os
import random
from dataclasses import replace
from fractions import Fraction
from functools import cache

import pytest
from allocation_oracle import capacity, judge, random_case, servable_sets

import cosa_lattice as cl
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.side_constraints import SideConstraint
from cosa_lattice.allocation.plan.check import Checker, IllegalPlan
from cosa_lattice.allocation.search.greedy_starts import STARTS
from cosa_lattice.allocation.search.large_batch import STEPS
from cosa_lattice.allocation.solve import allocate
from cosa_lattice.allocation.tuning import Tuning

SEEDS = range(int(os.environ.get("COSA_LATTICE_SEEDS", 12)))
UNLISTED = Tuning(most_configurations=0)
PARTS = ["SHARE(0.6)", "SHARE(0.3)", "SLICE(h)", "GROUP(1)"]


def quota(names, limit, weight=capacity):
    return SideConstraint("the quota", lambda request: weight(request) if request.name in names else 0, limit)


@cache
def case(seed, parts=False):
    """A batch with equal requests in different queues, and the sets that fit both it and two quotas."""
    cluster, requests = random_case(seed, most_requests=4)
    if parts:
        requests = [replace(r, need=PARTS[(seed + i) % 4], resources={}) for i, r in enumerate(requests[:3])]
    requests = [replace(requests[0], name="twin"), *requests]
    chance, names = random.Random(seed), [request.name for request in requests]
    quotas = [
        quota({"twin", *chance.sample(names[2:], 1)}, Fraction(chance.randint(0, 6), 2)),
        quota(set(chance.sample(names, 3)), chance.randint(1, 2), lambda request: 1),
    ]
    sets = [
        served
        for served in servable_sets(cluster, requests)
        if all(sum(each.weight(requests[index]) for index in served) <= each.limit for each in quotas)
    ]
    return cluster, requests, quotas, sets


def solved(seed, parts=False, **options):
    cluster, requests, quotas, sets = case(seed, parts)
    policy = ["count", "height", "devices"][seed % 3]
    plan = allocate(cluster, requests, policy=policy, side_constraints=quotas, **options)
    return plan, *judge(plan, sets, beats_fifo=plan.method == "milp")


def test_the_quotas_of_these_cases_bind():
    served = [(allocate(*case(seed)[:2]).served, max(map(len, case(seed)[3]))) for seed in range(12)]
    assert sum(free > limited for free, limited in served) >= 6


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("tuning", "parts"), [(Tuning(), False), (UNLISTED, False), (UNLISTED, True)])
def test_each_path_reaches_the_optimum(seed, tuning, parts):
    plan, own, best = solved(seed, parts, tuning=tuning)
    assert (plan.status, own) == ("optimal", best)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("tuning", [Tuning(), UNLISTED])
def test_a_users_model_reaches_the_optimum(seed, tuning):
    cluster, requests, quotas, sets = case(seed)
    plan = cl.AllocationModel(Batch(cluster, requests, quotas), tuning=tuning).solve()
    own, best = judge(plan, sets)
    assert (plan.status, own) == ("optimal", best)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("step", sorted({step.name for step in STEPS}))
def test_each_step_alone_keeps_the_quotas_and_a_true_bound(seed, step):
    others = frozenset(each.name for each in (*STEPS, *STARTS)) - {step}
    plan, own, best = solved(seed, tuning=replace(UNLISTED, without=others))
    assert own <= best
    assert plan.bound >= float(best[1]) - 1e-9


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("method", ["fifo", "ranked", "milp"])
def test_refusals_have_the_right_cause(seed, method):
    plan, _, _ = solved(seed, method=method)
    for index, decision in enumerate(plan.requests):
        if not decision.served:
            assert (decision.cause == "displaced") == ((index,) in case(seed)[3])
            assert "would still fit" not in decision.reason


@pytest.mark.parametrize(
    ("steps", "found_by", "bounded_by"),
    [
        (None, "configuration model", "configuration model"),
        ({"per device"}, "configuration model per device", "configuration model per device"),
        ({"column generation", "pool relaxation"}, "column generation", "pool relaxation"),
        ({"column generation", "exact pricing"}, "column generation", "exact pricing"),
        ({"single nodes"}, "single nodes", "single nodes"),
    ],
)
def test_each_model_has_the_row(steps, found_by, bounded_by):
    """The quota admits the two halves or the whole. Without its row, any model would take all three."""
    requests = [cl.Request("whole", "GROUP(1)"), cl.Request("a", "SHARE(0.5)"), cl.Request("b", "SHARE(0.5)")]
    cluster = cl.Cluster([cl.Node("n", 2), cl.Node("m", 1)])
    names = {"per device", *(each.name for each in (*STEPS, *STARTS))}
    tuning = Tuning(without=frozenset(names - (steps or set())), most_configurations=2 if steps else 100)
    plan = allocate(cluster, requests, side_constraints=[quota({"whole", "a", "b"}, 1)], tuning=tuning)
    assert (plan.fifo.served, plan.served, plan.bound) == (1, 2, 2)
    assert (plan.found_by, plan.bounded_by) == (found_by, bounded_by)


def test_a_refusal_names_the_quota_and_the_checker_holds_it():
    cluster = cl.Cluster([cl.Node("n", 16)])
    requests = [cl.Request(name, f"GROUP({size})") for name, size in zip("abcd", (2, 2, 4, 2), strict=True)]
    limit = quota({"a", "b", "c"}, 3)
    _, b, c, d = allocate(cluster, requests, method="fifo", side_constraints=[limit]).requests
    assert b.reason == "other requests took its place: it needs 2 of the quota, with 1 left"
    assert c.reason == "too little is free: it needs 4 of the quota, with 3 free"
    assert d.served
    unlimited = [decision.placements for decision in allocate(cluster, requests).requests]
    with pytest.raises(IllegalPlan, match="the quota"):
        Checker(cluster, requests, [limit]).check(unlimited)


def test_weights_that_floats_cannot_tell_apart():
    requests = [cl.Request(str(extra), "GROUP(1)") for extra in (0, 1)]
    limit = SideConstraint("bytes", lambda request: 10**15 + int(request.name), 2 * 10**15)
    assert allocate(cl.Cluster([cl.Node("n", 2)]), requests, side_constraints=[limit]).served == 1


def test_amounts_may_be_decimals_but_not_negative():
    cluster, requests = cl.Cluster([cl.Node("n", 4)]), [cl.Request(name, "GROUP(1)") for name in "abcd"]
    assert allocate(cluster, requests, side_constraints=[SideConstraint("q", lambda _: 0.1, 0.3)]).served == 3
    with pytest.raises(cl.InputError, match="the limit of q"):
        SideConstraint("q", lambda _: 1, -1)
    with pytest.raises(cl.InputError, match="what a takes of q"):
        allocate(cluster, requests, side_constraints=[SideConstraint("q", lambda _: -1, 1)])
