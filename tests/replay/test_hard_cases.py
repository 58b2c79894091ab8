"""Cases in which a plain reading of a method goes wrong: rounding, backlogs, early stops, large clusters."""

import random

import pytest
from replay_runs import runs_of, starts_of
from replay_traces import in_racks, job, nodes_of, running, trace_of

import cosa_lattice as cl
from cosa_lattice.allocation.replay.simulation import Simulation
from cosa_lattice.allocation.replay.trace import Settings

A = {"app": "a"}


@pytest.mark.parametrize("divisor", [3, 10])
def test_a_job_that_ends_with_the_reservation_passes_it_however_times_round(divisor):
    for arrives in (number / divisor for number in range(1500, 1560)):
        jobs = [job(name, size, arrives, 3600) for name, size in (("a", 4), ("b", 8), ("c", 4))]
        assert starts_of(trace_of(nodes_of(8), jobs), "backfill")["c"] == arrives


@pytest.mark.parametrize("seed", range(3))
def test_a_trace_in_thirds_of_a_second_has_the_starts_of_the_same_in_whole_ones(seed):
    rng = random.Random(seed)
    drawn = [(rng.choice([1, 2, 4, 8]), rng.randrange(4000), rng.choice([100, 200, 400])) for _ in range(120)]

    def starts(unit):
        jobs = [job(f"j{n}", size, at / unit, lasts / unit) for n, (size, at, lasts) in enumerate(drawn)]
        return [start * unit for start in starts_of(trace_of(nodes_of(8, 8, 8), jobs), "backfill").values()]

    assert starts(3) == pytest.approx(starts(1))


def test_a_gang_takes_what_a_reserved_node_can_spare():
    # At 100 `first` needs 3 of n0's 4 devices, and n1 is too small for it. So one part fits on each node.
    old = [running("a", "n0", [0, 1], 100), running("b", "n1", [0], 500)]
    trace = trace_of(nodes_of(4, 2), [job("first", 3, 1, 10), job("gang", 1, 2, 300, gang=2)], old)
    assert starts_of(trace, "backfill") == {"first": 100, "gang": 2}


@pytest.mark.parametrize("method", ["fifo", "backfill", "ranked", "milp"])
def test_a_backlog_that_moves_does_not_override_priorities(method):
    # By 55 all that wait have done so for longer than reserve_after, but none has been the oldest that long.
    jobs = [*(job(f"j{n}", 1, 0, 10) for n in range(20)), job("urgent", 1, 55, 1, priority=9)]
    assert starts_of(trace_of(nodes_of(1), jobs), method, reserve_after=30)["urgent"] == 60


@pytest.mark.parametrize(
    ("large", "small"),
    [({"queue": "q"}, {"queue": "q"}), ({"away_from": cl.Affinity(A, "rack")}, {"labels": A})],
    ids=["a limit", "an anti-affinity"],
)
def test_no_eviction_lets_a_job_pass_a_reservation(large, small):
    # `large` needs n0, which is free from 10 on. The stream could go on for ever on the other nodes.
    old = [running("old", "n0", range(4), 10, priority=1), running("bystander", "n2", [0], priority=-1)]
    stream = [job(f"s{time}", 1, time, 3, where={"node": ["n1", "n2"]}, **small) for time in range(100)]
    jobs = [job("large", 4, 0.5, 5, where={"node": "n0"}, **large), *stream]
    trace = trace_of(in_racks("xxx", 4), jobs, old, queues=[cl.Queue("q", limit={"devices": 4})])
    assert starts_of(trace, "milp", preempt=True)["large"] == 10


def test_a_replay_that_is_stopped_knows_the_jobs_that_never_fit():
    jobs = [job("a", 2, 0, 50), job("b", 2, 1, 50), job("huge", 3, 2, 5), job("late", 1, 500, 5)]
    simulation = Simulation(trace_of(nodes_of(2), jobs), "backfill", Settings())
    simulation.advance(10)
    assert {place: each.cause for place, each in simulation.log().refusals.items()} == {2: "never_fits"}


@pytest.mark.parametrize("seed", range(3))
def test_stops_on_a_part_of_a_large_cluster_keep_the_rules_of_the_whole(seed):
    rng, queues = random.Random(seed), [cl.Queue(name, {"devices": 40}, {"devices": 70}) for name in "pq"]
    jobs = [
        job(
            f"j{n}",
            rng.choice([1, 1, 2]),
            n / 8,
            rng.randint(5, 20),
            gang=rng.choice([1, 1, 2]),
            priority=rng.choice([0, 0, 1]),
            queue=rng.choice("ppq"),
        )
        for n in range(120)
    ]
    trace = trace_of(nodes_of(*[2] * 45), jobs, queues=queues)
    runs = runs_of(trace, "milp", preempt=True, moves=1, restart_cost=1)
    assert all(runs.values())
    assert any(run.stopped_by == "eviction" for own in runs.values() for run in own)
