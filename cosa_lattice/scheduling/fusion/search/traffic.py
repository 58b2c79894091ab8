"""The least that streamed tensors must be fetched again, for the room that their tiles have in the buffer."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cosa_lattice.scheduling.data.workload import Tensor, Workload
from cosa_lattice.scheduling.mapspace.divisors import divisors

_MOST_TILINGS = 200_000
_LARGEST_LOOP = 2**40


class Stream(NamedTuple):
    """A tensor that the buffer must keep: a word's bits, those if it is fetched again, and a pass's cost."""

    tensor: Tensor
    bits: float
    bits_again: float
    cost_of_pass: float


class Refetching(NamedTuple):
    """A step function: with `rooms[i]` bits or more, the passes after the first cost at least `costs[i]`."""

    rooms: Sequence[float]
    costs: Sequence[float]

    def at(self, room: float) -> float:
        """The least cost in this room; infinite if not even one word of each tensor fits."""
        place = bisect_right(self.rooms, room)
        return self.costs[place - 1] if place else math.inf


def refetching(layer: Workload, sizes: dict[str, int], streams: Sequence[Stream]) -> Refetching:
    """The bound for a layer of these sizes, from every tiling of it into the buffer and the level above.

    Dimensions that the tensors treat alike are one loop, and a window's tile is no wider than its positions.
    Both only add tilings.
    """
    loops: dict[tuple[tuple[bool, bool], ...], int] = {}
    for name, size in sizes.items():
        kind = tuple((name in each.tensor.dimensions, _widens(layer, each.tensor, name)) for each in streams)
        # A loop over all of them gains nothing from a tile, and one over none takes no room.
        if size > 1 and len({moves for moves, _ in kind}) == 2:
            loops[kind] = loops.get(kind, 1) * size
    return _listed(tuple(sorted(loops.items())), tuple(stream[1:] for stream in streams))


def _widens(layer: Workload, tensor: Tensor, name: str) -> bool:
    """Whether a dimension is the one that counts for the width of one of a tensor's axes."""
    return any(max(axis, key=lambda term: layer.sizes[term[0]])[0] == name for axis in tensor.axes if axis)


@lru_cache(maxsize=1 << 14)
def _listed(
    loops: tuple[tuple[tuple[tuple[bool, bool], ...], int], ...], streams: tuple[tuple[float, ...], ...]
) -> Refetching:
    one_word_each = sum(bits for bits, *_ in streams)
    sizes = [size for _, size in loops]
    if not loops or max(sizes) > _LARGEST_LOOP or math.prod(len(divisors(s)) for s in sizes) > _MOST_TILINGS:
        return Refetching([one_word_each], [0.0])
    tiles = [each.ravel() for each in np.meshgrid(*(np.array(divisors(size), float) for size in sizes))]
    trips = [size / tile for size, tile in zip(sizes, tiles, strict=True)]
    ones = np.ones_like(tiles[0])
    words, passes = [ones] * len(streams), [ones] * len(streams)
    for (kind, _), tile, trip in zip(loops, tiles, trips, strict=True):
        for place, (moves, widens) in enumerate(kind):
            words[place] = words[place] * tile if widens else words[place]
            passes[place] = passes[place] if moves else passes[place] * trip
    rooms, costs = [], []
    # The first loop above the buffer spares only the tensors that it leaves in place.
    for (kind, _), trip in zip(loops, trips, strict=True):
        room, cost = 0 * ones, 0 * ones
        for (moves, _), (bits, again, price), count, tile in zip(kind, streams, passes, words, strict=True):
            room += tile * (np.where(count > 1, again, bits) if moves else bits)
            cost += (count - 1) * price * moves
        rooms.append(room[trip > 1])
        costs.append(cost[trip > 1])
    rooms.append(np.array([sum(tile[-1] * bits for tile, (bits, *_) in zip(words, streams, strict=True))]))
    costs.append(np.zeros(1))
    order = np.argsort(room := np.concatenate(rooms), kind="stable")
    least = np.minimum.accumulate(np.concatenate(costs)[order])
    falls = np.concatenate([[True], least[1:] < least[:-1]])
    return Refetching(room[order][falls].tolist(), least[falls].tolist())
