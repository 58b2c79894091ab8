"""What solves have proved of one part, and what follows from that on other hardware."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from cosa_lattice.designs.knowledge.tradeoff import Tradeoff
from cosa_lattice.designs.table import Hardware
from cosa_lattice.scheduling.cost.product_bound import Line, corners
from cosa_lattice.scheduling.cost.roofline import Figures

# The bounds on EDP that are drawn for a box: its best, and one that may be better where it leaks otherwise.
_CURVES = 2
_MOST_TANGENTS = 120
_MOST_LOG_SLOWDOWN = 14.0


class KnownBounds:
    """The bounds of one part on hardware of one regime. Each holds on all hardware that is nowhere better.

    `gap` says how closely the curve of an EDP must be followed.
    """

    def __init__(self, gap: float) -> None:
        self._rows: list[np.ndarray] = []
        self._facts: list[tuple[float, float, float]] = []
        self._arrays: tuple[np.ndarray, np.ndarray] | None = None
        # Two tangents whose prices differ by a factor r meet (log r)**2 / 16 beneath the curve.
        self._log_ratio = math.sqrt(16 * max(gap, 0.002) / 40)

    def add_line(self, hardware: Hardware, price: float, least: float) -> None:
        """Keeps a bound on energy plus a price for each cycle; at an infinite price, on the cycles."""
        self._add(hardware, price, least, math.nan)

    def add_edp(self, hardware: Hardware, least: float) -> None:
        """Keeps a bound on the EDP, leakage included."""
        self._add(hardware, math.nan, least, hardware.leak_pj)

    def _add(self, hardware: Hardware, price: float, least: float, leak_pj: float) -> None:
        self._rows.append(hardware.without_leak)
        self._facts.append((price, least, leak_pj))
        self._arrays = None

    def _holding(self, hardware: Hardware) -> np.ndarray:
        """The price, bound and leakage of each fact that holds on this hardware."""
        if not self._rows:
            return np.empty((0, 3))
        rows, facts = self._arrays = self._arrays or (np.array(self._rows), np.array(self._facts))
        return np.asarray(facts[np.all(rows <= hardware.without_leak, axis=1)])

    def tradeoff(self, hardware: Hardware, floor: Figures) -> Tradeoff | None:
        """A region that holds every schedule of the part, or `None` if it is proved to have none."""
        price, least, leak_pj = self._holding(hardware).T
        if np.any(least == math.inf):
            return None
        floor = Figures(
            float(least[price == 0].max(initial=floor.energy_pj)),
            float(least[price == math.inf].max(initial=floor.cycles)),
        )
        is_line, is_edp = np.isfinite(price), np.isnan(price)
        lines = list(map(Line, price[is_line].tolist(), least[is_line].tolist()))
        worth = least[is_edp] + (hardware.leak_pj - leak_pj[is_edp]) * floor.cycles**2
        for place in np.flatnonzero(is_edp)[np.argsort(-worth)[:_CURVES]]:
            lines += self._tangents(float(least[place]), float(leak_pj[place]), floor)
        return Tradeoff.through(corners(lines, floor))

    def _tangents(self, edp: float, leak_pj: float, floor: Figures) -> Iterator[Line]:
        """Tangents to `(E + leak_pj * C) * C = edp`, from the least cycles to the least energy."""
        divisor = floor.energy_pj + math.sqrt(floor.energy_pj**2 + 4 * leak_pj * edp)
        slowest = 2 * edp / divisor if divisor else math.inf
        if not edp or slowest <= floor.cycles:
            return
        log_slowdown = min(math.log(slowest / floor.cycles), _MOST_LOG_SLOWDOWN)
        steps = min(math.ceil(2 * log_slowdown / self._log_ratio), _MOST_TANGENTS) or 1
        for step in range(steps + 1):
            cycles = floor.cycles * math.exp(log_slowdown * step / steps)
            yield Line(leak_pj + edp / cycles**2, 2 * edp / cycles)
