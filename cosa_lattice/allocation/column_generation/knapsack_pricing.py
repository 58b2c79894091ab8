"""Prices all node states with the tables of a knapsack: for columns, or for a bound."""

from __future__ import annotations

import numpy as np

from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.column_generation.columns import Columns, Numbers
from cosa_lattice.allocation.column_generation.knapsack import best_loads
from cosa_lattice.allocation.column_generation.knapsack_grid import Grid, scarcest_first
from cosa_lattice.allocation.column_generation.master import Master
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.milp.growing import Vertex

MOST_RESOURCES = 3
"""How many resources are tried, one at a time."""


class KnapsackPricer:
    """Finds the load of greatest worth for each node state, on a grid that is `relaxed` or is not."""

    def __init__(self, candidates: Candidates, relaxed: bool) -> None:
        self._candidates = candidates
        resources = scarcest_first(candidates)[:MOST_RESOURCES]
        self._grids = [Grid(candidates, resource, relaxed) for resource in resources or (None,)]
        self._amounts = np.array([piece.resources for piece in candidates.pieces], dtype=float).T
        self.work = 0
        """The cells of the tables so far, and a little for each node state."""

    @property
    def cells(self) -> int:
        """The size of the tables for one kind of node."""
        return max(grid.cells for grid in self._grids)

    def price(self, master: Master, vertex: Vertex) -> tuple[Floats, Columns]:
        """For each open state, a worth and its load. On a relaxed grid, nothing that fits is worth more."""
        worths, loads = np.full(len(self._candidates.free.states), np.inf), list[Columns]()
        last = np.zeros(len(worths), dtype=np.intp)
        for states, prices in master.prices_by_kind(vertex):
            for grid in self._grids:
                worth, columns = self._on_grid(grid, states, prices)
                lower = np.flatnonzero(worth < worths[states])
                worths[states[lower]], last[states[lower]] = worth[lower], sum(map(len, loads)) + lower
                loads.append(columns)
                if not len(states := states[~self.have_resources(columns)]):
                    break
        return worths[master.states], Columns.joined(loads)[last[master.states]]

    def _on_grid(self, grid: Grid, states: Numbers, prices: Floats) -> tuple[Floats, Columns]:
        self.work += 4 * grid.cells + 200 * len(states)
        copies = self._candidates.copies[states]
        prices = np.where(copies.any(axis=0), prices, 0)
        worth, columns = best_loads(grid, states, np.where(grid.takes_nothing, 0, prices))
        return worth + copies @ np.where(grid.takes_nothing, prices, 0), columns

    def have_resources(self, columns: Columns) -> Numbers:
        """Which columns take no more of any resource than their nodes have. A grid sees only one."""
        have = self._candidates.free.resources[columns.states].T
        enough = [columns.total(amounts) <= most for amounts, most in zip(self._amounts, have, strict=True)]
        return np.asarray(np.all([np.ones(len(columns), dtype=bool), *enough], axis=0))
