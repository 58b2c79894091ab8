"""What is known of the networks on one hardware: between which bounds and which solutions their cost lies."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cosa_lattice.designs.knowledge.known_mappings import Solution
from cosa_lattice.designs.knowledge.regime_knowledge import RegimeKnowledge
from cosa_lattice.designs.knowledge.tradeoff import ROUNDING, Tradeoff, undominated
from cosa_lattice.designs.table import Hardware
from cosa_lattice.scheduling.data.mapping import Mapping


class Points(NamedTuple):
    """Some solutions of one part, fastest first, of which none beats another."""

    solutions: list[Solution]
    fit: np.ndarray
    cycles: np.ndarray
    energy_pj: np.ndarray

    def values(self, price: float) -> np.ndarray:
        """Each one's energy plus a price for each cycle; at an infinite price, its cycles."""
        return self.cycles if price == math.inf else self.energy_pj + price * self.cycles

    def best_mapping(self, values: np.ndarray) -> Mapping | None:
        """The mapping of the one with the least of these values."""
        return self.solutions[int(np.argmin(values))].mapping if self.solutions else None


class KnownCosts:
    """One hardware, as far as it is known now. A solve outdates it."""

    def __init__(self, knowledge: RegimeKnowledge, hardware: Hardware) -> None:
        self.knowledge, self.hardware, self.counts = knowledge, hardware, knowledge.work.counts
        self.elementwise = knowledge.work.elementwise(hardware)
        self._estimates = knowledge.solutions.on(hardware)

    @cached_property
    def lower_parts(self) -> list[Tradeoff]:
        """For each part, a region that holds all its schedules. It is empty if some part has none."""
        parts = self.knowledge.tradeoffs(self.hardware)
        return [] if None in parts else list(filter(None, parts))

    @cached_property
    def lower(self) -> Tradeoff | None:
        """A region that holds the totals of every schedule, or `None` if there is no schedule."""
        return self._total(self.lower_parts) if self.lower_parts else None

    @cached_property
    def known_parts(self) -> list[Points]:
        """For each part, the solutions that fit."""
        return [self._points(self._estimates.fit & (self._estimates.parts == at)) for at in self._places]

    @cached_property
    def estimated_parts(self) -> list[Points]:
        """Those, and for a part that has had no solve here the guesses that no bound rules out."""
        parts, fit, estimated = self._estimates.parts, self._estimates.fit, []
        for place, lower in zip(self._places, self.lower_parts, strict=True):
            own = parts == place
            if self.knowledge.is_solved(self.hardware, place):
                estimated.append(self._points(own & fit))
                continue
            guessed = self._points(own)
            slower = np.where(guessed.fit, guessed.cycles, np.maximum(guessed.cycles, lower.cycles[0]))
            least_pj = np.where(guessed.fit, 0, lower.energy_at(slower) * (1 + ROUNDING))
            kept = undominated(slower, dearer := np.maximum(guessed.energy_pj, least_pj))
            estimated.append(
                Points([guessed.solutions[at] for at in kept], guessed.fit[kept], slower[kept], dearer[kept])
            )
        return estimated

    @cached_property
    def known(self) -> Tradeoff | None:
        """The hull of the totals of the solutions that fit, if each part has one."""
        return self.hull(self.known_parts)

    @cached_property
    def estimated(self) -> Tradeoff | None:
        """The same with the guesses."""
        return self.hull(self.estimated_parts)

    @property
    def _places(self) -> range:
        return range(len(self.counts))

    def _points(self, chosen: np.ndarray) -> Points:
        solutions, _, fit, cycles, energy_pj = self._estimates
        places = np.flatnonzero(chosen)
        places = places[np.argsort(~fit[places], kind="stable")]
        kept = places[undominated(cycles[places], energy_pj[places])]
        return Points([solutions[at] for at in kept], fit[kept], cycles[kept], energy_pj[kept])

    def hull(self, parts: Sequence[Points]) -> Tradeoff | None:
        """The hull of the totals of some solutions of each part, if each has one."""
        if not all(each.solutions for each in parts):
            return None
        return self._total([Tradeoff.hull(each.cycles.tolist(), each.energy_pj.tolist()) for each in parts])

    def _total(self, parts: Sequence[Tradeoff]) -> Tradeoff:
        return Tradeoff.total([*parts, Tradeoff.through([self.elementwise])], [*self.counts, 1])
