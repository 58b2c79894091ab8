"""Cuts a box of designs in two, where that promises the most."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

import numpy as np

from cosa_lattice.designs.table import DesignTable, Hardware

_CUTS_OF_A_COLUMN = 4
# A half that is this much worse than its target is closed easily enough.
_ENOUGH = math.log(1.15)
_WORTH_OF_BALANCE = 0.002

Shortfall = Callable[[Hardware, np.ndarray], float]
"""From their optimistic hardware, a guess at the best of some designs, as a multiple of their target."""


def halves(table: DesignTable, box: np.ndarray, shortfall: Shortfall) -> tuple[np.ndarray, np.ndarray]:
    """The two parts of a box, cut at a value of one resource, whose designs seem the worst on average."""
    best, most = (box[: len(box) // 2], box[len(box) // 2 :]), -math.inf
    for parts, rows in _cuts(table, box):
        guesses = (
            shortfall(table.hardware(row, int(table.regimes[box[0]])), part)
            for part, row in zip(parts, rows, strict=True)
        )
        logs = [min(_ENOUGH, math.log(max(guess, 1e-300))) for guess in guesses]
        shares = [len(part) / len(box) for part in parts]
        if (worth := np.dot(shares, logs) + _WORTH_OF_BALANCE * min(shares)) > most:
            best, most = parts, worth
    return best


def _cuts(
    table: DesignTable, box: np.ndarray
) -> Iterator[tuple[tuple[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]]:
    """Some ways to cut a box: the two parts, and the optimistic row of each."""
    rows = table.rows[box]
    for column in table.resources:
        order = np.argsort(rows[:, column], kind="stable")
        _, starts = np.unique(rows[order, column], return_index=True)
        best_of_each = np.minimum.reduceat(rows[order], starts)
        spread = np.linspace(0, len(starts), _CUTS_OF_A_COLUMN + 2)[1:-1]
        for cut in sorted({*np.clip(spread.round().astype(int), 1, len(starts) - 1).tolist()} - {0}):
            parts = np.sort(box[order[: starts[cut]]]), np.sort(box[order[starts[cut] :]])
            yield parts, (best_of_each[:cut].min(axis=0), best_of_each[cut:].min(axis=0))
