"""The steps of the search: which gave a plan, the master's rows, and what happens when HiGHS is at fault."""

from dataclasses import replace

import highspy
import pytest
from allocation_oracle import random_case

import cosa_lattice as cl
from cosa_lattice import milp
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.column_generation.columns import Columns
from cosa_lattice.allocation.column_generation.master import DiveState, Master, MasterModel
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.configuration_model import ConfigurationModel
from cosa_lattice.allocation.formulations.enumeration import list_configurations
from cosa_lattice.allocation.formulations.objectives import GoalMinimum, goals_of
from cosa_lattice.allocation.search import greedy
from cosa_lattice.allocation.search.greedy_starts import STARTS
from cosa_lattice.allocation.solve import allocate
from cosa_lattice.allocation.tuning import Tuning
from cosa_lattice.errors import SolverWarning
from cosa_lattice.milp.changes import Range
from cosa_lattice.milp.growing import GrowingLp
from cosa_lattice.stopping import Deadline

# FIFO serves the first two; the best plan serves the last four; counting allows all six.
CLUSTER = cl.Cluster([cl.Node(name, 4) for name in "ab"])
REQUESTS = [cl.Request(f"r{index}", f"GROUP({size})") for index, size in enumerate((4, 3, 2, 2, 2, 2))]
FROM_FIFO = Tuning(most_configurations=0, without=frozenset(start.name for start in STARTS))


@pytest.mark.parametrize("method", ["fifo", "ranked"])
def test_a_greedy_method_names_itself_and_no_bound(method):
    plan = cl.allocate(CLUSTER, REQUESTS, method=method)
    assert (plan.to_dict()["found_by"], plan.to_dict()["bounded_by"]) == (method, None)
    assert f"Plan from: {method}\n" in str(plan)


def test_a_plan_names_its_step_and_that_of_its_bound():
    plan = allocate(CLUSTER, REQUESTS, tuning=FROM_FIFO)
    assert (plan.served, plan.found_by, plan.bounded_by) == (4, "column generation", "pool relaxation")
    assert "Plan from: column generation; bound from: pool relaxation" in str(plan)
    hurried = cl.allocate(CLUSTER, REQUESTS, time_limit=0)
    assert (hurried.served, hurried.found_by, hurried.bounded_by) == (2, "fifo", "counting")


@pytest.mark.parametrize("seed", range(24))
def test_the_master_with_every_column_is_the_relaxed_configuration_model(seed):
    order = RequestOrder(Batch(*random_case(seed)))
    candidates, (first, *_, last) = Candidates(order), goals_of("count", order)
    minimums = [GoalMinimum(first, first.value(order.batch.served_by_class(greedy.fifo(order.batch))))]
    listed = list_configurations(candidates, 4000, Deadline())
    model = ConfigurationModel(listed)
    model.require(minimums)
    relaxed = model.maximise(model.total(last), Deadline(), relax=True).objective
    master = Master(MasterModel(candidates, last.weights, minimums, 1e4), DiveState.at_start(candidates))
    columns = [(state, k) for group in listed.groups for state in group.nodes.values() for k in group.heights]
    master.add(Columns.of(candidates, columns))
    if candidates.servable:
        assert master.lp.solve(Deadline()).objective == pytest.approx(relaxed)
    else:
        assert relaxed == 0


@pytest.mark.parametrize("seed", range(24))
def test_heights_that_are_sought_near_the_relaxation_keep_every_goal(seed):
    near, whole = (
        allocate(*random_case(seed), tuning=Tuning(many_nodes=n, near_counts=1)) for n in (0, 1000)
    )
    assert (near.served, near.status) == (whole.served, "optimal")
    assert sum(d.height for d in near.requests if d.served) == sum(
        d.height for d in whole.requests if d.served
    )


def test_a_growing_lp_that_fails_says_so():
    lp = GrowingLp({"row": Range(1, 2)})
    lp.add([{"row": -1}])
    assert lp.solve(Deadline(0)) is None
    with pytest.raises(milp.SolverError, match="Infeasible"):
        lp.solve(Deadline())


@pytest.mark.parametrize(
    "solve", [lambda: cl.allocate(CLUSTER, REQUESTS), lambda: allocate(CLUSTER, REQUESTS, tuning=FROM_FIFO)]
)
def test_when_highs_fails_the_plan_is_legal_unproved_and_says_so(solve, monkeypatch):
    monkeypatch.setattr(highspy.Highs, "run", lambda self: highspy.HighsStatus.kError)
    with pytest.warns(SolverWarning, match="was left out, because HiGHS") as caught:
        plan = solve()
    assert plan.warnings == tuple(str(each.message) for each in caught)
    assert (plan.status, plan.bound, plan.bounded_by) == ("feasible", 6, "counting")


def test_when_highs_fails_on_a_users_model_there_is_no_plan(monkeypatch):
    model = cl.formulate_allocation(CLUSTER, REQUESTS)
    monkeypatch.setattr(highspy.Highs, "run", lambda self: highspy.HighsStatus.kError)
    with pytest.warns(SolverWarning):
        plan = model.solve()
    assert (plan.status, plan.served, plan.bound, len(plan.warnings)) == ("time_limit", 0, None, 1)


@pytest.mark.parametrize(
    ("false", "words"),
    [
        (milp.Outcome("optimal", 1, 1), "bounds the goal count_0 by 1, but a plan reaches 2"),
        (milp.Outcome("optimal", 3, 3), "bounds the goal count_0 by 3, but a plan reaches 4"),
        (milp.Outcome("infeasible"), "found no plan possible"),
    ],
)
def test_a_bound_that_a_plan_contradicts_is_not_used(false, words, monkeypatch):
    """The plan is in hand before the false bound comes, or is found after it."""
    answers = iter([false])
    monkeypatch.setattr(milp, "solve", lambda *_, **__: next(answers, milp.Outcome("time_limit")))
    with pytest.warns(SolverWarning, match=words):
        plan = allocate(
            CLUSTER, REQUESTS, tuning=replace(FROM_FIFO, without=FROM_FIFO.without | {"exact pricing"})
        )
    assert (plan.status, plan.served, plan.bound, plan.bounded_by) == ("feasible", 4, 6, "counting")
    assert "pool relaxation" in plan.warnings[0]
