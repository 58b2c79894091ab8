"""Moves and evictions under `milp`, in timelines that are worked out from their definitions."""

import math
from dataclasses import replace

import pytest
from allocation_oracle import QUARTERS
from replay_runs import held_by, runs_of, starts_of
from replay_traces import job, nodes_of, running, trace_of

import cosa_lattice as cl
from cosa_lattice.allocation.replay.trace import Job, Trace

A = {"app": "a"}


def spans_of(trace, method="milp", **settings):
    """By name, when each run starts and ends, and what stops it if anything does."""
    runs = runs_of(trace, method, restart_cost=30, **settings)
    return {
        name: [(run.starts, run.ends, *filter(None, [run.stopped_by])) for run in own]
        for name, own in runs.items()
    }


def fewest_moves(lasts=1000, pinned=(), budgets=()):
    """Built in: gpu-0 has three jobs of 1, gpu-1 has train (4) and tune (2), and gpu-2 a pinned 6."""
    plan = cl.allocate("fewest-moves", method="fifo")
    works = [replace(work, pinned=work.pinned or work.name in pinned) for work in plan.cluster.running]
    cluster = cl.Cluster(plan.cluster.nodes, works, budgets=budgets)
    old = tuple(Job(work.asks, 0, lasts, lasts) for work in works)
    return Trace(cluster, (Job(plan.requests[0].request, 10, 100, 100),), old)


def stopped_in(spans):
    return {name: own for name, own in spans.items() if own and len(own[0]) == 3}


@pytest.mark.parametrize("moves", [2, 5])
def test_the_fewest_jobs_move_and_each_pays_for_its_restart(moves):
    # Two moves clear gpu-1, and three gpu-0. Each of the two has 990 s left at 10, and pays 30.
    spans = spans_of(fewest_moves(), moves=moves)
    assert spans["large"] == [(10, 110)]
    assert stopped_in(spans) == {name: [(0, 10, "move"), (10, 1030)] for name in ("train", "tune")}


@pytest.mark.parametrize(
    ("method", "moves", "budgets"),
    [("milp", 0, []), ("milp", 5, [cl.DisruptionBudget("none", {})]), ("backfill", 5, []), ("fifo", 5, [])],
)
def test_without_moves_the_large_job_waits_for_a_node_to_empty(method, moves, budgets):
    spans = spans_of(fewest_moves(budgets=budgets), method, moves=moves)
    assert spans["large"] == [(1000, 1100)]
    assert not stopped_in(spans)


@pytest.mark.parametrize(
    "limits", [{"moves": 1}, {"moves": 5, "budgets": [cl.DisruptionBudget("one", {}, 1)]}]
)
def test_one_move_in_a_decision_is_too_few(limits):
    spans = spans_of(fewest_moves(math.inf, budgets=limits.get("budgets", ())), moves=limits["moves"])
    assert spans["large"] == []
    assert not stopped_in(spans)


def test_pinned_work_makes_the_longer_way_the_only_one():
    # With train pinned, only gpu-0 can be cleared. The other nodes have four devices free for its three.
    spans = spans_of(fewest_moves(pinned=["train"]), moves=3)
    assert spans["large"] == [(10, 110)]
    assert stopped_in(spans) == {f"lab-{each}": [(0, 10, "move"), (10, 1030)] for each in "abc"}


def test_a_move_saves_an_eviction():
    # One of train and tune moves. The other is evicted, and starts again in the next decision that has room.
    spans = spans_of(fewest_moves(), moves=1, preempt=True)
    assert spans["large"] == [(10, 110)]
    assert stopped_in(spans).keys() == {"train", "tune"}
    assert sorted(own[0][2] for own in stopped_in(spans).values()) == ["eviction", "move"]


def test_moves_are_counted_for_each_decision():
    # Each node has one job of 1. One move frees a node for x at 10, and another frees one for y at 20.
    old = [running(f"w{number}", f"n{number}", [0], 5000) for number in range(4)]
    trace = trace_of(nodes_of(2, 2, 2, 2), [job("x", 2, 10, 9000), job("y", 2, 20, 9000)], old)
    spans = spans_of(trace, moves=1)
    assert (spans["x"], spans["y"]) == ([(10, 9010)], [(20, 9020)])
    assert sorted(stopped_in(spans).values()) == [[(0, time, "move"), (time, 5030)] for time in (10, 20)]


def test_a_job_moves_within_its_node_to_leave_a_path():
    # On a chain of four, x on 1 leaves no path of three. It must go to an end.
    trace = trace_of(
        nodes_of(4, topology="chain"), [job("path", "ARRAY(3)", 10, 50)], [running("x", "n0", [1])]
    )
    runs = runs_of(trace, "milp", moves=1)
    assert runs["path"][0].starts == 10
    assert held_by(runs["x"][1]) in ([("n0", [0])], [("n0", [3])])


@pytest.mark.parametrize("part", ["SHARE(0.3)", "SLICE(q)"])
def test_work_on_part_of_a_device_makes_way_for_a_whole_one(part):
    # The pinned work on n1 ends at 5, so low has started on n0, which alone has two devices.
    jobs = [job("low", part, 0, 1000), job("high", 2, 10, 5, priority=1)]
    trace = trace_of(nodes_of(2, 1, mig=QUARTERS), jobs, [running("x", "n1", [0], 5, pinned=True)])
    for allowed, stop in (({"moves": 1}, "move"), ({"preempt": True}, "eviction")):
        spans = spans_of(trace, **allowed)
        assert (spans["high"], spans["low"]) == ([(10, 15)], [(0, 10, stop), (10, 1030)])


def test_an_evicted_job_keeps_its_progress_and_pays_for_each_restart():
    # low runs 10 s, then 80 s, and has 1000 - 90 + 2 * 30 = 970 s left at 110.
    jobs = [job("low", 2, 0, 1000), job("x", 1, 10, 10, priority=1), job("y", 2, 100, 10, priority=1)]
    spans = spans_of(trace_of(nodes_of(2), jobs), preempt=True)
    assert spans == {
        "low": [(0, 10, "eviction"), (20, 100, "eviction"), (110, 1080)],
        "x": [(10, 20)],
        "y": [(100, 110)],
    }


def test_an_evicted_job_waits_again_in_its_old_place():
    # At 20, low is the oldest job, and has waited 10 s. It has 1000 - 10 + 30 s left.
    jobs = [job("low", 1, 0, 1000), job("next", 1, 5, 1000), job("high", 1, 10, 10, priority=1)]
    spans = spans_of(trace_of(nodes_of(1), jobs), preempt=True, reserve_after=10)
    assert (spans["low"], spans["next"]) == ([(0, 10, "eviction"), (20, 1040)], [(1040, 2040)])


@pytest.mark.parametrize(
    ("fields", "budgets"),
    [({"priority": 1}, []), ({"pinned": True}, []), ({"labels": A}, [cl.DisruptionBudget("b", A)])],
    ids=["equal priority", "pinned", "budget"],
)
def test_what_is_held_in_place_is_not_evicted(fields, budgets):
    old = [running("x", "n0", [0], 1000, **fields)]
    trace = trace_of(nodes_of(1), [job("high", 1, 10, 10, priority=1)], old, budgets=budgets)
    assert spans_of(trace, preempt=True) == {"x": [(0, 1000)], "high": [(1000, 1010)]}


def test_the_lowest_priority_is_evicted_and_no_more_than_is_needed():
    old = [running(f"p{rank}", "n0", [device], 1000, priority=rank) for device, rank in enumerate([1, 0, 2])]
    spans = spans_of(trace_of(nodes_of(3), [job("high", 1, 10, 10, priority=3)], old), preempt=True)
    assert stopped_in(spans) == {"p0": [(0, 10, "eviction"), (20, 1040)]}


def test_a_budget_counts_for_each_decision():
    # It allows one eviction at 10 and another at 20. Both wait until x and y end together at 100.
    old = [running(name, "n0", [device], 1000, labels=A) for device, name in enumerate("ab")]
    jobs = [job("x", 1, 10, 90, priority=1), job("y", 1, 20, 80, priority=1)]
    spans = spans_of(trace_of(nodes_of(2), jobs, old, budgets=[cl.DisruptionBudget("b", A, 1)]), preempt=True)
    assert sorted(stopped_in(spans).values()) == [
        [(0, 10, "eviction"), (100, 1120)],
        [(0, 20, "eviction"), (100, 1110)],
    ]


def test_a_gang_is_evicted_whole_and_starts_again_whole():
    old = [running(name, "n0", [device], 1000, member_of="g") for device, name in enumerate("ab")]
    spans = spans_of(trace_of(nodes_of(2), [job("high", 1, 10, 10, priority=1)], old), preempt=True)
    assert stopped_in(spans) == {name: [(0, 10, "eviction"), (20, 1040)] for name in "ab"}


def test_a_queue_takes_its_quota_back_and_no_more():
    # Each queue is promised one of two devices, and q holds both. p1 takes one back. p2 would borrow, so it
    # waits for p1. At 60, p2 is within quota, and the evicted job is not. So that one starts again at 110.
    queues = [cl.Queue(name, {"devices": 1}) for name in "pq"]
    old = [running(name, "n0", [device], 1000, queue="q") for device, name in enumerate("ab")]
    jobs = [job("p1", 1, 10, 50, queue="p"), job("p2", 1, 20, 50, queue="p")]
    spans = spans_of(trace_of(nodes_of(2), jobs, old, queues=queues), preempt=True)
    assert (spans["p1"], spans["p2"]) == ([(10, 60)], [(60, 110)])
    assert list(stopped_in(spans).values()) == [[(0, 10, "eviction"), (110, 1130)]]


def test_an_eviction_waits_for_a_multiple_of_every():
    trace = trace_of(nodes_of(1), [job("low", 1, 0, 1000), job("high", 1, 10, 10, priority=1)])
    spans = spans_of(trace, preempt=True, every=60)
    assert spans == {"low": [(0, 60, "eviction"), (120, 1090)], "high": [(60, 70)]}


def test_a_job_of_no_length_is_gone_after_the_decision_that_evicts_for_it():
    # Nothing may start near z in a later decision, which the checker would refuse. x starts again at once.
    jobs = [job("z", 2, 10, 0, priority=1, labels=A), job("shy", 1, 10, 5, near=cl.Affinity(A))]
    spans = spans_of(trace_of(nodes_of(3), jobs, [running("x", "n0", [0, 1], 100)]), preempt=True)
    assert (spans["z"], spans["x"]) == ([(10, 10)], [(0, 10, "eviction"), (10, 130)])


def test_work_of_an_unknown_queue_can_move():
    old = [running("x", "n0", [0], queue="gone"), running("y", "n1", [0], pinned=True)]
    assert starts_of(trace_of(nodes_of(2, 2), [job("a", 2, 1, 5)], old), "milp", moves=1) == {"a": 1}


def test_a_move_gathers_two_shares_and_so_frees_a_device():
    works = [cl.Work(f"w{device}", [cl.Placement("n0", (device,), 0.3)]) for device in (0, 1)]
    old = [(work, Job(work.asks, 0, math.inf, math.inf)) for work in works]
    assert starts_of(trace_of(nodes_of(2), [job("a", 1, 1, 5)], old), "milp", moves=1) == {"a": 1}
