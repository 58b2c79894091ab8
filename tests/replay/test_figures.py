"""The figures of logs that are written by hand, against values worked by hand."""

import math
from fractions import Fraction

import pytest
from replay_traces import job, nodes_of, running, trace_of

import cosa_lattice as cl
from cosa_lattice.allocation.replay.figures import Figures
from cosa_lattice.allocation.replay.log import Log, Refusal
from cosa_lattice.allocation.replay.outcomes import outcomes_of

RESTART = 5


def run(starts, ends, devices, stopped_by=None, **held):
    return cl.Run(starts, ends, (cl.Placement("n0", tuple(devices), **held),), stopped_by)


def figures(trace, runs, refused=(), until=math.inf):
    refusals = dict.fromkeys(refused, Refusal("never_fits", "too large"))
    log = Log(tuple(map(tuple, runs)), refusals, math.inf, 7, 3, 0.5)
    outcomes = outcomes_of(trace, log, RESTART, until)
    return Figures(trace).summary("milp", log, outcomes, RESTART, until), outcomes


QUEUED = trace_of(
    nodes_of(4),
    [
        job("a", 3, 100, 40, queue="red"),
        job("b", 2, 110, 60, labels={"queue": "blue"}),
        job("c", 2, 120, 20, priority=1, queue="red"),
        job("huge", 9, 100, 10),
    ],
)
QUEUED_RUNS = [[run(100, 140, [0, 1, 2])], [run(140, 200, [0, 1])], [run(140, 160, [2, 3])], []]


def test_waits_overall_and_by_group():
    summary, outcomes = figures(QUEUED, QUEUED_RUNS, [3])
    assert [each.wait for each in outcomes] == [0, 30, 20, None]
    # The 95th percentile of three lies nine tenths of the way from the second to the third.
    assert summary.wait == cl.Waits(3, pytest.approx(50 / 3), pytest.approx(29), 30, 0, 1)
    unserved = cl.Waits(0, None, None, None, 0, 1)
    assert list(summary.by_size.items()) == [
        (2, cl.Waits(2, 25, 29.5, 30)),
        (3, cl.Waits(1, 0, 0, 0)),
        (9, unserved),
    ]
    assert [(key, each.mean) for key, each in summary.by_queue.items()] == [
        ("blue", 30),
        ("red", 10),
        (None, None),
    ]
    assert [(key, each.mean) for key, each in summary.by_priority.items()] == [(1, 20), (0, 15)]
    assert [(key, each.max) for key, each in summary.by_class.items()] == [
        (("GROUP(2)", 1), 20),
        (("GROUP(2)", 0), 30),
        (("GROUP(3)", 0), 0),
        (("GROUP(9)", 0), None),
    ]
    assert (summary.served, summary.never_served, summary.decisions, summary.solves) == (3, 1, 7, 3)
    assert (outcomes[3].state, outcomes[3].cause, outcomes[3].starts) == ("never_served", "never_fits", None)


def test_utilisation_and_stranded_capacity():
    summary, _ = figures(QUEUED, QUEUED_RUNS, [3])
    assert (summary.capacity, summary.makespan) == (4, 100)
    assert summary.utilisation == pytest.approx((3 * 40 + 2 * 60 + 2 * 20) / 400)
    # One device is free from 110 to 140 while jobs wait. What is free while only `huge` waits does not count.
    assert summary.stranded == pytest.approx(30 / 400)


def test_no_more_is_stranded_than_is_asked_for():
    summary, _ = figures(trace_of(nodes_of(8), [job("a", 1, 0, 10)]), [[run(30, 40, [0])]])
    assert summary.stranded == pytest.approx(30 / 320)


def test_the_timeline_averages_each_step():
    timeline = figures(QUEUED, QUEUED_RUNS, [3])[0].timeline
    assert (timeline.times[0], timeline.times[-1], len(timeline.times)) == (100, 200, 501)
    assert timeline.waiting == (0,) * 50 + (1,) * 50 + (2,) * 100 + (0,) * 300
    assert timeline.asked == (0,) * 50 + (2,) * 50 + (4,) * 100 + (0,) * 300
    assert timeline.in_use == (3,) * 200 + (4,) * 100 + (2,) * 200
    trace = trace_of(nodes_of(4), [job("brief", 2, 0, 0.25), job("last", 1, 500, 0)])
    in_use = figures(trace, [[run(0, 0.25, [0, 1])], [run(500, 500, [0])]])[0].timeline.in_use
    assert in_use == (0.5,) + (0,) * 499


def test_shares_slices_and_gangs_count_as_their_devices():
    jobs = [
        job("share", "SHARE(0.25)", 0, 100),
        job("slice", "SLICE(3g.20gb)", 0, 100),
        job("gang", 1, 0, 50, gang=2),
        job("either", (), 0, 0, any_of=["GROUP(3)", "GROUP(1)"]),
    ]
    runs = [
        [run(0, 100, [0], share=Fraction(1, 4))],
        [run(0, 100, [1], profile="3g.20gb", offset=0)],
        [cl.Run(0, 50, (cl.Placement("n0", (2,)), cl.Placement("n0", (3,), part=1)))],
        [run(50, 50, [2])],
    ]
    summary, _ = figures(trace_of(nodes_of(5, model="A100-40GB", busy=[4]), jobs), runs)
    # That slice has four of the eight slots.
    assert list(summary.by_size) == [0.25, 0.5, 2, 3]
    assert summary.utilisation == pytest.approx((25 + 50 + 100) / 400)


def test_running_work_counts_in_use_from_the_first_arrival_and_has_no_wait():
    old = [running("ever", "n0", [0, 3]), running("soon", "n0", [1], 30)]
    trace = trace_of(nodes_of(4, busy=[3]), [job("a", 1, 10, 40)], old)
    summary, outcomes = figures(trace, [[run(10, 50, [2])], [run(0, math.inf, [0, 3])], [run(0, 30, [1])]])
    assert (summary.wait.count, summary.served, summary.makespan) == (1, 1, 40)
    assert summary.utilisation == pytest.approx((40 + 40 + 20) / 120)
    assert [(each.state, each.ends) for each in outcomes] == [("done", 50), ("running", None), ("done", 30)]


STOPPED = trace_of(nodes_of(4), [job("a", 2, 0, 100), job("b", 4, 30, 20), job("c", 1, 60, 10)])
STOPPED_RUNS = [
    [run(2, 12, [0, 1], "move"), run(12, 30, [2, 3], "eviction"), run(50, 132, [0, 1])],
    [run(30, 50, range(4))],
    [run(60, 70, [2])],
]


def test_moves_evictions_and_what_restarts_cost():
    summary, (a, _, _) = figures(STOPPED, STOPPED_RUNS)
    assert (summary.moves, summary.evictions, summary.restart_seconds) == (1, 1, 10)
    assert (a.starts, a.ends, a.wait, a.placements[0].devices) == (2, 132, 22, (0, 1))


def test_a_cut_counts_a_waiting_job_with_its_wait_so_far():
    summary, (a, b, c) = figures(STOPPED, STOPPED_RUNS, until=40)
    assert [each.state for each in (a, b, c)] == ["waiting", "running", "not_arrived"]
    assert (a.wait, a.waited, a.ends, b.wait, b.ends, c.wait, c.runs) == (None, 12, None, 0, None, None, ())
    assert summary.wait == cl.Waits(2, 6, pytest.approx(11.4), 12, waiting=1)
    assert (summary.served, summary.makespan, summary.restart_seconds) == (1, 40, 5)
    assert summary.utilisation == pytest.approx((2 * 28 + 4 * 10) / 160)


def test_a_cut_knows_nothing_of_a_later_eviction():
    summary, (a, _, _) = figures(STOPPED, STOPPED_RUNS, until=20)
    assert (a.state, a.runs[-1]) == ("running", run(12, 107, [2, 3]))
    assert (summary.moves, summary.evictions) == (1, 0)


def test_no_time_or_no_device_gives_fractions_of_zero():
    summary, _ = figures(trace_of(nodes_of(4), [job("a", 1, 5, 0)]), [[run(5, 5, [0])]])
    assert (summary.utilisation, summary.makespan, summary.timeline) == (0, 0, cl.Timeline())
    summary, _ = figures(trace_of(nodes_of(0), [job("a", (), 0, 9)]), [[run(0, 9, [])]])
    assert (summary.utilisation, summary.stranded, summary.makespan) == (0, 0, 9)


def test_recorded_waits_are_of_the_requests_that_have_one():
    jobs = [job("a", 1, 0, 1, recorded_wait=10), job("b", 2, 5, 1, recorded_wait=30), job("c", 2, 0, 1)]
    figures = Figures(trace_of(nodes_of(4), jobs))
    assert figures.recorded().wait == cl.Waits(2, 20, 29, 30)
    assert figures.recorded().by_size[2] == cl.Waits(1, 30, 30, 30)
    assert figures.recorded(until=4).wait.max == 10
    assert Figures(QUEUED).recorded() is None
