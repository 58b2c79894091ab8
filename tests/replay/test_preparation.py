"""How requests and their times become a trace."""

import math
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from replay_traces import nodes_of, running

import cosa_lattice as cl
from cosa_lattice.allocation.replay.preparation import prepare

NOON = datetime(2024, 3, 5, 12)


def request(name, arrives=None, lasts=None, line=None, **fields):
    origin = line and cl.Origin("jobs.csv", line)
    return cl.Request(name, "GROUP(1)", arrives=arrives, lasts=lasts, origin=origin, **fields)


def work(name, node, devices, **times):
    asked = cl.Request(name, f"GROUP({len(devices)})", **times)
    return cl.Work(name, [cl.Placement(node, tuple(devices))], request=asked)


def prepared(*requests, old=(), nodes=(4,), **options):
    return prepare(cl.Cluster(nodes_of(*nodes), old), requests, **options)


def times(jobs):
    return {job.request.name: (job.arrives, job.lasts, job.estimate) for job in jobs}


def test_dates_become_seconds_from_the_earliest():
    found = prepared(request("a", NOON + timedelta(hours=1), 5), request("b", NOON, 5), request("c", None, 5))
    assert [job.arrives for job in found.trace.jobs] == [3600, 0, 0]
    assert found.start_date == NOON
    assert found.notes == ("1 job is there from the start, with no time of arrival: c.",)


def test_time_zones_and_summer_time_are_heeded():
    berlin = ZoneInfo("Europe/Berlin")
    dates = [
        datetime(2024, 3, 31, 1, tzinfo=berlin),
        datetime(2024, 3, 31, 4, tzinfo=berlin),
        datetime(2024, 3, 30, 22, tzinfo=timezone(timedelta(hours=-5))),
    ]
    found = prepared(*(request(f"j{n}", date, 1) for n, date in enumerate(dates)))
    assert [job.arrives / 3600 for job in found.trace.jobs] == [0, 2, 3]


@pytest.mark.parametrize(
    ("other", "words"), [(5, "a number of seconds"), (NOON.replace(tzinfo=UTC), "a date with a time zone")]
)
def test_arrivals_of_two_kinds_are_refused_with_one_of_each(other, words):
    with pytest.raises(cl.InputError) as caught:
        prepared(request("a", NOON, 1, line=2), request("b", NOON, 1, line=3), request("c", other, 1, line=4))
    assert f"jobs.csv:4: request c arrives at {words}, but a (jobs.csv:2) at a date with no" in str(
        caught.value
    )


def test_numbers_stay_and_a_speedup_divides_only_arrivals():
    requests = request("a", 100, 30), request("b", 300, 0)
    assert times(prepared(*requests).trace.jobs) == {"a": (100, 30, 30), "b": (300, 0, 0)}
    assert times(prepared(*requests, speedup=4).trace.jobs) == {"a": (25, 30, 30), "b": (75, 0, 0)}
    with pytest.raises(cl.InputError, match="puts arrivals past"):
        prepared(*requests, speedup=1e-12)


def test_a_job_with_no_end_runs_for_its_limit_or_to_the_last_time():
    requests = [
        request("limited", 0, time_limit=9000, line=2),
        request("open", 100, recorded_wait=50, line=3),
        request("last", 200, 300, recorded_wait=20),
    ]
    with pytest.warns(cl.InputWarning) as caught:
        found = prepared(*requests, durations="true", speedup=2)
    assert [job.lasts for job in found.trace.jobs] == [9000, 520 - 150, 300]
    assert found.without_end == ("limited", "open")
    first, second = (str(each.message) for each in caught)
    assert "time limit" in first and first.endswith("limited (jobs.csv:2)")
    assert "last time" in second and second.endswith("open (jobs.csv:3)")


def test_a_job_that_ends_before_it_starts_is_left_out():
    wrong = [request(f"w{n}", -50, -3, line=n + 2) for n in range(5)]
    with pytest.warns(cl.InputWarning, match=r"6 jobs are left out.*w0 \(jobs.csv:2\), w1 .* and 3 more"):
        found = prepared(request("a", 7, 1), *wrong, old=[work("old", "n0", [0], lasts=-1)])
    assert times(found.trace.jobs) == {"a": (7, 1, 1)} and not found.trace.cluster.running
    assert [(place, each.name) for place, each in found.left_out.items()] == [
        (n + 1, f"w{n}") for n in range(5)
    ]
    assert [(each.name, each.state) for each in found.running_left_out] == [("old", "left_out")]


@pytest.mark.filterwarnings("ignore::cosa_lattice.InputWarning")
@pytest.mark.parametrize(
    ("requests", "options", "words"),
    [
        ([], {}, "hold no request"),
        ([request("a"), request("b")], {}, "give each `arrives` and `lasts`"),
        ([request("a", 0, -1)], {}, "every request ends before it starts"),
        ([request("a", 0, 1)], {"durations": "limits"}, "no job has a time limit"),
        ([request("a", 0, 1), request("a", 5, -1)], {}, "duplicate request name a"),
    ],
)
def test_a_trace_that_cannot_be_replayed_is_refused(requests, options, words):
    with pytest.raises(cl.InputError, match=words):
        prepared(*requests, **options)


@pytest.mark.parametrize(("first", "start"), [(50, 0), (-20, -20)])
def test_running_work_runs_from_the_start_for_its_length_its_limit_or_ever(first, start):
    old = [
        work("known", "n0", [0], lasts=10, time_limit=99, arrives=NOON),
        work("limited", "n0", [1], time_limit=30),
        cl.Work("plain", [cl.Placement("n0", (2,))]),
    ]
    found = prepared(request("a", first, 1), old=old, durations="true")
    assert times(found.trace.running) == {
        "known": (start, 10, 10),
        "limited": (start, 30, 30),
        "plain": (start, math.inf, math.inf),
    }
    assert "for ever" in found.notes[0] and found.notes[0].endswith("plain.")


def test_limits_are_the_default_and_never_less_than_a_length():
    requests = (
        request("in", 0, 10, time_limit=60),
        request("over", 0, 90, time_limit=20),
        request("none", 0, 5),
    )
    found = prepared(*requests, old=[running("ever", "n0", [0])[0]])
    assert found.durations == "limits"
    assert [job.estimate for job in (*found.trace.jobs, *found.trace.running)] == [60, 90, 90, math.inf]
    assert "1 job is longer than the time limit" in found.notes[1]
    assert "1 job is without a time limit" in found.notes[2] and "90 s" in found.notes[2]
    assert prepared(requests[2]).durations == "true"


def test_failed_work_waits_again_if_it_has_a_length():
    old = [
        work("timed", "n0", [0], lasts=40, arrives=NOON),
        work("ever", "n0", [1]),
        work("big", "n0", [2, 3]),
    ]
    with pytest.warns(cl.InputWarning, match="1 job is dropped at the start.*: big"):
        found = prepared(request("a", 5, 1), old=old, nodes=(4, 1), fail=["n0"])
    assert list(times(found.trace.jobs).items()) == [("timed", (0, 40, 40)), ("a", (5, 1, 1))]
    assert [(each.name, each.placements[0].node) for each in found.trace.cluster.running] == [("ever", "n1")]
    assert found.trace.cluster.nodes[0].busy == (0, 1, 2, 3)


def test_drained_work_moves_or_else_waits_again():
    old = [work("small", "n0", [0], lasts=40), work("big", "n0", [1, 2, 3], time_limit=70)]
    with pytest.warns(cl.InputWarning, match="run for the time limit"):
        trace = prepared(request("a", 5, 1), old=old, nodes=(4, 2), drain=["n0"], durations="true").trace
    assert times(trace.jobs) == {"big": (0, 70, 70), "a": (5, 1, 1)}
    assert times(trace.running) == {"small": (0, 40, 40)}
    assert trace.cluster.running[0].placements[0].node == "n1" and trace.cluster.nodes[0].cordoned


def test_the_requests_that_a_state_carries_wait_from_the_start():
    carried = [cl.Reservation(request("old", NOON, 30)), cl.Reservation(request("again", NOON, 30))]
    trace = prepare(cl.Cluster(nodes_of(4), reservations=carried), [request("again", 5, 1)]).trace
    assert list(times(trace.jobs).items()) == [("old", (0, 30, 30)), ("again", (5, 1, 1))]
    assert trace.cluster.reservations == ()


def test_an_unknown_name_is_warned_of_once():
    requests = [request(f"j{n}", n, 1, queue="lab") for n in range(3)]
    with pytest.warns(cl.InputWarning, match="j0 is refused: the cluster has no queue lab") as caught:
        prepared(*requests)
    assert len(caught) == 1


def test_unix_times_start_at_the_first_arrival():
    jobs = request("a", 1_700_000_100, 5), request("b", 1_700_000_000, 5), request("undated", None, 5)
    trace = prepared(*jobs, old=[work("old", "n0", [0], lasts=60)], speedup=2).trace
    assert [job.arrives for job in (*trace.jobs, *trace.running)] == [850_000_050, *[850_000_000] * 3]
