"""Pricing by dynamic programming: the best load of every node state at once, in devices and one resource."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.column_generation.columns import NO_PIECE, Columns, Numbers
from cosa_lattice.allocation.column_generation.knapsack_grid import Grid
from cosa_lattice.allocation.time_limit import check_time, in_time

PRICE_STEPS = 2**30
"""Prices are rounded up to this many steps below the highest, so that all sums are exact."""


class _Items(NamedTuple):
    """What can be put in a knapsack any number of times. `pieces` has a row for each, as in `Columns`."""

    sizes: Numbers
    weights: Numbers
    values: Numbers
    pieces: Numbers

    def only(self, chosen: Numbers) -> _Items:
        """Some of the items."""
        return _Items(*(each[chosen] for each in self))

    def undominated(self) -> _Items:
        """Without those that are worth nothing, or no more than one that is no larger and no heavier."""
        sizes, weights, values, _ = items = self.only(self.values > 0)
        beats = (sizes[:, None] <= sizes) & (weights[:, None] <= weights) & (values[:, None] >= values)
        beats &= ~(beats.T & np.tri(len(sizes), dtype=bool))
        return items.only(np.flatnonzero(~beats.any(axis=0)))


class _Knapsack:
    """`best` has the greatest value of some items, for each limit on their size and on their weight."""

    def __init__(self, items: _Items, size: int, weight: int) -> None:
        self._items = items = items.undominated()
        self.best = best = np.zeros((size + 1, weight + 1), dtype=np.int64)
        for s, w, value in zip(
            items.sizes.tolist(), items.weights.tolist(), items.values.tolist(), strict=True
        ):
            check_time()
            # Any number of copies is a sum of distinct powers of two.
            while s <= size and w <= weight:
                np.maximum(best[s:, w:], best[: size + 1 - s, : weight + 1 - w] + value, out=best[s:, w:])
                s, w, value = 2 * s, 2 * w, 2 * value

    def loads(self, sizes: Numbers, weights: Numbers) -> Numbers:
        """For each pair of limits, a row of the pieces of a load that has the greatest value."""
        items, count = self._items, len(sizes)
        taken, open_ = [np.full((count, 0), NO_PIECE)], np.arange(count)
        while (more := self.best[sizes, weights] > 0).any():
            check_time()
            open_, sizes, weights = open_[more], sizes[more], weights[more]
            size_left, weight_left = sizes[:, None] - items.sizes, weights[:, None] - items.weights
            values = self.best[np.maximum(size_left, 0), np.maximum(weight_left, 0)] + items.values
            item = np.where((size_left >= 0) & (weight_left >= 0), values, -1).argmax(axis=1)
            taken.append(np.full((count, items.pieces.shape[1]), NO_PIECE))
            taken[-1][open_] = items.pieces[item]
            sizes, weights = sizes - items.sizes[item], weights - items.weights[item]
        return Columns.of_rows(sizes, np.hstack(taken)).pieces

    def steps(self, sizes: Numbers) -> _Items:
        """For each of some limits on size, the load at each weight that is better than any lighter one."""
        rows, weights = (np.diff(self.best[sizes], axis=1, prepend=-1) > 0).nonzero()
        return _Items(sizes[rows], weights, self.best[sizes[rows], weights], self.loads(sizes[rows], weights))


def best_loads(grid: Grid, states: Numbers, prices: Floats) -> tuple[Floats, Columns]:
    """For node states with the same `prices` by piece: the greatest worth on the grid, and its load."""
    step = max(float(prices.max(initial=0)), 1e-9) / PRICE_STEPS
    values = np.ceil(prices / step).astype(np.int64)
    # Of equal items the first is kept, which should be the one that takes least of the other resources.
    pieces = _Items(grid.whole, grid.weights, values, np.arange(len(prices))[:, None]).only(
        grid.leanest_first
    )
    shares, is_share = grid.shares[grid.leanest_first], grid.shares[grid.leanest_first] > 0
    free, rooms, capacity = grid.free[states], grid.rooms[states], grid.capacity[states]
    device = _Knapsack(pieces._replace(sizes=shares).only(is_share), grid.device, int(capacity.max()))
    loads = device.steps(np.flatnonzero(np.bincount(np.append(rooms, grid.device))))
    opened = loads.only(loads.sizes == grid.device)
    items = _together(pieces.only(~is_share), opened._replace(sizes=np.ones_like(opened.sizes)))
    node = _Knapsack(items, int(free.max()), int(capacity.max()))
    state, weight, value, chosen = _on_shared_devices(loads, rooms, capacity)
    total = value + node.best[free[state], capacity[state] - weight]
    by_state = np.lexsort((-total, state))
    best = by_state[np.diff(state[by_state], prepend=-1) > 0]
    on_rooms = loads.pieces[chosen[best]].reshape(len(states), -1)
    taken = np.hstack([node.loads(free, capacity - weight[best]), on_rooms])
    return total[best] * step, Columns.of_rows(states, taken)


def _together(first: _Items, second: _Items) -> _Items:
    rows = Columns.joined([Columns(each.sizes, each.pieces) for each in (first, second)])
    weights, values = np.append(first.weights, second.weights), np.append(first.values, second.values)
    return _Items(rows.states, weights, values, rows.pieces)


def _on_shared_devices(loads: _Items, rooms: Numbers, capacity: Numbers) -> tuple[Numbers, ...]:
    """The undominated ways to load the partly used devices of each node, one device after another.

    `loads` are those of one device, sorted by its room. For each way it returns the node, the weight,
    the value and each device's load.
    """
    node = np.arange(len(rooms))
    weight, value, chosen = np.zeros_like(node), np.zeros_like(node), np.zeros((len(node), 0), dtype=np.intp)
    for room in in_time(rooms.T):
        first, end = (np.searchsorted(loads.sizes, room, side)[node] for side in ("left", "right"))
        way = np.repeat(np.arange(len(node)), end - first)
        load = np.arange(len(way)) + (end - np.cumsum(end - first))[way]
        node, weight, value = node[way], weight[way] + loads.weights[load], value[way] + loads.values[load]
        fits = np.flatnonzero(weight <= capacity[node])
        fits = fits[np.argsort(node[fits] * (capacity.max() + 1) + weight[fits], kind="stable")]
        # One running maximum serves all nodes, since each node's values are lifted above the last one's.
        records = np.maximum.accumulate(node[fits] * (value.max() + 1) + value[fits])
        kept = fits[np.diff(records, prepend=-1) > 0]
        node, weight, value = node[kept], weight[kept], value[kept]
        chosen = np.column_stack([chosen[way[kept]], load[kept]])
    return node, weight, value, chosen
