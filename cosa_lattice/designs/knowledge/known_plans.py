"""The fused plans that solves have found, each with its figures on the hardware that it was found for."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cosa_lattice.designs.knowledge.known_mappings import Estimates, Solution
from cosa_lattice.designs.table import Hardware
from cosa_lattice.scheduling.cost.roofline import Figures

Unfused = Callable[[Hardware], list[Figures] | None]
"""A guess at each network's figures on some hardware without fusion, if there is one."""


class _Plan(NamedTuple):
    part: int
    hardware: Hardware
    solution: Solution
    unfused: Figures | None


class KnownPlans:
    """The plans of the networks of one regime.

    Elsewhere than on its own hardware a plan gives a guess: that fusion gains as much there.
    """

    def __init__(self, unfused: Unfused) -> None:
        self._unfused = unfused
        self._plans: list[_Plan] = []

    def add(self, part: int, hardware: Hardware, solution: Solution) -> None:
        """Keeps a plan of the network at a place."""
        unfused = self._unfused(hardware)
        self._plans.append(_Plan(part, hardware, solution, unfused[part] if unfused else None))

    def on(self, hardware: Hardware) -> Estimates:
        """The plans of this hardware, and for each network a guess from the plan of the most similar."""
        rows = [
            (plan, True, plan.solution.figures) for plan in self._plans if plan.hardware.key == hardware.key
        ]
        for part, unfused in enumerate(self._unfused(hardware) or ()):
            plans = [(plan, plan.unfused) for plan in self._plans if plan.part == part and plan.unfused]
            if plans:
                plan, there = min(plans, key=lambda each: _distance(each[0].hardware, hardware))
                own = plan.solution.figures
                energy_pj = own.energy_pj * unfused.energy_pj / (there.energy_pj or 1)
                rows.append((plan, False, Figures(energy_pj, own.cycles * unfused.cycles / there.cycles)))
        return Estimates(
            [plan.solution for plan, _, _ in rows],
            np.array([plan.part for plan, _, _ in rows], dtype=int),
            np.array([fits for _, fits, _ in rows], dtype=bool),
            np.array([figures.cycles for _, _, figures in rows], dtype=float),
            np.array([figures.energy_pj for _, _, figures in rows], dtype=float),
        )


def _distance(first: Hardware, second: Hardware) -> float:
    differ = first.row != second.row
    sizes = np.clip(np.abs([first.row[differ], second.row[differ]]), 1e-30, 1e30)
    return float(np.abs(np.log(sizes[0] / sizes[1])).sum())
