"""What one replay runs: a cluster, the jobs that arrive, and the settings that every method shares."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.request import Request

ReplayMethod = Literal["milp", "ranked", "fifo", "backfill"]


class Job(NamedTuple):
    """A request, or work that is running at the start, with its times in seconds of the replay."""

    request: Request
    arrives: float
    lasts: float
    """0 or more. It is infinite only for running work that never ends."""
    estimate: float
    """What a method is told of `lasts`, and never less than it."""


@dataclass(frozen=True)
class Trace:
    """A cluster and its jobs.

    Attributes:
        cluster: The nodes, queues and budgets, and the work that is running at the start.
        jobs: The requests, in input order.
        running: A job for each of `cluster.running`, in its order. All start at one time, their `arrives`,
            which is no later than any request's.
        start: That time, before which nothing happens.
    """

    cluster: Cluster
    jobs: tuple[Job, ...]
    running: tuple[Job, ...] = ()
    start: float = 0.0


@dataclass(frozen=True)
class Settings:
    """How decisions are made.

    Attributes:
        every: The seconds between decisions, which fall on its multiples. None decides at each event.
        moves: How many running jobs one decision of `milp` may move.
        preempt: Whether `milp` may evict running jobs.
        restart_cost: The seconds by which each move or eviction lengthens a job. It keeps its progress.
        reserve_after: For how long a job must be the oldest that waits, to go before every priority.
        heights: Whether `milp` weighs Birkhoff heights. Without them it places by plain best fit.
    """

    every: float | None = None
    moves: int = 0
    preempt: bool = False
    restart_cost: float = 60.0
    reserve_after: float = 86_400.0
    heights: bool = True

    def next_decision(self, time: float) -> float:
        """The time of the first decision that is not before a time."""
        if self.every is None or time == math.inf:
            return time
        count = math.floor(time / self.every)
        return next(each * self.every for each in range(count, count + 3) if each * self.every >= time)
