"""The best fused plan of a network for energy, latency or EDP, and a bound on every plan."""

from __future__ import annotations

import math
from dataclasses import dataclass

from cosa_lattice.scheduling.cost.product_bound import Line, least_product
from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.scheduling.data.options import Objective
from cosa_lattice.scheduling.fusion.search.at_price import Found, Plans, PriceSearch
from cosa_lattice.scheduling.fusion.search.refinement import Refinement
from cosa_lattice.scheduling.fusion.search.setting import network_floor
from cosa_lattice.scheduling.search.goal import Goal
from cosa_lattice.stopping import IterationLimit, SearchLimit

# A bound on energy plus cycles enters the bound on their product twice, and its corners take the rest.
_PART_OF_EDP_GAP = 0.35
_FIRST_GAP = 0.05
_LEAST_FLOOR_GAP = 0.002
_LEAST_GAP = 1e-5
_MOST_PRICES = 24
_ROUNDING = 1e-10
# Prices within these factors of a plan's own, and of each other, need no line of their own.
_CENTRAL, _NEAR = 1.1, 1.02
# At this multiple of a plan's energy for each cycle, energy decides only between plans that are as fast.
_TIES_PRICE = 50


class _OutOfPrices(Exception):
    pass


@dataclass(frozen=True)
class Outcome:
    """The best plan that a search found, a value that no plan is below, and why it ended early, if it did."""

    best: Found | None
    bound: float
    cause: str | None = None


class NetworkSearch:
    """Searches at one price for a cycle after another, until the objective is proved within a gap."""

    def __init__(
        self, plans: Plans, refinement: Refinement, objective: Objective, gap: float, work: IterationLimit
    ) -> None:
        self._plans, self._refinement, self._gap, self._work = plans, refinement, gap, work
        self._goal = Goal(objective)
        self._searches: dict[float, PriceSearch] = {}
        self._proved_to: dict[float, float] = {}
        self._best: Found | None = None

    def run(self, start: Figures) -> Outcome:
        """Searches until the gap is closed or a limit is reached. `start` is the cost of some plan."""
        cause, price = None, price_for(self._goal.objective, start)
        try:
            self._offer(price)
            self._dive(price)
            if self._goal.objective == "edp":
                self._least_product(price)
            else:
                self._least_sum(price)
        except _OutOfPrices:
            cause = f"it reached its limit of {_MOST_PRICES} prices of a cycle"
        except SearchLimit:
            cause = self._refinement.limit
        return Outcome(self._best, self._bound(), cause)

    def _value(self, found: Found | None) -> float:
        return self._goal.value(Figures(found.energy_pj, found.cycles)) if found else math.inf

    def _floor(self) -> Figures:
        return network_floor(self._plans.arcs.spans)

    def _bound(self) -> float:
        floor, bounds = self._floor(), {price: search.bound for price, search in self._searches.items()}
        if math.inf in bounds.values():
            return math.inf
        if self._goal.objective == "edp":
            return least_product((Line(*each) for each in bounds.items()), floor).edp
        return max(self._goal.value(floor), bounds.get(price_for(self._goal.objective, floor), 0))

    def _is_proved(self) -> bool:
        return self._value(self._best) <= self._bound() * (1 + self._gap + _ROUNDING)

    def _offer(self, price: float) -> float:
        """Keeps the best known plan at a price if it is the best so far, and returns its value there."""
        value, spell_out = self._plans.best(price)
        plans = filter(None, (spell_out and spell_out(), self._best))
        self._best = min(plans, key=lambda p: (self._value(p), p.cycles, p.energy_pj), default=None)
        return value

    def _dive(self, price: float) -> None:
        """Finds a plan from adapted mappings before any solve, in case the search is cut short."""
        search = PriceSearch(self._plans, self._refinement, price, self._work)
        self._refinement.adapt(search.members_to_know(max(self._gap, _FIRST_GAP)), price)
        self._offer(price)

    def _prove(self, price: float, gap: float, whole_gap: bool = True) -> None:
        """Works at one price until its own gap is closed or, with `whole_gap`, the objective's is."""
        self._offer(price)
        self._proved_to[price] = gap
        self._refinement.floors(self._plans.arcs.spans.layers.values(), price, max(gap / 2, _LEAST_FLOOR_GAP))
        if price not in self._searches:
            self._searches[price] = PriceSearch(self._plans, self._refinement, price, self._work)
        search = self._searches[price]
        while True:
            try:
                more = search.step(gap)
            finally:
                value = self._offer(price)
            if not more or value <= search.bound * (1 + gap) or (whole_gap and self._is_proved()):
                return

    def _floors_of_energy(self) -> None:
        """A member whose cycles DRAM sets is bounded by those and its least energy."""
        layers = self._plans.arcs.spans.layers.values()
        self._refinement.floors(layers, None, max(self._gap / 4, _LEAST_FLOOR_GAP))

    def _least_sum(self, price: float) -> None:
        if not price and self._plans.arcs.spans.graph.buffer.leak_pj:
            self._floors_of_energy()
        self._prove(price, self._gap)
        if price and (best := self._best) and best.cycles:
            self._prove(
                _TIES_PRICE * best.energy_pj / best.cycles, max(self._gap / 4, _LEAST_FLOOR_GAP), False
            )
        if self._best:
            self._refinement.ties(self._best.runs, price, self._gap)
            self._offer(price)

    def _least_product(self, price: float) -> None:
        """The least of `E + w * C` is a line that no plan is below, and enough lines bound `E * C`."""
        gap = _FIRST_GAP
        self._floors_of_energy()
        while True:
            self._prove(price, gap)
            if self._best is None or self._is_proved():
                return
            if len(self._searches) >= _MOST_PRICES:
                raise _OutOfPrices
            if (following := self._next_price(self._best)) is None:
                return
            price, gap = following

    def _next_price(self, best: Found) -> tuple[float, float] | None:
        """The price to work at, and the gap to reach there; `None` if none would raise the bound."""
        least_gap, floor = self._gap * _PART_OF_EDP_GAP, self._floor()
        if self._is_new(own := _price_of(best), _CENTRAL):
            return own, max(least_gap, _FIRST_GAP / 4)
        lines = [Line(price, search.bound) for price, search in self._searches.items()]
        known = {price: self._plans.best(price)[0] for price in self._searches}
        # A corner that would stay too low even if these lines were proved calls for another line.
        hoped = [Line(price, max(bound, known[price] / (1 + least_gap))) for price, bound in lines]
        worst = least_product(hoped, floor)
        if worst.edp * (1 + self._gap) < self._value(best) and self._is_new(_price_of(worst), _NEAR):
            return _price_of(worst), max(least_gap, _FIRST_GAP / 2)
        corner = least_product(lines, floor)
        gaps = {price: min(self._proved_to[price], known[price] / (bound or 1) - 1) for price, bound in lines}
        # How far each line could still rise above the worst corner.
        gains = {
            price: known[price] / (corner.energy_pj + price * corner.cycles or 1)
            for price, gap in gaps.items()
            if gap > least_gap / 8
        }
        if max(gains.values(), default=0) > 1 + least_gap / 8:
            gap = gaps[price := max(gains, key=gains.__getitem__)]
            gap = max(gap / 3, least_gap) if gap > least_gap * 1.01 else gap / 2
            return price, gap if gap > _LEAST_GAP else 0
        return (_price_of(corner), least_gap) if self._is_new(_price_of(corner), 1 + 1e-9) else None

    def _is_new(self, price: float, factor: float) -> bool:
        """Whether no price so far is within a factor of this one."""
        return not any(each / factor <= price <= each * factor for each in self._searches)


def price_for(objective: Objective, cost: Figures) -> float:
    """The price of a cycle that stands for an objective, among plans of about this cost."""
    return {"energy": 0.0, "latency": math.inf}.get(objective, _price_of(cost))


def _price_of(cost: Figures | Found) -> float:
    """The price of a cycle at which a line touches the curve of this cost's EDP."""
    return cost.energy_pj / max(cost.cycles, 1)
