"""A batch in the small whole numbers that the tables of a knapsack need."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cosa_lattice.allocation.column_generation.columns import Numbers
from cosa_lattice.allocation.formulations.candidates import Candidates

MOST_ROOMS = 100
"""A device's room is counted in at most this many steps."""
MOST_WEIGHTS = 800
"""The same for the resource, on the node that has most of it."""


class Grid:
    """Shares, and one resource if there is any, in coarse steps. What nodes have is rounded down.

    What pieces take is rounded down if it is `relaxed`, so that whatever fitted still does; and otherwise
    up, so that what fits on the grid does fit. A slice takes nothing, and a shape takes any devices.

    Attributes:
        device: The room of a free device.
        whole, shares, weights: By piece, its whole devices, its share and its amount of the resource.
        free, rooms, capacity: By node state, its free devices, its shared ones' rooms, and its resource.
    """

    def __init__(self, candidates: Candidates, resource: int | None, relaxed: bool) -> None:
        pieces, free, unit = candidates.pieces, candidates.free, candidates.batch.unit
        divided: Callable[[int, int], int] = (lambda a, b: a // b) if relaxed else (lambda a, b: -(-a // b))
        self.device = device = min(unit, MOST_ROOMS)
        self.whole = np.array([piece.need.size for piece in pieces])
        self.shares = np.array([divided(piece.need.units * device, unit) for piece in pieces])
        self.free = np.array([state.devices.count(unit) for state in free.states])
        self.rooms = _rooms(candidates, device, self.shares[self.shares > 0].min(initial=device))

        self.leanest_first = np.argsort(_parts(candidates).sum(axis=1), kind="stable")
        self.weights, self.capacity = np.zeros_like(self.whole), np.zeros_like(self.free)
        if resource is not None:
            amounts, have = ([each.resources[resource] for each in those] for those in (pieces, free.states))
            step = _step(np.array(amounts, dtype=float), _wanted(candidates), max(have))
            self.weights = np.array([divided(amount, step) for amount in amounts])
            self.capacity = np.array([amount // step for amount in have])
        self.takes_nothing = (self.whole == 0) & (self.shares == 0) & (self.weights == 0)
        """By piece: whether any number would fit, so that no table can hold it."""

    @property
    def cells(self) -> int:
        """The size of the tables for one set of prices."""
        return int((self.device + self.free.max() + 2) * (self.capacity.max() + 1))


def scarcest_first(candidates: Candidates) -> list[int]:
    """The numbers of the resources, by how much of what is free the pieces ask for."""
    return list(np.argsort(-_wanted(candidates) @ _parts(candidates), kind="stable").tolist())


def _wanted(candidates: Candidates) -> Numbers:
    wanted = dict.fromkeys(candidates.pieces, 0)
    for (piece, _), count in candidates.wanted.items():
        wanted[piece] += count
    return np.array(list(wanted.values()), dtype=float)


def _parts(candidates: Candidates) -> Numbers:
    """By piece and resource, the part of what is free that it takes."""
    free, amounts = candidates.free, np.array([piece.resources for piece in candidates.pieces], dtype=float)
    return np.asarray(amounts / np.maximum(free.counts @ free.resources, 1))


def _rooms(candidates: Candidates, device: int, least: int) -> Numbers:
    """For each node state, a row of the rooms of its shared devices that hold `least`, filled up with 0."""
    unit = candidates.batch.unit
    rooms = [
        [steps for room in state.devices if 0 < room < unit and (steps := room * device // unit) >= least]
        for state in candidates.free.states
    ]
    most = max(map(len, rooms))
    return np.array([each + [0] * (most - len(each)) for each in rooms], dtype=np.intp)


def _step(amounts: Numbers, counts: Numbers, largest: int) -> int:
    """The step, from the finest allowed to twice that, at which rounding changes the amounts least."""
    finest = max(1, -(-largest // MOST_WEIGHTS))
    roundest = [int(amount) // n for amount in amounts[np.argsort(-counts)[:20]] for n in range(1, 200)]
    steps = sorted({finest, *(step for step in roundest if finest < step < 2 * finest)})
    sizes = np.array(steps, dtype=float)[:, None]
    return steps[int((np.minimum(amounts % sizes, -amounts % sizes) @ counts).argmin())]
