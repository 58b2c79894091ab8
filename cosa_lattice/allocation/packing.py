"""Fits several asks on one node at once."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import lru_cache

from cosa_lattice.allocation.graphs import SearchLimit, Steps, backtrack, components, path_cover, upward
from cosa_lattice.allocation.hardware import CACHED, SMALL_NODE, Ask, Hardware, Spot, State, lowest, without
from cosa_lattice.allocation.terms import Array, Clique

PACKING_STEPS = 4000


def pack(hardware: Hardware, state: State, asks: Sequence[Ask]) -> Sequence[Spot] | None:
    """A spot for each ask, or None if there is none. Raises SearchLimit if it cannot tell."""
    spots = _pack(hardware, state, tuple(asks))
    if isinstance(spots, bool):
        raise SearchLimit
    return spots


def try_pack(hardware: Hardware, state: State, asks: Sequence[Ask]) -> Sequence[Spot] | None:
    spots = _pack(hardware, state, tuple(asks))
    return None if isinstance(spots, bool) else spots


@lru_cache(CACHED)
def _pack(hardware: Hardware, state: State, asks: tuple[Ask, ...]) -> list[Spot] | bool | None:
    # Only shaped asks care which free devices they get, so the three stages never need to undo each other.
    spare = state.count(hardware.unit) - sum(ask.size for ask in asks)
    if spare < 0:
        return None
    order = sorted(range(len(asks)), key=lambda index: hardest_first(hardware, asks[index]))
    shaped = [index for index in order if hardware.is_shaped(asks[index])]
    parts = [index for index in order if asks[index].is_part]
    spots: dict[int, Spot] = {}
    for stage, indices in ((_place_shapes, shaped), (_place_parts, parts)):
        try:
            found = stage(hardware, state, [asks[index] for index in indices], spare) if indices else []
        except SearchLimit:
            return False
        if found is None:
            return None
        for index, spot in zip(indices, found, strict=True):
            spots[index], state = spot, hardware.after(state, asks[index], spot)
    free = iter(_least_useful_first(hardware, state))
    for index in order:
        if index not in spots:
            spots[index] = Spot(tuple(sorted(itertools.islice(free, asks[index].size))))
    return [spots[index] for index in range(len(asks))]


def hardest_first(hardware: Hardware, ask: Ask) -> tuple[int, ...]:
    profile = hardware.mig.profile(ask.profile) if hardware.mig and ask.profile else None
    slots, offsets = (profile.size, len(profile.offsets)) if profile else (0, 0)
    return not hardware.is_shaped(ask), type(ask.term) is Array, -ask.size, -slots, offsets, -ask.units


def _least_useful_first(hardware: Hardware, state: State) -> list[int]:
    free = hardware.free(state)
    if hardware.topology.is_full:
        return free
    return [device for path in sorted(path_cover(hardware.topology, free), key=len) for device in path]


def _place_shapes(hardware: Hardware, state: State, asks: list[Ask], spare: int) -> list[Spot] | None:
    if spots := _cut_from_paths(hardware, state, asks):
        return spots
    if all(type(ask.term) in (Array, Clique) for ask in asks):
        islands = [len(island) for island in components(hardware.topology, hardware.free(state))]
        if _fill_bins(islands, [ask.size for ask in asks]) is None:
            return None

    def moves(level: int, now: State) -> Iterator[tuple[Spot, State]]:
        return hardware.moves(now, asks[level])

    steps = Steps() if len(state) <= SMALL_NODE else Steps(PACKING_STEPS // 4)
    return backtrack(state, len(asks), moves, lambda level, now: now, steps)


def _cut_from_paths(hardware: Hardware, state: State, asks: list[Ask]) -> list[Spot] | None:
    """The quick way: cover the free devices with long paths, and cut each ask from one."""
    paths = path_cover(hardware.topology, hardware.free(state))
    try:
        bins = _fill_bins([len(path) for path in paths], [ask.size for ask in asks])
    except SearchLimit:
        return None
    spots = []
    for ask, index in zip(asks, bins or (), strict=False):
        devices, paths[index] = upward(paths[index][: ask.size]), paths[index][ask.size :]
        if type(ask.term) not in (Array, Clique) or not (
            ask.term and ask.term.allows(hardware.topology, devices)
        ):
            return None
        spots.append(Spot(devices))
    return spots


def _fill_bins(rooms: Sequence[int], sizes: Sequence[int]) -> list[int] | None:
    smallest, slack = min(sizes), sum(rooms) - sum(sizes)

    def moves(level: int, now: State) -> Iterator[tuple[int, State]]:
        if sum(room for room in now if room < smallest) <= slack:
            for room in sorted(room for room in set(now) if room >= sizes[level]):
                index = now.index(room)
                yield index, (*now[:index], room - sizes[level], *now[index + 1 :])

    return backtrack(tuple(rooms), len(sizes), moves, _in_any_order, Steps(PACKING_STEPS + len(sizes)))


def _in_any_order(level: int, state: State) -> State:
    return tuple(sorted(state))


def _place_parts(hardware: Hardware, state: State, asks: list[Ask], spare: int) -> list[Spot] | None:
    state = without(state, _least_useful_first(hardware, state)[spare:])
    if all(ask.units for ask in asks):
        devices = _fill_bins([max(room, 0) for room in state], [ask.units for ask in asks])
        return None if devices is None else [Spot((device,)) for device in devices]
    if sum(map(hardware.capacity, asks)) > hardware.room(state):
        return None

    def moves(level: int, now: State) -> list[tuple[Spot, State]]:
        return _tightest_cuts(hardware, now, asks[level])

    return backtrack(state, len(asks), moves, _in_any_order, Steps(PACKING_STEPS + len(asks)))


def _tightest_cuts(hardware: Hardware, state: State, ask: Ask) -> list[tuple[Spot, State]]:
    def looseness(move: tuple[Spot, State]) -> tuple[int, int]:
        spot, after = move
        room = after[spot.devices[0]]
        # Among equally full devices the highest offset is best: the large profiles start at 0.
        return room if ask.units else (-room).bit_count(), -(spot.offset or 0)

    return sorted(hardware.moves(state, ask, alike=True), key=looseness)


@lru_cache(CACHED)
def tightest(hardware: Hardware, state: State, ask: Ask) -> tuple[Spot, State] | None:
    """The spot for one ask that breaks up the least."""
    if ask.is_part:
        return next(iter(_tightest_cuts(hardware, state, ask)), None)
    spots = try_pack(hardware, state, [ask])
    return (spots[0], without(state, spots[0].devices)) if spots else lowest(hardware, state, ask)
