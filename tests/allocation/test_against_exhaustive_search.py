"""Every way of solving, beside exhaustive search on seeded batches of all term kinds."""

import os
from dataclasses import replace
from functools import cache

import highspy
import pytest
from allocation_oracle import random_case, score, servable_sets

from cosa_lattice.allocation.formulations import pool_model as pools
from cosa_lattice.allocation.model import formulate
from cosa_lattice.allocation.search import large_batch as unlisted
from cosa_lattice.allocation.search.incumbent import Incumbent
from cosa_lattice.allocation.solve import allocate

SEEDS = range(int(os.environ.get("COSA_LATTICE_SEEDS", 24)))
POLICIES = ["count", "height", "devices"]


@cache
def case(seed):
    cluster, requests = random_case(seed)
    return cluster, requests, POLICIES[seed % 3], list(servable_sets(cluster, requests))


def judged(seed, plan):
    """The plan's score and the best score, each as (goals, total of the first goal)."""
    _, requests, policy, sets = case(seed)
    heights = [decision.height or 0 for decision in plan.requests]
    if policy == "height":
        top = max(request.priority for request in requests)
        tops = {index for index, request in enumerate(requests) if request.priority == top}
        least = sum(bool(plan.fifo_placements[index]) for index in tops)
        sets = [served for served in sets if len(tops.intersection(served)) >= least]
    served = tuple(index for index, decision in enumerate(plan.requests) if decision.served)
    assert served in sets
    return score(policy, requests, heights, served), max(score(policy, requests, heights, s) for s in sets)


def assert_best(seed, plan):
    own, best = judged(seed, plan)
    assert own == best
    assert plan.status == "optimal"
    assert plan.objective_value == plan.bound == pytest.approx(float(best[1]))


def solved(seed):
    cluster, requests, policy, _ = case(seed)
    return allocate(cluster, requests, policy=policy)


@pytest.mark.parametrize("seed", SEEDS)
def test_listed_configurations_reach_the_optimum(seed):
    assert_best(seed, solved(seed))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("arcs", [0, 40])
def test_the_model_of_single_nodes_reaches_the_optimum(seed, arcs, no_listing, monkeypatch):
    monkeypatch.setattr(pools, "MOST_ARCS_FOR_ONE_NODE", arcs)
    cluster, requests, policy, _ = case(seed)
    assert_best(seed, formulate(cluster, requests, policy=policy).solve())


@pytest.mark.parametrize("seed", SEEDS)
def test_unlisted_batches_reach_the_optimum(seed, no_listing):
    assert_best(seed, solved(seed))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("steps", [["_relax", "_dive"], ["_relax_in_whole_numbers"], ["_price_exactly"]])
def test_each_bound_is_true_while_the_plan_is_poor(seed, steps, no_listing, monkeypatch):
    monkeypatch.setattr(unlisted.Unlisted, "_steps", lambda self, _: [getattr(self, name) for name in steps])
    monkeypatch.setattr(Incumbent, "limit", limit_unguarded)
    if seed % 2:
        monkeypatch.setattr(pools, "MOST_HOLDINGS", 0)
        monkeypatch.setattr(pools, "MOST_ARCS", 0)
    plan = solved(seed)
    own, best = judged(seed, plan)
    assert plan.bound >= float(best[1]) - 1e-9
    assert plan.status == "feasible" or own[1] == best[1]


def limit_unguarded(self, index, bound):
    if bound is not None:
        rounded = self.goals[index].rounded(bound)
        assert rounded >= self.values[index]
        self.bounds[index] = min(self.bounds[index], rounded)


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
def test_devices_taken_apart_reach_the_optimum(seed, no_listing):
    cluster, requests, policy, _ = case(seed)
    parts = ["SHARE(0.6)", "SHARE(0.3)", "SLICE(h)", "SLICE(q)", "GROUP(1)", "SINGLETON(2)"]
    requests = [replace(r, need=parts[(seed + 5 * i) % 6], resources={}) for i, r in enumerate(requests[:4])]
    plan = allocate(cluster, requests, policy="devices" if policy == "height" else policy)
    heights = [decision.height or 0 for decision in plan.requests]
    served = [index for index, decision in enumerate(plan.requests) if decision.served]
    best = max(score(plan.policy, requests, heights, each) for each in servable_sets(cluster, requests))
    assert (plan.status, score(plan.policy, requests, heights, served)) == ("optimal", best)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_exported_model_has_the_same_optimum(seed, tmp_path, request):
    if seed % 2:
        request.getfixturevalue("no_listing")
    cluster, requests, policy, _ = case(seed)
    plan = allocate(cluster, requests, policy=policy, export=tmp_path / "model.lp")
    solver = highspy.Highs()
    solver.silent()
    solver.readModel(str(tmp_path / "model.lp"))
    highspy.Highs.resetGlobalScheduler(True)
    solver.run()
    assert solver.getInfo().objective_function_value == pytest.approx(float(judged(seed, plan)[1][1]))
