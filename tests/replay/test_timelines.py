"""Small timelines of `fifo` and `backfill`, worked out from their definitions.

A job is written as its name, its need, when it arrives, how long it lasts, and perhaps its estimate.
"""

import pytest
from replay_runs import held_by, runs_of, starts_of
from replay_traces import in_racks, job, nodes_of, running, trace_of

import cosa_lattice as cl

both = pytest.mark.parametrize("method", ["fifo", "backfill"])


def test_a_job_is_let_in_if_it_ends_by_the_promised_time():
    # big is promised 10, when a ends. short has the fourth device from 2 until exactly then.
    trace = trace_of(nodes_of(4), [job("a", 3, 0, 10), job("big", 4, 1, 10), job("short", 1, 2, 8)])
    assert starts_of(trace, "backfill") == {"a": 0, "big": 10, "short": 2}
    assert starts_of(trace, "fifo") == {"a": 0, "big": 10, "short": 20}


@both
def test_a_job_that_would_delay_the_first_waits(method):
    # From 2 it would hold a device until 11, and big needs all four at 10.
    trace = trace_of(nodes_of(4), [job("a", 3, 0, 10), job("big", 4, 1, 10), job("late", 1, 2, 9)])
    assert starts_of(trace, method) == {"a": 0, "big": 10, "late": 20}


@pytest.mark.parametrize("second_arrives", [2, 3])
def test_a_long_job_is_let_in_on_what_the_first_will_not_need(second_arrives):
    # At 10, b takes three of four devices. So one is spare, which x takes. y finds a device free, but none
    # spare, and then the node is full until b ends at 20. Under FIFO, x starts behind b.
    jobs = [job("a", 2, 0, 10), job("b", 3, 1, 10), job("x", 1, 2, 100), job("y", 1, second_arrives, 100)]
    trace = trace_of(nodes_of(4), jobs)
    assert starts_of(trace, "backfill") == {"a": 0, "b": 10, "x": 2, "y": 20}
    assert starts_of(trace, "fifo") == {"a": 0, "b": 10, "x": 10, "y": 20}


def test_a_long_job_passes_over_the_node_that_the_first_needs():
    # a leaves n0 at 10, and b leaves n1 at 50. Each has device 3 free, and only that of n1 is spare.
    jobs = [job("a", 3, 0, 10), job("b", 3, 0, 50), job("big", 4, 1, 10), job("long", 1, 2, 100)]
    runs = runs_of(trace_of(nodes_of(4, 4), jobs), "backfill")
    assert (runs["long"][0].starts, held_by(runs["long"][0])) == (2, [("n1", [3])])
    assert (runs["big"][0].starts, held_by(runs["big"][0])) == (10, [("n0", [0, 1, 2, 3])])


def test_a_promise_is_of_a_time_and_not_of_a_node():
    # Both nodes empty at 10. x may take n0, since n1 is left for big. Then y may not take n1.
    jobs = [
        job("a", 3, 0, 10),
        job("b", 3, 0, 10),
        job("big", 4, 1, 10),
        job("x", 1, 2, 99),
        job("y", 1, 3, 99),
    ]
    runs = runs_of(trace_of(nodes_of(4, 4), jobs), "backfill")
    assert [(runs[name][0].starts, held_by(runs[name][0])) for name in ("x", "big", "y")] == [
        (2, [("n0", [3])]),
        (10, [("n1", [0, 1, 2, 3])]),
        (10, [("n0", [0])]),
    ]


def test_easy_may_delay_the_second_job_that_waits():
    # Only b has a promise: two devices at 10. long leaves it those, and keeps c from the node until 103.
    jobs = [job("a", 3, 0, 10), job("b", 2, 1, 10), job("c", 4, 2, 10), job("long", 1, 3, 100)]
    trace = trace_of(nodes_of(4), jobs)
    assert starts_of(trace, "backfill") == {"a": 0, "b": 10, "c": 103, "long": 3}
    assert starts_of(trace, "fifo") == {"a": 0, "b": 10, "c": 20, "long": 30}


def test_the_promise_goes_by_estimates():
    # a is thought to end at 100, so x, which ends at 52, is let in. a ends at 10, and big then waits for x.
    trace = trace_of(nodes_of(4), [job("a", 3, 0, 10, 100), job("big", 4, 1, 10), job("x", 1, 2, 50)])
    assert starts_of(trace, "backfill") == {"a": 0, "big": 52, "x": 2}
    assert starts_of(trace, "fifo") == {"a": 0, "big": 10, "x": 20}


def test_a_short_job_with_a_long_estimate_is_not_let_in():
    # x would end at 7, but is thought to end at 22, after the promised 10.
    trace = trace_of(nodes_of(4), [job("a", 3, 0, 10), job("big", 4, 1, 10), job("x", 1, 2, 5, 20)])
    assert starts_of(trace, "backfill") == {"a": 0, "big": 10, "x": 20}


def test_an_early_end_brings_the_promise_forward():
    # big is promised 100 at first. Once a has ended at 10 it is promised 30, and x would end at 61.
    jobs = [job("a", 2, 0, 10, 100), job("b", 1, 0, 30), job("big", 4, 1, 10), job("x", 1, 11, 50)]
    assert starts_of(trace_of(nodes_of(4), jobs), "backfill") == {"a": 0, "b": 0, "big": 30, "x": 40}


@both
def test_ties_go_by_arrival_and_then_by_input_order(method):
    # One device, so they run in turn: first, then z and y as listed, then late.
    jobs = [job("late", 1, 2, 10), job("z", 1, 1, 10), job("y", 1, 1, 10), job("first", 1, 0, 10)]
    assert starts_of(trace_of(nodes_of(1), jobs), method) == {"first": 0, "z": 10, "y": 20, "late": 30}


@both
def test_ends_and_arrivals_come_before_the_decision_at_their_time(method):
    # At 10, a ends and urgent arrives. The one decision sees both, so urgent goes before b.
    jobs = [job("a", 2, 0, 10), job("b", 2, 1, 10), job("urgent", 2, 10, 5, priority=1)]
    assert starts_of(trace_of(nodes_of(2), jobs), method) == {"a": 0, "urgent": 10, "b": 15}


@both
def test_a_job_takes_the_lowest_devices_of_the_first_node_that_fits(method):
    # a and b take 0 and 1 of n0. c needs three, so n1. At 5, d finds 0 and 2 of n0 free, and leaves n2.
    jobs = [job("a", 1, 0, 5), job("b", 1, 0, 9), job("c", 3, 0, 9), job("d", 2, 5, 9)]
    runs = runs_of(trace_of(nodes_of(4, 4, 2), jobs), method)
    assert [held_by(runs[name][0]) for name in "abcd"] == [
        [("n0", [0])],
        [("n0", [1])],
        [("n1", [0, 1, 2])],
        [("n0", [0, 2])],
    ]


@both
def test_a_job_of_no_length_needs_room_and_holds_nobody_up(method):
    # y and z wait for a. At 10 each starts and ends in turn, and then b starts.
    jobs = [job("a", 2, 0, 10), job("y", 2, 1, 0), job("z", 2, 2, 0), job("b", 2, 3, 5)]
    trace = trace_of(nodes_of(2), jobs)
    assert starts_of(trace, method) == {"a": 0, "y": 10, "z": 10, "b": 10}
    # With `every`, each of those decisions takes the next multiple.
    assert starts_of(trace, method, every=10) == {"a": 0, "y": 10, "z": 20, "b": 30}


def test_a_job_of_no_length_ends_by_any_promise():
    trace = trace_of(nodes_of(4), [job("a", 3, 0, 10), job("big", 4, 1, 10), job("z", 1, 2, 0)])
    assert starts_of(trace, "backfill") == {"a": 0, "big": 10, "z": 2}
    assert starts_of(trace, "fifo") == {"a": 0, "big": 10, "z": 20}


@both
def test_a_higher_priority_goes_first_until_the_oldest_has_waited_long_enough(method):
    # At 10, low has waited 9 s.
    trace = trace_of(
        nodes_of(1), [job("a", 1, 0, 10), job("low", 1, 1, 10), job("high", 1, 2, 10, priority=1)]
    )
    assert starts_of(trace, method, reserve_after=9.5) == {"a": 0, "high": 10, "low": 20}
    assert starts_of(trace, method, reserve_after=9) == {"a": 0, "low": 10, "high": 20}


@both
def test_a_higher_priority_is_not_bound_by_the_promise_to_a_lower(method):
    # high is first in the line as soon as it arrives, and it fits.
    jobs = [job("a", 3, 0, 10), job("low", 4, 1, 10), job("high", 1, 2, 100, priority=1)]
    assert starts_of(trace_of(nodes_of(4), jobs), method) == {"a": 0, "high": 2, "low": 102}


@both
def test_work_within_quota_goes_first_while_the_quota_lasts(method):
    # At 10 two of the three fit. p1 is within quota, and uses it up. So p2 borrows, and other is older.
    jobs = [
        job("a", 4, 0, 10),
        job("other", 2, 1, 10),
        job("p1", 2, 2, 30, queue="p"),
        job("p2", 2, 3, 9, queue="p"),
    ]
    runs = runs_of(trace_of(nodes_of(4), jobs, queues=[cl.Queue("p", {"devices": 2})]), method)
    assert [(runs[name][0].starts, held_by(runs[name][0])) for name in ("p1", "other", "p2")] == [
        (10, [("n0", [0, 1])]),
        (10, [("n0", [2, 3])]),
        (20, [("n0", [2, 3])]),
    ]


@both
def test_a_priority_goes_before_a_quota_and_a_quota_is_free_again_when_work_ends(method):
    # own is within quota from 10, when a ends. So the order is high, own, other.
    jobs = [job("a", 1, 0, 10, queue="p"), job("other", 1, 1, 10), job("own", 1, 2, 10, queue="p")]
    jobs += [job("high", 1, 3, 10, priority=1)]
    trace = trace_of(nodes_of(1), jobs, queues=[cl.Queue("p", {"devices": 1})])
    assert starts_of(trace, method) == {"a": 0, "high": 10, "own": 20, "other": 30}


@both
def test_a_job_at_its_queues_limit_holds_up_only_that_queue(method):
    # q2 needs the whole limit, which q1 frees at 10. q3 would fit in it at 2, and keep q2 out.
    jobs = [job("q1", 2, 0, 10, queue="q"), job("q2", 3, 1, 10, queue="q"), job("q3", 1, 2, 99, queue="q")]
    trace = trace_of(
        nodes_of(8), [*jobs, job("other", 1, 3, 99)], queues=[cl.Queue("q", limit={"devices": 3})]
    )
    assert starts_of(trace, method) == {"q1": 0, "q2": 10, "q3": 20, "other": 3}


@both
def test_decisions_wait_for_a_multiple_of_every(method):
    # a runs from 10 to 22, and b from 30 to 40. c arrives at 40, a multiple, as b ends.
    trace = trace_of(nodes_of(1), [job("a", 1, 1, 12), job("b", 1, 11, 10), job("c", 1, 40, 1)])
    assert starts_of(trace, method, every=10) == {"a": 10, "b": 30, "c": 40}


def test_backfill_with_every():
    # a ends at 12, so big starts at 20. late would end at 21, and short at 12.
    jobs = [job("a", 2, 0, 12), job("big", 4, 0, 10), job("late", 1, 0, 21), job("short", 1, 0, 12)]
    trace = trace_of(nodes_of(4), jobs)
    assert starts_of(trace, "backfill", every=10) == {"a": 0, "big": 20, "late": 30, "short": 0}


@both
def test_an_array_waits_for_a_path_though_enough_devices_are_free(method):
    # Of a ring of six, 5-0 and 2-3 are free. When x leaves 1 at 10, they join.
    old = [running("x", "n0", [1], 10), running("y", "n0", [4], 20)]
    runs = runs_of(trace_of(nodes_of(6, topology="ring"), [job("path", "ARRAY(3)", 0, 5)], old), method)
    assert (runs["path"][0].starts, held_by(runs["path"][0])) == (10, [("n0", [0, 1, 2])])


@pytest.mark.parametrize(("need", "long_starts"), [("ARRAY(3)", 10), ("GROUP(3)", 1)])
def test_a_long_job_may_not_cut_the_path_that_the_first_needs(need, long_starts):
    # At 10 the path 5-0-1-2-3 is free. Only 1 is free before, and without it there are two paths of two.
    old = [running("x", "n0", [0, 2, 3, 5], 10), running("y", "n0", [4])]
    trace = trace_of(nodes_of(6, topology="ring"), [job("first", need, 0, 5), job("long", 1, 1, 99)], old)
    assert starts_of(trace, "backfill") == {"first": 10, "long": long_starts}


@pytest.mark.parametrize(("method", "long_starts"), [("fifo", 10), ("backfill", 2)])
def test_a_gang_waits_for_a_whole_rack(method, long_starts):
    # n1 and n3 are free, but in two racks. Rack x is whole at 10. So long may have n3, but not n1.
    old = [running("a", "n0", [0], 10), running("b", "n2", [0], 20)]
    jobs = [job("gang", 2, 1, 10, gang=2, within="rack"), job("long", 2, 2, 99)]
    runs = runs_of(trace_of(in_racks("xxyy", 2), jobs, old), method)
    assert (runs["gang"][0].starts, held_by(runs["gang"][0])) == (10, [("n0", [0, 1]), ("n1", [0, 1])])
    assert (runs["long"][0].starts, held_by(runs["long"][0])) == (long_starts, [("n3", [0, 1])])


@both
def test_members_of_a_gang_start_together_and_hold_nobody_up_until_all_have_arrived(method):
    # other starts at once, while m1 waits for m2. From 5 the gang waits for two devices, which it has at 11.
    jobs = [job("m1", 1, 0, 10, member_of="g"), job("other", 1, 1, 10), job("m2", 1, 5, 10, member_of="g")]
    assert starts_of(trace_of(nodes_of(2), jobs), method) == {"m1": 11, "m2": 11, "other": 1}


@both
def test_members_that_are_done_count_towards_a_gangs_least(method):
    gang = cl.Gang("g", least=2)
    jobs = [job(name, 1, arrives, 5, member_of=gang) for name, arrives in (("a", 0), ("b", 3), ("c", 50))]
    assert starts_of(trace_of(nodes_of(2), jobs), method) == {"a": 3, "b": 3, "c": 50}


def test_shares_of_one_device():
    # b is promised 0.7 at 10, which leaves exactly 0.3 for x, and nothing for y until b ends at 20.
    jobs = [job("a", "SHARE(0.5)", 0, 10), job("b", "SHARE(0.7)", 1, 10)]
    trace = trace_of(nodes_of(1), [*jobs, job("x", "SHARE(0.3)", 2, 99), job("y", "SHARE(0.1)", 3, 99)])
    assert starts_of(trace, "backfill") == {"a": 0, "b": 10, "x": 2, "y": 20}
    assert starts_of(trace, "fifo") == {"a": 0, "b": 10, "x": 10, "y": 20}


def test_a_promise_holds_resources_too():
    # Devices are plenty. b is promised 7 of 8 CPUs at 10, so x, with 2, waits until 20, and y need not.
    asked = [("a", 0, 10, 6), ("b", 1, 10, 7), ("x", 2, 99, 2), ("y", 3, 99, 1)]
    jobs = [job(name, 1, arrives, lasts, resources={"cpu": cpus}) for name, arrives, lasts, cpus in asked]
    trace = trace_of(nodes_of(8, resources={"cpu": 8}), jobs)
    assert starts_of(trace, "backfill") == {"a": 0, "b": 10, "x": 20, "y": 3}
    assert starts_of(trace, "fifo") == {"a": 0, "b": 10, "x": 20, "y": 20}


def test_running_work_ends_like_any_other():
    # old is thought to end at 30, and ends at 10. x ends at 27, so it is let in, and big waits for it.
    trace = trace_of(
        nodes_of(4), [job("big", 4, 1, 10), job("x", 1, 2, 25)], [running("old", "n0", [1], 10, 30)]
    )
    assert starts_of(trace, "backfill") == {"big": 27, "x": 2}
    assert starts_of(trace, "fifo") == {"big": 10, "x": 20}


@both
@pytest.mark.parametrize(
    "hopeless",
    [
        job("first", 5, 0, 5),
        job("first", 4, 0, 5),
        job("first", 1, 0, 5, blocked="gated"),
        job("first", 1, 0, 5, near=cl.Affinity({"app": "none"})),
        job("first", 1, 0, 5, member_of=cl.Gang("g", least=2)),
        job("first", 2, 0, 5, queue="q"),
    ],
    ids=["too large", "behind endless work", "blocked", "near nothing", "too few members", "over its limit"],
)
def test_a_job_that_can_never_start_holds_nobody_up(method, hopeless):
    queues, old = [cl.Queue("q", limit={"devices": 1})], [running("endless", "n0", [0])]
    trace = trace_of(nodes_of(4), [hopeless, job("next", 1, 1, 5, queue="q")], old, queues=queues)
    assert starts_of(trace, method) == {"first": None, "next": 1}


@both
def test_a_job_waits_aside_for_the_work_that_it_must_be_near(method):
    # store arrives at 5, and takes n1 because other has filled n0.
    jobs = [job("cache", 1, 0, 9, near=cl.Affinity({"app": "store"})), job("other", 2, 1, 9)]
    runs = runs_of(trace_of(nodes_of(2, 2), [*jobs, job("store", 1, 5, 9, labels={"app": "store"})]), method)
    assert [runs[name][0].starts for name in ("other", "store", "cache")] == [1, 5, 5]
    assert held_by(runs["cache"][0]) == [("n1", [1])]


def test_a_long_job_may_not_take_a_place_that_the_first_must_be_away_from():
    # shy is promised the node at 10, when a has gone. x is such work as a, and would stay. y is not.
    noisy = {"app": "noisy"}
    jobs = [job("a", 1, 0, 10, labels=noisy), job("shy", 1, 1, 10, away_from=cl.Affinity(noisy))]
    trace = trace_of(nodes_of(8), [*jobs, job("x", 1, 2, 99, labels=noisy), job("y", 1, 3, 99)])
    assert starts_of(trace, "backfill") == {"a": 0, "shy": 10, "x": 20, "y": 3}
    assert starts_of(trace, "fifo") == {"a": 0, "shy": 10, "x": 20, "y": 20}


def test_ranked_takes_the_greatest_height_first():
    # Both wait at 10, and only one fits. On a plain node, a larger group is the higher.
    trace = trace_of(nodes_of(4), [job("a", 4, 0, 10), job("small", 2, 1, 10), job("large", 3, 2, 10)])
    assert starts_of(trace, "ranked") == {"a": 0, "large": 10, "small": 20}
    assert starts_of(trace, "backfill") == {"a": 0, "small": 10, "large": 20}


@both
def test_a_job_that_may_not_join_a_plan_starts_in_the_next_at_once(method):
    # In one plan a's spread would count b, and pass its skew. Once a runs, nothing binds b.
    jobs = [
        job("a", 1, 0, 99, spread=cl.Spread({}, min_domains=2)),
        job("b", 1, 0, 5, spread=cl.Spread({"app": "b"})),
    ]
    assert starts_of(trace_of(nodes_of(4), jobs), method) == {"a": 0, "b": 0}
