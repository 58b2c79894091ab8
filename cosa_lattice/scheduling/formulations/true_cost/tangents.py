"""Sums of quantities whose logarithms are linear: `sum(exp(term - log_total)) <= 1`, relaxed by tangents.

A tangent never lies above the exponential, so the rows cut off no real mapping.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.formulations.common.builder import Builder, Linear, is_one, log, total
from cosa_lattice.scheduling.formulations.common.tiling import Values

_PERCENT = 100
_LEAST_SHARE = 1e-8
# Flatter tangents strain the solver, so they are drawn only where an exact answer calls for them.
_LEAST_EXACT_SHARE = 1e-10
_LOWEST_LOG_SHARE = -100.0


@dataclass(frozen=True, eq=False)
class Term:
    """One summand, which counts while `on` is 1 and is then at least `low`. It never passes `high`.

    `observe` reads its true value from the cost of a mapping.
    """

    index: tuple[str, ...]
    log_value: Linear
    low: float
    high: float
    on: Linear
    observe: Callable[[Cost], float]


class Sum:
    """The terms add up to at most `exp(log_total)`, which is never below `floor`."""

    def __init__(
        self, builder: Builder, family: str, terms: Sequence[Term], log_total: Linear, floor: float
    ) -> None:
        self._builder, self._family, self._floor = builder, family, floor
        self._log_total = log_total
        self._parts: list[_Part] = []
        self._helpers: list[_Part] = []
        if len(terms) == 1:
            (term,) = terms
            excess = max(0.0, log(term.high / floor)) * (1 - term.on)
            builder.at_most(term.log_value - excess, log_total, family, *term.index)
        elif terms:
            self._parts = [_Part(builder, family, term, log_total, floor) for term in terms]
            builder.at_most(total(part.percent for part in self._parts), _PERCENT, family, "total")

    def outweigh(self, terms: list[Term], others: list[tuple[Term, float]], family: str) -> None:
        """Some terms add up to a weighted sum of others or more. These need not be summands themselves."""
        percent = {part.term: part.percent for part in self._parts + self._helpers}
        for term, _ in others:
            if term not in percent:
                self._helpers.append(_Part(self._builder, self._family, term, self._log_total, self._floor))
                percent[term] = self._helpers[-1].percent
        owed = total(weight * percent[term] for term, weight in others)
        self._builder.at_least(total(percent[term] for term in terms), owed, family, *terms[-1].index)

    def expect(self, ceiling: float) -> None:
        """While the total stays under `ceiling`, a term that is on has at least some share of it."""
        for part in self._parts:
            part.hold_above(part.term.low / ceiling)

    def cover(self, error: float) -> None:
        """Tangents that miss no term by more than `error` of the total."""
        # The gap between two tangents is half the square of their distance in the root of the share.
        count = math.ceil(1 / math.sqrt(2 * error))
        for part in self._parts:
            for place in range(count):
                part.touch(((place + 0.5) / count) ** 2, 0)

    def separate(self, values: Values, error: float) -> None:
        """Tangents where a point of the relaxation understates a term, if the sum is then exceeded."""
        parts = self._parts + self._helpers
        shares = [part.share(values) for part in parts]
        if sum(share * on for share, on in shares) > 1 + error:
            for part, (share, on) in zip(parts, shares, strict=True):
                if share * on - values[part.percent.name] / _PERCENT > error:
                    part.touch(share, 0)

    def touch(self, cost: Cost, error: float) -> bool:
        """Tangents at one mapping. Returns whether any was missing."""
        values = [part.term.observe(cost) for part in self._parts]
        whole = sum(values)
        added = [
            part.touch(value / whole, error) for part, value in zip(self._parts, values, strict=True) if value
        ]
        return any(added)


class _Part:
    """A term's share of the total. While the term is off, its logarithm and its share are both 0."""

    def __init__(self, builder: Builder, family: str, term: Term, log_total: Linear, floor: float) -> None:
        self._builder, self._family, self.term = builder, family, term
        self._points: list[float] = []
        self._least = _LEAST_SHARE
        self.percent = builder.variable(f"{family}_percent", *term.index, high=_PERCENT)
        self._log_share = builder.variable(f"{family}_log_share", *term.index, low=_LOWEST_LOG_SHARE, high=0)
        excess = log(term.high / floor) * (1 - term.on)
        builder.at_least(self._log_share, term.log_value - log_total - excess, f"{family}_term", *term.index)

    def hold_above(self, share: float) -> None:
        if not is_one(self.term.on) and share > 2 * self._least:
            self._least = share
            bound = min(0.0, log(share)) * self.term.on
            self._builder.at_least(self._log_share, bound, f"{self._family}_least", *self.term.index)

    def share(self, values: Values) -> tuple[float, float]:
        """At a point of the relaxation: the share while on, and how far it is on."""
        on = 1.0 if is_one(self.term.on) else values[self.term.on.name]
        return (
            (math.exp(min(0.0, values[self._log_share.name] / on)), on) if on > _LEAST_SHARE else (0.0, 0.0)
        )

    def touch(self, share: float, error: float) -> bool:
        below = max((point * (1 + log(share / point)) for point in self._points), default=0.0)
        least = _LEAST_EXACT_SHARE if 0 < error < _LEAST_SHARE else _LEAST_SHARE
        if share < least or (self._points and share - max(0.0, below) <= error):
            return False
        self._points.append(share)
        tangent = _PERCENT * share * (self._log_share + (1 - log(share)) * self.term.on)
        self._builder.at_least(self.percent, tangent, f"{self._family}_tangent", *self.term.index)
        return True
