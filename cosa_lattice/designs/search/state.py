"""Where a search stands: each design's bound, the schedules that it has found, and what is left to beat."""

from __future__ import annotations

import math

import numpy as np

from cosa_lattice.designs.knowledge.tradeoff import ROUNDING
from cosa_lattice.designs.options import DesignOptions
from cosa_lattice.designs.search.choice import Choice
from cosa_lattice.designs.table import DesignTable

_CONTRADICTION = 1e-6


class SearchState:
    """Values are those of designs' schedules, also under the objective `area`.

    Attributes:
        within_area: The designs that are within the limit on area.
        bounds: For each design, a value that it is not below within the limits. It may be infinite.
        targets: For each design, the bound at which it is of no more interest.
        found: By design, the best schedule that is known to meet the limits.
        best: The best of those.
        for_front: Whether a design has only those of its area or less to beat, and not the best of all.
    """

    def __init__(self, table: DesignTable, options: DesignOptions) -> None:
        self._area, self._options = table.area_mm2, options
        is_within = self._area <= (options.max_area or math.inf) * (1 + 1e-12)
        self.within_area = np.flatnonzero(is_within)
        self.bounds = np.where(is_within, 0.0, math.inf)
        self.targets = np.full(len(self._area), math.inf)
        self.found: dict[int, Choice] = {}
        self.best: Choice | None = None
        self.for_front = False
        self._given_up = np.zeros(len(self._area), dtype=bool)

    @property
    def by_area(self) -> bool:
        """Whether the search is for the smallest design, so that any schedule within the limits will do."""
        return self._options.objective == "area" and not self.for_front

    def open(self, designs: np.ndarray) -> np.ndarray:
        """Those of some designs that are still to be searched."""
        is_open = self.bounds[designs] * (1 + ROUNDING) < self.targets[designs]
        return np.asarray(designs[is_open & ~self._given_up[designs]])

    def raise_bound(self, designs: np.ndarray | int, bound: float) -> None:
        """Keeps a bound on some designs."""
        self.bounds[designs] = np.maximum(self.bounds[designs], bound)

    def offer(self, choice: Choice | None) -> None:
        """Keeps a schedule that meets the limits, and lowers the targets that it beats."""
        if choice is None:
            return
        if (known := self.found.get(choice.index)) is None or _rank(choice) < _rank(known):
            self.found[choice.index] = choice
            self.best = min(
                self.found.values(), key=lambda each: (self.rank(each.index, each.value), _rank(each))
            )
        self._lower_targets(choice.index, choice.value / (1 + self._options.gap))
        if self.by_area:
            self.targets[self._area * (1 + self._options.gap) >= self._area[choice.index]] = 0

    def give_up(self, index: int) -> None:
        """Leaves a design at its bound. No proof of another that goes beyond that would add anything."""
        self._given_up[index] = True
        if index in self.found:
            self._lower_targets(index, self.bounds[index])

    @property
    def has_given_up(self) -> bool:
        """Whether some design was left at its bound."""
        return bool(self._given_up.any())

    def reopen(self) -> None:
        """Gives up on no design, and sets each target anew."""
        self._given_up[:], self.targets[:] = False, math.inf
        for choice in list(self.found.values()):
            self.offer(choice)

    def drop_contradicted_bounds(self) -> str | None:
        """If a schedule is below its design's bound, which is then false, drops all bounds and says so."""
        for index, choice in self.found.items():
            if (bound := self.bounds[index]) > choice.value * (1 + _CONTRADICTION):
                self.bounds[self.within_area] = 0.0
                return (
                    f"A design of {choice.value:.6g} contradicts the bound {bound:.6g}, so no bound is given."
                )
        return None

    def _lower_targets(self, index: int, target: float) -> None:
        if self.for_front:
            no_smaller = self._area >= self._area[index]
            self.targets[no_smaller] = np.minimum(self.targets[no_smaller], target)
        elif self._options.objective != "area":
            np.minimum(self.targets, target, out=self.targets)

    def rank(self, index: int, value: float) -> tuple[float, float]:
        """A sort key for a design that has some value, best first. Of equal designs the smaller is better."""
        key = float(f"{value:.10g}"), float(self._area[index])
        return key[::-1] if self._options.objective == "area" else key

    @property
    def bound(self) -> float:
        """A value of the objective that no design beats within the limits."""
        if self._options.objective == "area":
            return float(self._area[self.bounds < math.inf].min(initial=math.inf))
        return float(self.bounds.min())

    def front(self) -> list[tuple[Choice, float]]:
        """The designs that no found one beats in area and value, each with a bound on all no larger."""
        front: list[tuple[Choice, float]] = []
        for each in sorted(self.found.values(), key=lambda each: (self._area[each.index], _rank(each))):
            if not front or each.value * (1 + ROUNDING) < front[-1][0].value:
                bound = self.bounds[self._area <= self._area[each.index]].min()
                front.append((each, min(each.value, float(bound))))
        return front

    def front_bounds(self) -> list[tuple[float, float]]:
        """Each area at which the bound on all designs of that area or less falls, with that bound."""
        order = np.lexsort((self.bounds, self._area))
        least = np.minimum.accumulate(self.bounds[order])
        falls = least < np.append(math.inf, least[:-1])
        return list(zip(self._area[order][falls].tolist(), least[falls].tolist(), strict=True))


def _rank(choice: Choice) -> tuple[float, int, float]:
    return float(f"{choice.value:.10g}"), choice.cycles, choice.energy_pj
