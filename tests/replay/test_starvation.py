"""One job that is hard to place, in a stream of jobs that never leaves it room by chance."""

import pytest
from replay_runs import starts_of
from replay_traces import in_racks, job, nodes_of, trace_of

import cosa_lattice as cl

A = {"app": "a"}
ARRIVES, LENGTH, STREAM, RESERVE_AFTER = 5.5, 3, 60, 20
METHODS = ["fifo", "backfill", "ranked", "milp"]


def large(need, name="large", **fields):
    return job(name, need, ARRIVES, 10, **fields)


# Each has the nodes, the jobs that could starve, what the small jobs have, and the queues.
CASES = {
    "devices": (nodes_of(4), [large(4)], {}, []),
    "a path": (nodes_of(6, topology="ring"), [large("ARRAY(5)")], {}, []),
    "shares": (nodes_of(1), [large(1)], {"need": "SHARE(0.25)"}, []),
    "a resource": (
        nodes_of(8, resources={"cpu": 4}),
        [large(1, resources={"cpu": 4})],
        {"resources": {"cpu": 1}},
        [],
    ),
    "a limit": (nodes_of(16), [large(4, queue="q")], {"queue": "q"}, [cl.Queue("q", limit={"devices": 4})]),
    "a parent's limit": (
        nodes_of(16),
        [large(4, queue="p")],
        {"queue": "q"},
        [cl.Queue("p", parent="top"), cl.Queue("q", parent="top"), cl.Queue("top", limit={"devices": 4})],
    ),
    "its anti-affinity": (nodes_of(8), [large(1, away_from=cl.Affinity(A))], {"labels": A}, []),
    "their anti-affinity": (nodes_of(8), [large(1, labels=A)], {"away_from": cl.Affinity(A)}, []),
    # n1 stays empty, so n0 must be empty too.
    "a spread": (
        nodes_of(8, 8),
        [large(1, labels=A, where={"node": "n0"}, spread=cl.Spread(A, ignores_where=True))],
        {"labels": A, "where": {"node": "n0"}},
        [],
    ),
    "a gang in a rack": (in_racks("xx", 2), [large(2, gang=2, within="rack")], {}, []),
    "a gang of members": (
        nodes_of(2, 2),
        [large(2, name, member_of="g") for name in ("large", "mate")],
        {},
        [],
    ),
}


def start_in_stream(case, method, more=None, queues=(), **settings):
    """A small job arrives each second and lasts three, so that two or three are always running."""
    nodes, jobs, fields, own_queues = CASES[case]
    fields = {"need": 1} | fields | (more or {})
    stream = [job(f"s{time}", arrives=time, lasts=LENGTH, **fields) for time in range(STREAM)]
    starts = starts_of(trace_of(nodes, [*stream, *jobs], queues=[*own_queues, *queues]), method, **settings)
    assert None not in starts.values()
    return starts["large"]


@pytest.mark.parametrize("method", ["fifo", "backfill"])
@pytest.mark.parametrize("case", CASES)
def test_no_later_job_delays_the_first_that_waits(case, method):
    # The last small job before it runs from 5 to 8. A path of five needs only the one before to end.
    assert start_in_stream(case, method) == (7 if case == "a path" else 8)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("priority", [0, 1])
@pytest.mark.parametrize("case", CASES)
def test_the_oldest_job_waits_at_most_reserve_after_and_for_what_runs_then(case, priority, method):
    start = start_in_stream(case, method, {"priority": priority}, reserve_after=RESERVE_AFTER)
    assert start <= ARRIVES + RESERVE_AFTER + LENGTH


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("case", CASES)
def test_until_then_a_stream_of_higher_priority_keeps_it_out(case, method):
    assert start_in_stream(case, method, {"priority": 1}) >= STREAM


TWO = cl.Gang("g", least=2)
# In each, taking the first members and the first nodes leaves no place for the rest.
FITS_ONLY_JOINTLY = {
    "terms": (
        [cl.Node(f"n{n}", size, labels={"rack": "xxy"[n]}) for n, size in enumerate([2, 1, 1])],
        [large("GROUP(1), GROUP(2)", apart="rack")],
    ),
    "nodes": (
        nodes_of(1, 1),
        [large(1, member_of=TWO, where={"node": "n0"}), large(1, "mate", member_of=TWO)],
    ),
    "members": (
        nodes_of(4),
        [
            large(1, "lost", member_of=TWO, near=cl.Affinity(A)),
            large(1, member_of=TWO),
            large(1, "mate", member_of=TWO),
        ],
    ),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("case", FITS_ONLY_JOINTLY)
def test_a_job_that_first_fit_cannot_place_does_not_wait_for_the_end_of_the_trace(case, method):
    nodes, jobs = FITS_ONLY_JOINTLY[case]
    stream = [job(f"s{time}", 1, time, LENGTH) for time in range(STREAM)]
    starts = starts_of(trace_of(nodes, [*stream, *jobs]), method, reserve_after=RESERVE_AFTER)
    assert starts["large"] < STREAM


@pytest.mark.parametrize("method", METHODS)
def test_a_stream_within_its_quota_does_not_starve_a_job_that_has_none(method):
    queues = [cl.Queue("own", {"devices": 4})]
    start = start_in_stream("devices", method, {"queue": "own"}, queues, reserve_after=RESERVE_AFTER)
    assert start <= ARRIVES + RESERVE_AFTER + LENGTH


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("size", "length"), [(1, 1), (1, 1000), (4, 1000)])
def test_a_backlog_of_other_jobs_starves_neither_a_small_job_nor_a_long_one(size, length, method):
    # Whole-node jobs arrive faster than they end. Those that are older than the one are done by 9.
    stream = [job(f"s{time}", 4, time, LENGTH) for time in range(0, STREAM, 2)]
    trace = trace_of(nodes_of(4), [*stream, job("one", size, ARRIVES, length)])
    assert starts_of(trace, method, reserve_after=RESERVE_AFTER)["one"] <= ARRIVES + RESERVE_AFTER + LENGTH
