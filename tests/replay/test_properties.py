"""A quick sample of the replay half of `make fuzz`."""

import math

import pytest
from fuzz import replay
from replay_cases import Case
from replay_traces import job, nodes_of, trace_of

from cosa_lattice.allocation.replay.log import Log, Refusal
from cosa_lattice.allocation.replay.trace import Settings


# The later seeds have jobs of 0 s beside a move, spreads that exclude each other within one decision,
# a share that must move, and gangs that first fit cannot place.
@pytest.mark.parametrize("seed", [*range(150), 271, 897, 653, 1049, 700, 237, 515, 1197])
def test_a_sample_of_the_replay_half(seed):
    replay.check(seed)


def test_a_broken_promise_is_caught(monkeypatch):
    simulate = replay.simulate
    monkeypatch.setattr(replay, "simulate", lambda trace, _, settings: simulate(trace, "ranked", settings))
    monkeypatch.setattr(replay, "_in_steps", lambda history, *_: history.log)
    with pytest.raises(AssertionError, match="not by"):
        for seed in range(150):
            replay.check(seed)


def test_a_job_that_waits_for_nothing_is_caught(monkeypatch):
    case = Case(trace_of(nodes_of(1), [job("a", 1, 0, 5)]), "milp", Settings())
    refused = Log(((),), {0: Refusal("too_little_free", "no")}, math.inf, 1, 0, 0.0)
    monkeypatch.setattr(replay, "random_case", lambda _: case)
    monkeypatch.setattr(replay, "simulate", lambda *_: refused)
    with pytest.raises(AssertionError, match="but allocate serves them"):
        replay.check(0)
