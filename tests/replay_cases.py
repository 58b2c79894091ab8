"""Seeded tiny traces with every rule: the batches of `rules_cases`, with more requests, and with times."""

import math
import random
from dataclasses import replace
from typing import NamedTuple

from rules_cases import MOST_EXTRA_PIECES, _Draw

from cosa_lattice.allocation.replay.trace import Job, Settings, Trace

METHODS = ("fifo", "backfill", "backfill", "ranked", "milp", "milp")
CLOCKS = ((0, 1), (0, 1), (0, 1), (0, 0.1), (-7, 1), (1.7e9, 600), (1e12 - 1e4, 1 / 3))
"""When a trace starts, and its unit of time. Times are few units apart, so that many tie."""


class Case(NamedTuple):
    trace: Trace
    method: str
    settings: Settings


def random_case(seed):
    chance = random.Random(f"replay {seed}")
    draw, pick = _Draw(chance), chance.choice
    method = pick(METHODS)
    draw.kinds = chance.sample(["moves", "preempt"], pick([0, 1, 1, 2] if method == "milp" else [0, 0, 0, 2]))
    batch = draw.case()
    requests = list(batch.requests)
    for number in range(len(requests), pick([0, 6, 8, 12])):
        draw.spare_pieces = MOST_EXTRA_PIECES
        requests.append(draw.request(f"r{number}", requests))
    (start, unit), span = pick(CLOCKS), pick([0, 4, 10, 25])
    lengths, slack = (
        pick([[1, 2, 3, 5, 8, 30], [0, 0, 1, 2, 6], [4], [3, 10, 40]]),
        pick([[0], [0], [0, 1, 10]]),
    )

    def timed(request, arrives, endless=False):
        lasts = math.inf if endless else pick(lengths) * unit
        return Job(request, start + arrives * unit, lasts, lasts + pick(slack) * unit)

    jobs = tuple(timed(request, chance.randint(0, span)) for request in requests)
    if batch.preempt and draw.maybe(0.7):  # later jobs outrank those that run
        jobs = tuple(_outranking(job, int((job.arrives - start) / unit) // 3) for job in jobs)
    running = tuple(timed(work.asks, 0, draw.maybe(0.25)) for work in batch.cluster.running)
    settings = Settings(
        every=pick([None, None, None, unit, 2.5 * unit]),
        moves=batch.moves,
        preempt=batch.preempt,
        restart_cost=pick([0, 0.5, 2]) * unit,
        reserve_after=pick([0, 3, 1e6, 1e6, 1e6]) * unit,
        heights=draw.maybe(0.8),
    )
    return Case(Trace(batch.cluster, jobs, running), method, settings)


def _outranking(job, by):
    return job._replace(request=replace(job.request, priority=job.request.priority + by))
