"""Chooses the solves that would raise a hardware's bound to a target: few, and no tighter than need be."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from cosa_lattice.designs.knowledge.known_costs import KnownCosts, Points
from cosa_lattice.designs.knowledge.regime_knowledge import Request
from cosa_lattice.designs.knowledge.tradeoff import ROUNDING, NetworkGoal, Tradeoff
from cosa_lattice.scheduling.cost.roofline import Figures

LOOSE_GAP = 0.04
_LOOSEST_GAP, _TIGHTEST_GAP = 0.32, 0.0006
# The parts of the slack that all bounds together, and that one solve, may leave.
_LEFT_IN_ALL, _LEFT_BY_A_SOLVE = 0.85, 0.6
_TIGHTENINGS = 4
# Solves go a few at a time, as what they find can make the rest needless.
_LEAST_ROUND, _ROUNDS = 6, 4


class NextSolves:
    """The candidates for one round of solves on one hardware. `gap` is that of the whole search."""

    def __init__(self, costs: KnownCosts, goal: NetworkGoal, gap: float) -> None:
        self._costs, self._goal, self._gap = costs, goal, gap
        self._round = max(_LEAST_ROUND, len(costs.counts) // _ROUNDS)

    def for_unknown(self, gap: float) -> list[Request]:
        """A solve for each part that has not even a guess."""
        places = (at for at, points in enumerate(self._costs.estimated_parts) if not points.solutions)
        return [each for at in places if self._is_new(each := self._request(at, self._own_price, gap))]

    def for_guessed(self, gap: float) -> list[Request]:
        """Solves for the parts whose figures are the least sure guesses."""
        costs, doubts = self._costs, []
        price = self._natural_price()
        for place, (estimated, known) in enumerate(
            zip(costs.estimated_parts, costs.known_parts, strict=True)
        ):
            if not estimated.fit.all() and self._is_new(
                request := self._request(place, self._own_price, gap)
            ):
                guess = estimated.values(price).min()
                doubt = known.values(price).min(initial=2 * guess) - guess
                doubts.append((costs.counts[place] * doubt, request))
        doubts.sort(key=lambda each: -each[0])
        return [request for _, request in doubts[: self._round]]

    def for_bound(self, slack: float) -> list[Request]:
        """Solves that bring the bound to within `slack` of the estimated figures, as a fraction of them."""
        lower, estimated = self._costs.lower, self._costs.estimated
        if lower is None or estimated is None or (worst := self._goal.best_point(lower)) is None:
            return []
        # A bound on energy plus cycles enters the bound on their product twice.
        allowed = (
            slack / (1 + slack) / (2 if self._goal.objective == "edp" else 1) if slack < math.inf else 0.5
        )
        cutting, potential = _most_cutting(estimated, worst)
        for _ in range(_TIGHTENINGS):
            requests = self.at_price(self._natural_price(), allowed)
            if not requests and potential > max(self._gap / 40, ROUNDING):
                requests = self.at_price(cutting, min(allowed, potential / (1 + potential) / 2))
            if requests:
                return requests
            allowed /= 2
        return []

    @property
    def _own_price(self) -> float | None:
        return {"energy": self._goal.leak_pj, "latency": math.inf}.get(self._goal.objective)

    def _natural_price(self) -> float:
        """The price of the objective at the best estimated point, or else of the limit that it breaks."""
        estimated = self._costs.estimated
        assert estimated
        if best := self._goal.best_point(estimated):
            return self._goal.price_at(best)
        return 0.0 if self._goal.fewest_cycles(estimated) > estimated.cycles[0] else math.inf

    def at_price(self, price: float, allowed: float) -> list[Request]:
        """Solves for the parts whose bounds fall shortest, until the rest are within `allowed` together."""
        costs, gap = self._costs, allowed * _LEFT_BY_A_SOLVE
        assert costs.estimated
        upper = np.array([points.values(price).min() for points in costs.estimated_parts])
        short = upper - [each.least(price) for each in costs.lower_parts]
        excess = costs.counts @ short - max(_LEFT_IN_ALL * allowed, ROUNDING / 4) * costs.estimated.least(
            price
        )
        gains = costs.counts * (short - max(gap, ROUNDING / 8) * upper)
        requests: list[Request] = []
        for place in np.argsort(-gains, kind="stable").tolist():
            if excess <= 0 or gains[place] <= 0 or len(requests) == self._round:
                break
            if request := next(filter(self._is_new, self._ways(place, price, gap)), None):
                requests.append(request)
                excess -= gains[place]
        return requests

    def _ways(self, place: int, price: float, gap: float) -> Iterator[Request]:
        """A part's own EDP bounds it at every price, so that comes first while it has much to give."""
        if self._goal.objective == "edp" and 0 < price < math.inf:
            own = NetworkGoal("edp", self._goal.leak_pj)
            estimated = _edp(self._costs.estimated_parts[place], self._goal.leak_pj).min()
            if own.least_value(self._costs.lower_parts[place]) * (1 + 2.5 * gap + ROUNDING) < estimated:
                yield self._request(place, None, 2 * gap)
        yield self._request(place, price, gap)

    def _request(self, place: int, price: float | None, gap: float) -> Request:
        known = self._costs.known_parts[place]
        values = _edp(known, self._goal.leak_pj) if price is None else known.values(price)
        return Request(place, price, rounded_gap(gap), known.best_mapping(values))

    def _is_new(self, request: Request) -> bool:
        return self._costs.knowledge.is_new(self._costs.hardware, request)


def rounded_gap(gap: float) -> float:
    """The next smaller of a few gaps, so that no solve is made again for a small gain."""
    if gap < _TIGHTEST_GAP:
        return 0.0
    return min(_LOOSEST_GAP, 0.01 * 2.0 ** (math.floor(2 * math.log2(gap / 0.01) + 1e-9) / 2))


def _edp(points: Points, leak_pj: float) -> np.ndarray:
    return np.asarray((points.energy_pj + leak_pj * points.cycles) * points.cycles)


def _most_cutting(estimated: Tradeoff, point: Figures) -> tuple[float, float]:
    """The price whose line could lie the furthest above a point, and by what fraction."""
    own = point.energy_pj / point.cycles
    potentials = {math.inf: float(estimated.cycles[0]) / point.cycles}
    for price in [0.0, own, *estimated.prices.tolist()]:
        least, at_point = estimated.least(price), point.energy_pj + price * point.cycles
        potentials[price] = min(least / at_point, 1e9) if at_point else 1e9 * bool(least)
    best = max(potentials, key=potentials.__getitem__)
    return best, potentials[best] - 1
