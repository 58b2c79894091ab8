"""The greedy plans that the `milp` method starts from."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from cosa_lattice.allocation.batch.pieces import Assignment
from cosa_lattice.allocation.formulations.objectives import primary_worth
from cosa_lattice.allocation.search import greedy
from cosa_lattice.allocation.search.drains import after_drains
from cosa_lattice.allocation.search.fits import BestFit, FirstFit, TightFit
from cosa_lattice.allocation.search.incumbent import Incumbent
from cosa_lattice.allocation.tuning import Tuning
from cosa_lattice.stopping import Deadline


class GreedyStart(NamedTuple):
    """A way to fit requests, and a score for each class: the highest goes first."""

    name: str
    fit: type[FirstFit]
    scores: Callable[[Incumbent], list[float]]


def _heights(best: Incumbent) -> list[float]:
    return [height or 0 for height in best.candidates.order.class_heights]


def _sizes(best: Incumbent) -> list[float]:
    """For each class, the fractions of the free devices and of each free resource that it takes, summed."""
    free, batch = best.candidates.free, best.batch
    totals = np.maximum(free.counts @ free.resources, 1)
    room = max(float(free.counts @ np.array(free.rooms, dtype=float)), 1)
    return [
        float(batch.devices(c.demand)) / room
        + float((np.array(c.demand.resources, dtype=float) / totals).sum())
        for c in batch.classes
    ]


def _worth_for_size(best: Incumbent) -> list[float]:
    worth = primary_worth(best.goals)
    return [worth.get(index, 0) / (size + 1e-12) for index, size in enumerate(_sizes(best))]


STARTS = (
    GreedyStart("first fit by height", TightFit, _heights),
    GreedyStart("best fit by worth", BestFit, _worth_for_size),
)
STARTS_OF_A_HUGE_BATCH = (GreedyStart("first fit by worth", TightFit, _worth_for_size),)


def greedy_starts(best: Incumbent, tuning: Tuning, deadline: Deadline) -> Iterator[Assignment]:
    """Makes and offers the greedy plans, each only when it is asked for."""
    batch = best.batch
    huge = len(batch.requests) * len(batch.states) > tuning.most_for_best_fit
    for name, fit, scores in STARTS_OF_A_HUGE_BATCH if huge else STARTS:
        if name not in tuning.without and not deadline.passed:
            with best.step(name):
                assignment = fit(batch, after_drains(batch)).fill(
                    greedy.in_goal_order(batch, scores(best)), deadline
                )
                best.offer(assignment)
            yield assignment
