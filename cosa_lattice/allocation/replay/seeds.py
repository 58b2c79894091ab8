"""Jittered copies of a trace, whose figures tell a difference between methods from noise."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Mapping
from dataclasses import replace

from cosa_lattice.allocation.replay.results import BASELINE, STATISTICS, ReplaySummary, SeedFigures
from cosa_lattice.allocation.replay.trace import Job, ReplayMethod, Trace

BySeed = Mapping[int, ReplaySummary]

FEW_GAPS = 3
"""How many gaps may be outliers; or 1 in 100 if that is more, but at most half."""
OUTLIER_RATIO = 10
"""An outlier is over this many times as long as every gap but those few."""


def mean_gap(trace: Trace) -> float:
    """The mean time from one arrival to the next, without outliers, among the requests that have a time."""
    times = sorted(job.arrives for job in trace.jobs if job.request.arrives is not None)
    gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
    # Jobs that arrive together must not make every other gap an outlier.
    longest = sorted(filter(None, gaps), reverse=True)
    if not longest:
        return 0.0
    if len(longest) == 1:  # with no other to judge it by, it counts for no more than all jobs take in turn
        return min(longest[0], sum(job.lasts for job in trace.jobs) or math.inf) / len(gaps)
    few = min(max(FEW_GAPS, len(longest) // 100), len(longest) // 2)
    usual = [gap for gap in gaps if gap <= OUTLIER_RATIO * longest[few]]
    return math.fsum(usual) / len(usual)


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
        **{name: [getattr(s.wait, name) for s in own.values() if s.wait.count] for name in STATISTICS},
        "utilisation": [each.utilisation for each in own.values()],
        "stranded": [each.stranded for each in own.values()],
    }
    wins, losses = dict.fromkeys(STATISTICS, 0), dict.fromkeys(STATISTICS, 0)
    for seed, summary in own.items():
        for name in STATISTICS:
            wait, other = getattr(summary.wait, name), getattr(baseline[seed].wait, name)
            if None not in (wait, other) and not math.isclose(wait, other):
                (wins if wait < other else losses)[name] += 1
    ranges = {name: (min(values), max(values)) for name, values in figures.items() if values}
    return SeedFigures(method, own, ranges, wins, losses)
