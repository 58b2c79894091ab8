"""Jittered copies of a trace, whose figures tell a difference between methods from noise."""

from __future__ import annotations

import math
import random
from collections.abc import Mapping
from dataclasses import replace
from typing import get_args

from cosa_lattice.allocation.replay.results import BASELINE, ReplaySummary, SeedFigures, Statistic
from cosa_lattice.allocation.replay.trace import Job, ReplayMethod, Trace

BySeed = Mapping[int, ReplaySummary]
_STATISTICS: tuple[Statistic, ...] = get_args(Statistic)


def mean_gap(trace: Trace) -> float:
    """The mean time from one arrival to the next, among the requests that have a time of arrival."""
    times = [job.arrives for job in trace.jobs if job.request.arrives is not None]
    return (max(times) - min(times)) / (len(times) - 1) if len(times) > 1 else 0.0


def jittered(trace: Trace, seed: int) -> Trace:
    """The trace with each arrival moved by up to the mean gap either way, but not to before the start."""
    draw, gap = random.Random(seed), mean_gap(trace)
    start = min(trace.start, *(job.arrives for job in trace.jobs))
    of_gang: dict[str, float] = {}

    def moved(job: Job) -> Job:
        if job.request.arrives is None:
            return job
        shift = draw.uniform(-gap, gap)
        if gang := job.request.member_of:
            shift = of_gang.setdefault(gang.name, shift)
        return job._replace(arrives=max(start, job.arrives + shift))

    return replace(trace, jobs=tuple(map(moved, trace.jobs)))


def seed_figures(summaries: Mapping[ReplayMethod, BySeed]) -> dict[ReplayMethod, SeedFigures]:
    """Each method beside the baseline, on the seeds that all have. It is empty if there are none."""
    seeds = sorted(set(summaries[BASELINE]).intersection(*summaries.values()))
    return {
        method: _beside(method, {seed: own[seed] for seed in seeds}, summaries[BASELINE])
        for method, own in summaries.items()
        if seeds
    }


def _beside(method: ReplayMethod, own: BySeed, baseline: BySeed) -> SeedFigures:
    figures: dict[str, list[float]] = {
        **{name: [getattr(s.wait, name) for s in own.values() if s.wait.count] for name in _STATISTICS},
        "utilisation": [each.utilisation for each in own.values()],
        "stranded": [each.stranded for each in own.values()],
    }
    wins, losses = dict.fromkeys(_STATISTICS, 0), dict.fromkeys(_STATISTICS, 0)
    for seed, summary in own.items():
        for name in _STATISTICS:
            wait, other = getattr(summary.wait, name), getattr(baseline[seed].wait, name)
            if None not in (wait, other) and not math.isclose(wait, other):
                (wins if wait < other else losses)[name] += 1
    ranges = {name: (min(values), max(values)) for name, values in figures.items() if values}
    return SeedFigures(method, own, ranges, wins, losses)
