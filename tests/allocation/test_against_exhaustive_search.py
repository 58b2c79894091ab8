"""Every way of solving, beside exhaustive search on seeded batches of all term kinds."""

import os
from dataclasses import replace
from functools import cache

import highspy
import pytest
from allocation_oracle import judge, random_case, score, servable_sets

from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.model import AllocationModel
from cosa_lattice.allocation.search.greedy_starts import STARTS
from cosa_lattice.allocation.search.large_batch import STEPS
from cosa_lattice.allocation.solve import allocate
from cosa_lattice.allocation.tuning import Tuning

UNLISTED = Tuning(most_configurations=0)
SEEDS = range(int(os.environ.get("COSA_LATTICE_SEEDS", 24)))
POLICIES = ["count", "height", "devices"]


@cache
def case(seed):
    cluster, requests = random_case(seed)
    return cluster, requests, POLICIES[seed % 3], list(servable_sets(cluster, requests))


def judged(seed, plan):
    """The plan's score and the best score, each as (goals, total of the first goal)."""
    return judge(plan, case(seed)[3])


def assert_best(seed, plan):
    own, best = judged(seed, plan)
    assert own == best
    assert plan.status == "optimal"
    assert plan.objective_value == plan.bound == pytest.approx(float(best[1]))


def solved(seed, tuning):
    cluster, requests, policy, _ = case(seed)
    return allocate(cluster, requests, policy=policy, tuning=tuning)


@pytest.mark.parametrize("seed", SEEDS)
def test_listed_configurations_reach_the_optimum(seed):
    assert_best(seed, solved(seed, Tuning()))


def formulated(seed, tuning):
    cluster, requests, policy, _ = case(seed)
    return AllocationModel(Batch(cluster, requests), policy, tuning=tuning)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("tuning", [Tuning(), UNLISTED, replace(UNLISTED, most_node_arcs=0)])
def test_a_users_model_reaches_the_optimum(seed, tuning):
    assert_best(seed, formulated(seed, tuning).solve())


@pytest.mark.parametrize("seed", SEEDS)
def test_cuts_only_strengthen(seed):
    model = formulated(seed, UNLISTED)
    for family in model.equations().cuts:
        model.remove(family)
    assert_best(seed, model.solve())


@pytest.mark.parametrize("seed", SEEDS)
def test_unlisted_batches_reach_the_optimum(seed):
    assert_best(seed, solved(seed, UNLISTED))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("step", sorted({step.name for step in STEPS}))
def test_each_step_alone_gives_a_legal_plan_and_a_true_bound(seed, step):
    others = frozenset(each.name for each in (*STEPS, *STARTS)) - {step}
    coarse = {"pool_holdings": 0, "most_arcs": 0} if seed % 2 else {}
    plan = solved(seed, replace(UNLISTED, without=others, **coarse))
    own, best = judged(seed, plan)
    assert plan.bound >= float(best[1]) - 1e-9
    assert plan.status == "feasible" or own[1] == best[1]


@pytest.mark.parametrize("seed", SEEDS)
def test_with_no_time_the_plan_is_no_worse_than_fifo_and_the_bound_is_true(seed):
    cluster, requests, policy, _ = case(seed)
    plan = allocate(cluster, requests, policy=policy, time_limit=0)
    own, best = judged(seed, plan)
    assert own >= judged(seed, allocate(cluster, requests, method="fifo", policy=policy))[0]
    assert plan.bound >= float(best[1]) - 1e-9
    assert plan.status == "feasible" or own[1] == best[1]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("method", ["fifo", "ranked", "milp"])
def test_refusals_have_the_right_cause(seed, method):
    cluster, requests, _, sets = case(seed)
    plan = allocate(cluster, requests, method=method)
    for index, decision in enumerate(plan.requests):
        if not decision.served:
            assert (decision.cause == "displaced") == ((index,) in sets)
            assert (decision.cause == "never_fits") == (decision.height is None)
            assert "would still fit" not in decision.reason


@pytest.mark.parametrize("seed", SEEDS)
def test_devices_taken_as_nodes_reach_the_optimum(seed):
    cluster, requests, policy, _ = case(seed)
    parts = ["SHARE(0.6)", "SHARE(0.3)", "SLICE(h)", "SLICE(q)", "GROUP(1)", "SINGLETON(2)"]
    requests = [replace(r, need=parts[(seed + 5 * i) % 6], resources={}) for i, r in enumerate(requests[:4])]
    plan = allocate(cluster, requests, policy="devices" if policy == "height" else policy, tuning=UNLISTED)
    heights = [decision.height or 0 for decision in plan.requests]
    served = [index for index, decision in enumerate(plan.requests) if decision.served]
    best = max(score(plan.policy, requests, heights, each) for each in servable_sets(cluster, requests))
    assert (plan.status, score(plan.policy, requests, heights, served)) == ("optimal", best)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_exported_model_has_the_same_optimum(seed, tmp_path):
    cluster, requests, policy, _ = case(seed)
    tuning = UNLISTED if seed % 2 else Tuning()
    plan = allocate(cluster, requests, policy=policy, export=tmp_path / "model.lp", tuning=tuning)
    solver = highspy.Highs()
    solver.silent()
    solver.readModel(str(tmp_path / "model.lp"))
    highspy.Highs.resetGlobalScheduler(True)
    solver.run()
    assert solver.getInfo().objective_function_value == pytest.approx(float(judged(seed, plan)[1][1]))
