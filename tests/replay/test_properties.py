"""A quick sample of the replay half of `make fuzz`."""

import math

import pytest
from fuzz import replay
from replay_cases import Case
from replay_traces import job, nodes_of, trace_of

import cosa_lattice as cl
from cosa_lattice.allocation.replay.log import Log, Refusal, Run
from cosa_lattice.allocation.replay.trace import Settings


@pytest.mark.parametrize("seed", range(150))
def test_a_sample_of_the_replay_half(seed):
    replay.check(seed)


def test_a_broken_promise_is_caught(monkeypatch):
    # big is promised 10, and this log lets late delay it by a second.
    trace = trace_of(nodes_of(4), [job("a", 3, 0, 10), job("big", 4, 1, 10), job("late", 1, 2, 9)])
    held = [(0, 10, (0, 1, 2), 1), (11, 21, (0, 1, 2, 3), 3), (2, 11, (3,), 2)]
    runs = tuple((Run(start, end, (cl.Placement("n0", on),), decision=n),) for start, end, on, n in held)
    monkeypatch.setattr(replay, "random_case", lambda _: Case(trace, "backfill", Settings()))
    monkeypatch.setattr(replay, "simulate", lambda *_: Log(runs, {}, math.inf, 3, 0, 0.0))
    with pytest.raises(AssertionError, match="big starts at 11, not by 10"):
        replay.check(0)


def test_a_job_that_waits_for_nothing_is_caught(monkeypatch):
    case = Case(trace_of(nodes_of(1), [job("a", 1, 0, 5)]), "milp", Settings())
    refused = Log(((),), {0: Refusal("too_little_free", "no")}, math.inf, 1, 0, 0.0)
    monkeypatch.setattr(replay, "random_case", lambda _: case)
    monkeypatch.setattr(replay, "simulate", lambda *_: refused)
    with pytest.raises(AssertionError, match="but allocate serves them"):
        replay.check(0)
