"""Chords, which bound the concave logarithm of the fraction of visits that read a partial sum."""

from __future__ import annotations

from bisect import bisect, insort
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from math import log

from cosa_lattice.milp.formulation import Binary, NamedProblem, Rows
from cosa_lattice.scheduling.formulations.true_cost.variables.revisits import (
    Revisits,
    chord,
    chord_slope,
    log_fraction,
)


def breakpoint_is_reached(
    revisits: Revisits, reached: Mapping[float, Binary], left: float, visits: float, right: float
) -> Rows:
    """A binary says whether the visits pass a breakpoint, and those of the breakpoints are in order.

        visits[i]  <=  log m + M * reached[i, m];  reached[i, r]  <=  reached[i, m]  <=  reached[i, l]
            for each breakpoint m, between l and r

    Source: the incremental model of a piecewise linear function.
    """
    yield revisits.index, revisits.log_visits <= log(visits) + log(revisits.most / visits) * reached[visits]
    yield (*revisits.index, "left"), reached[visits] <= reached[left]
    yield (*revisits.index, "right"), reached[visits] >= reached[right]


def revisits_lie_above_piece(
    revisits: Revisits, reached: Mapping[float, Binary], left: float, right: float
) -> Rows:
    """Between two breakpoints, the fraction of visits that read is at least their chord.

        revisits[i]  >=  chord(l, r, visits[i]) - M * (1 - reached[i, l] + reached[i, r])
            for each two breakpoints l and r that are next to each other

    Source: a concave function lies above its chords.
    """
    before = log_fraction(left) - log_fraction(revisits.least)
    beyond = _chord_at(left, right, revisits.most) - log_fraction(revisits.most)
    slack = before * (1 - reached[left]) + beyond * reached[right]
    yield revisits.index, revisits.log_fraction >= chord(left, right, revisits.log_visits) - slack


class Chords:
    """The breakpoints that one search has given to one count of revisits."""

    def __init__(self, working: NamedProblem, revisits: Revisits) -> None:
        self._working = working
        self._revisits = replace(
            revisits,
            log_visits=working.own(revisits.log_visits),
            log_fraction=working.own(revisits.log_fraction),
        )
        self._breakpoints = [revisits.least, revisits.most]
        self._reached: dict[float, Binary] = {revisits.least: 1, revisits.most: 0}

    def break_at(self, visits: float, error: float) -> bool:
        """Makes the chords exact at `visits`. Returns whether they missed it by more than `error`."""
        working, revisits, reached = self._working, self._revisits, self._reached
        if not revisits.least < visits < revisits.most:
            return False
        place = bisect(self._breakpoints, visits)
        left, right = self._breakpoints[place - 1 : place + 1]
        if log_fraction(visits) - _chord_at(left, right, visits) <= error:
            return False
        insort(self._breakpoints, visits)
        reached[visits] = working.binary("visits_reach", *revisits.index)
        working.add_rows("visits_reach", breakpoint_is_reached(revisits, reached, left, visits, right))
        for ends in pairwise([left, visits, right]):
            working.add_rows("revisit_piece", revisits_lie_above_piece(revisits, reached, *ends))
        return True


def _chord_at(left: float, right: float, visits: float) -> float:
    return log_fraction(left) + chord_slope(left, right) * log(visits / left)
