"""Tangents, which tie each share of a sum to its logarithm.

A tangent never lies above the exponential, so the rows cut off no real mapping.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from math import log

from cosa_lattice.milp.formulation import NamedProblem, Rows, Values, is_one, value_of
from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.formulations.true_cost.variables.sums import (
    LEAST_SHARE,
    PERCENT,
    Capacity,
    Portion,
    Sum,
)

# Flatter tangents strain the solver, so they are drawn only where an exact answer calls for them.
_LEAST_EXACT_SHARE = 1e-10


def share_lies_above_tangent(portion: Portion, point: float) -> Rows:
    """A share is at least the tangent to its exponential at one point.

        share[q]  >=  y * (log share[q] + (1 - log y) * on[q])    for each share, at some points y

    Source: outer approximation of a convex function, in perspective form so that it is 0 while off.
    """
    summand = portion.summand
    tangent = PERCENT * point * (portion.log_share + (1 - log(point)) * summand.on)
    yield summand.index, portion.percent >= tangent


def share_is_not_negligible(portion: Portion, least: float) -> Rows:
    """In a mapping that beats the best so far, a summand that is on has at least some share of the total.

        log share[q]  >=  on[q] * log (least[q] / ceiling)    for each share that can be off

    Source: bound tightening by the objective's cutoff.
    """
    yield portion.summand.index, portion.log_share >= min(0.0, log(least)) * portion.summand.on


@dataclass
class _Curve:
    """A portion, the points of its tangents so far, and the least share that it has been held to."""

    portion: Portion
    points: list[float] = field(default_factory=list)
    least: float = LEAST_SHARE


class Tangents:
    """The tangents that one search has drawn to the shares of one sum.

    They are drawn only as the total needs them, unless `each_share` matters by itself. The total must then
    be a capacity. Each share also matters where a sum has only some `room` in the cycles.
    """

    def __init__(self, working: NamedProblem, total: Sum, *, each_share: bool = False) -> None:
        def curve(portion: Portion) -> _Curve:
            summand = replace(portion.summand, on=working.own(portion.summand.on))
            return _Curve(Portion(summand, working.own(portion.percent), working.own(portion.log_share)))

        self._working, self._total, self._each_share = working, total, each_share or total.room is not None
        self._summed = [curve(portion) for portion in total.portions]
        self._all = self._summed + [curve(portion) for portion in total.extra_portions]

    def tighten(self, ceiling: float) -> None:
        """Raises the least shares, given that the total stays under `ceiling`."""
        for curve in self._summed:
            least = curve.portion.summand.low / ceiling
            if not is_one(curve.portion.summand.on) and least > 2 * curve.least:
                curve.least = least
                rows = share_is_not_negligible(curve.portion, least)
                self._working.add_rows(f"least_share.{self._total.family}", rows)

    def cover(self, error: float) -> None:
        """Draws tangents that miss no summand by more than `error` of the total."""
        # The gap between two tangents is half the square of their distance in the root of the share.
        count = math.ceil(1 / math.sqrt(2 * error))
        for curve in self._summed:
            for place in range(count):
                self._draw(curve, ((place + 0.5) / count) ** 2, 0)

    def separate(self, values: Values, error: float) -> None:
        """Draws tangents where a point of the relaxation understates a share, if the sum is then exceeded."""
        shares = [_share(curve.portion, values) for curve in self._all]
        if self._each_share or sum(share * on for share, on in shares) > 1 + error:
            for curve, (share, on) in zip(self._all, shares, strict=True):
                if share * on - value_of(curve.portion.percent, values) / PERCENT > error:
                    self._draw(curve, share, 0)

    def touch(self, cost: Cost, error: float) -> bool:
        """Draws tangents at one mapping's shares. Returns whether any missed by more than `error`."""
        values = [curve.portion.summand.value(cost) for curve in self._summed]
        whole = sum(values) if self._total.room is None else cost.cycles
        if self._each_share and isinstance(self._total, Capacity):
            whole = self._total.bits.at(cost)
        pairs = zip(self._summed, values, strict=True)
        drawn = [self._draw(curve, value / whole, error) for curve, value in pairs if value]
        return any(drawn)

    def _draw(self, curve: _Curve, share: float, error: float) -> bool:
        below = max((point * (1 + log(share / point)) for point in curve.points), default=0.0)
        least = _LEAST_EXACT_SHARE if 0 < error < LEAST_SHARE else LEAST_SHARE
        if share < least or (curve.points and share - max(0.0, below) <= error):
            return False
        curve.points.append(share)
        self._working.add_rows(
            f"tangent.{self._total.family}", share_lies_above_tangent(curve.portion, share)
        )
        return True


def _share(portion: Portion, values: Values) -> tuple[float, float]:
    """At a point of the relaxation: the share while on, and how far it is on."""
    on = value_of(portion.summand.on, values)
    return (math.exp(min(0.0, values[portion.log_share.name] / on)), on) if on > LEAST_SHARE else (0.0, 0.0)
