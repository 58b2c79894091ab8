"""Convex trade-offs between a schedule's cycles and its energy, and the best point of one within limits.

Energies here leave out ungated leakage. That is a price for each cycle, so what is known of one design
carries over to designs that leak otherwise.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.scheduling.data.options import Objective

ROUNDING = 1e-9
"""Figures that differ by less than this fraction are equal."""

_Figure = TypeVar("_Figure", float, np.ndarray)


@dataclass(frozen=True, eq=False)
class Tradeoff:
    """The corners of a convex region, fastest first. It holds all that is slower or dearer than its edge."""

    cycles: np.ndarray
    energy_pj: np.ndarray

    @classmethod
    def through(cls, corners: Sequence[Figures]) -> Tradeoff:
        """The trade-off that has these corners."""
        return cls(*np.array([(each.cycles, each.energy_pj) for each in corners], dtype=float).T)

    @classmethod
    def hull(cls, cycles: Iterable[float], energy_pj: Iterable[float]) -> Tradeoff:
        """The convex hull of points that are ever slower and cheaper."""
        corners: list[tuple[float, float]] = []
        for c, e in zip(cycles, energy_pj, strict=True):
            while len(corners) > 1:
                (c0, e0), (c1, e1) = corners[-2:]
                if (e1 - e0) * (c - c0) < (e - e0) * (c1 - c0):
                    break
                corners.pop()
            corners.append((c, e))
        return cls(*np.array(corners, dtype=float).T)

    @classmethod
    def total(cls, parts: Sequence[Tradeoff], counts: Sequence[float]) -> Tradeoff:
        """The trade-off of some parts together, each run `counts` times: the steepest edges come first."""
        pairs = list(zip(parts, counts, strict=True))
        slower = np.concatenate([count * np.diff(part.cycles) for part, count in pairs])
        saved = np.concatenate([-count * np.diff(part.energy_pj) for part, count in pairs])
        order = np.argsort(-np.concatenate([part.prices for part in parts]), kind="stable")
        # Each figure is summed from its least, so that no digits cancel.
        fastest = sum(count * part.cycles[0] for part, count in pairs)
        cheapest = sum(count * part.energy_pj[-1] for part, count in pairs)
        return cls(
            fastest + np.append(0, np.cumsum(slower[order])),
            cheapest + np.append(np.cumsum(saved[order][::-1])[::-1], 0),
        )

    @property
    def prices(self) -> np.ndarray:
        """For each edge, the energy that it saves for a cycle."""
        return np.asarray(-np.diff(self.energy_pj) / np.maximum(np.diff(self.cycles), 1e-300))

    def least(self, price: float) -> float:
        """The least energy plus a price for each cycle. At an infinite price it is the least cycles."""
        return float(self.cycles[0] if price == math.inf else np.min(self.energy_pj + price * self.cycles))

    def energy_at(self, cycles: np.ndarray) -> np.ndarray:
        """The least energy at each of these cycles."""
        return np.asarray(np.interp(cycles, self.cycles, self.energy_pj))

    def fastest_under(self, pj_a_cycle: float) -> float:
        """The fewest cycles at which the energy can be no more than this much for each."""
        excess = self.energy_pj - pj_a_cycle * self.cycles
        if excess[0] <= 0:
            return float(self.cycles[0])
        if pj_a_cycle <= 0:
            return float(self.cycles[-1]) if excess[-1] <= 0 else math.inf
        if excess[-1] > 0:
            return float(self.energy_pj[-1] / pj_a_cycle)
        return float(np.interp(0, -excess, self.cycles))


@dataclass(frozen=True)
class NetworkGoal:
    """An objective over the totals of the networks on one hardware, and their limits.

    Attributes:
        objective: `edp`, `energy` or `latency`.
        leak_pj: The hardware's ungated leakage, in a cycle.
        most_cycles: The limit on the cycles.
        most_pj_a_cycle: The limit on the power.
        work: The tokens or inferences that a value is for one of.
    """

    objective: Objective
    leak_pj: float
    most_cycles: float = math.inf
    most_pj_a_cycle: float = math.inf
    work: float = 1.0

    def value(self, energy_pj: _Figure, cycles: _Figure) -> _Figure:
        """The objective's value, with the leakage added to this energy."""
        energy, time = (energy_pj + self.leak_pj * cycles) / self.work, cycles / self.work
        values: dict[str, _Figure] = {"energy": energy, "latency": time, "edp": energy * time}
        return values[self.objective]

    def price_at(self, point: Figures) -> float:
        """The price of a cycle that stands for the objective, near a point."""
        prices = {"energy": self.leak_pj, "latency": math.inf}
        return prices.get(self.objective, 2 * self.leak_pj + point.energy_pj / point.cycles)

    def fewest_cycles(self, tradeoff: Tradeoff) -> float:
        """The fewest cycles of a point of the trade-off that is within the limit on power."""
        if self.most_pj_a_cycle == math.inf:
            return float(tradeoff.cycles[0])
        return tradeoff.fastest_under(self.most_pj_a_cycle * (1 + ROUNDING) - self.leak_pj)

    def best_point(self, tradeoff: Tradeoff) -> Figures | None:
        """The point of least value within the limits, if there is one.

        Along an edge no objective has a minimum, so it is at a corner or at a limit.
        """
        fewest, most = self.fewest_cycles(tradeoff), self.most_cycles * (1 + ROUNDING / 100)
        if fewest > most or fewest == math.inf:
            return None
        cycles = np.clip(tradeoff.cycles, fewest, most)
        energy_pj = tradeoff.energy_at(cycles)
        best = np.argmin(self.value(energy_pj, cycles))
        return Figures(float(energy_pj[best]), float(cycles[best]))

    def least_value(self, tradeoff: Tradeoff) -> float:
        """The value of `best_point`, which is infinite if there is none."""
        point = self.best_point(tradeoff)
        return self.value(point.energy_pj, point.cycles) if point else math.inf

    def slack(self, tradeoff: Tradeoff, target: float) -> float:
        """The fraction by which every point misses a target or the limit on cycles. It may be below 0."""
        too_slow = self.fewest_cycles(tradeoff) / self.most_cycles if self.most_cycles < math.inf else 0.0
        if (value := self.least_value(tradeoff)) == math.inf:
            return too_slow - 1 if too_slow else math.inf
        return max(too_slow, value / target if target else math.inf) - 1

    def slowest_within(self, value: float, least_pj: float) -> float:
        """The most cycles of a schedule that has no more than this value, and no less than this energy."""
        if self.objective == "latency":
            return value * self.work
        if self.objective == "energy":
            return (value * self.work - least_pj) / self.leak_pj if self.leak_pj else math.inf
        product = value * self.work**2
        divisor = least_pj + math.sqrt(least_pj**2 + 4 * self.leak_pj * product)
        return 2 * product / divisor if divisor else math.inf


def undominated(cycles: np.ndarray, energy_pj: np.ndarray) -> np.ndarray:
    """The places of the points that no other beats in both figures, fastest first."""
    order = np.lexsort((energy_pj, cycles))
    least_before = np.minimum.accumulate(np.append(math.inf, energy_pj[order]))[:-1]
    return np.asarray(order[energy_pj[order] < least_before])
