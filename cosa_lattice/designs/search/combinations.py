"""The ways to take one point of each part, less those that another beats in both cycles and energy."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cosa_lattice.designs.knowledge.tradeoff import undominated
from cosa_lattice.scheduling.cost.roofline import Figures

_MOST_KEPT = 2000


class Combinations(NamedTuple):
    """Totals, fastest first, and for each the place of the point that it takes of each part."""

    cycles: np.ndarray
    energy_pj: np.ndarray
    picks: np.ndarray


def combine(
    points: Sequence[tuple[np.ndarray, np.ndarray]],
    counts: Sequence[float],
    fixed: Figures,
    most_cycles: float,
    as_bound: bool = False,
) -> Combinations:
    """The totals within a limit, of `fixed` and each part's cycles and energy times its count.

    Where they are too many, some are dropped. `as_bound` then gives the energy of those to the next faster.
    """
    cycles, energy_pj = np.array([fixed.cycles]), np.array([fixed.energy_pj])
    picks = np.zeros((1, 0), dtype=int)
    fastest = [count * own.min() for (own, _), count in zip(points, counts, strict=True)]
    for place, ((own_cycles, own_pj), count) in enumerate(zip(points, counts, strict=True)):
        cycles = np.add.outer(cycles, count * own_cycles).ravel()
        energy_pj = np.add.outer(energy_pj, count * own_pj).ravel()
        kept = undominated(cycles, energy_pj)
        kept = kept[cycles[kept] + sum(fastest[place + 1 :]) <= most_cycles * (1 + 1e-14)]
        cheapest = kept
        if len(kept) > _MOST_KEPT:
            firsts = np.linspace(0, len(kept) - 1, _MOST_KEPT).astype(int)
            kept, cheapest = kept[firsts], kept[np.append(firsts[1:], len(kept)) - 1 if as_bound else firsts]
        cycles, energy_pj = cycles[kept], energy_pj[cheapest]
        picks = np.column_stack([picks[kept // len(own_cycles)], kept % len(own_cycles)])
    return Combinations(cycles, energy_pj, picks)
