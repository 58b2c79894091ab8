"""Fits several device needs on one node at once."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator, Sequence
from operator import attrgetter

from cosa_lattice.allocation.node.caching import cached_by_devices
from cosa_lattice.allocation.node.device_state import (
    SMALL_NODE,
    DeviceChoice,
    DeviceNeed,
    DeviceState,
    Hardware,
    lowest,
    without,
)
from cosa_lattice.allocation.node.shape_search import backtrack, components, path_cover, upward
from cosa_lattice.allocation.node.terms import Array, Clique
from cosa_lattice.allocation.time_limit import check_time
from cosa_lattice.stopping import IterationLimit, SearchLimit

PACKING_ITERATIONS = 4000
QUICK_ITERATIONS = 40


def pack(
    hardware: Hardware, state: DeviceState, needs: Sequence[DeviceNeed]
) -> Sequence[DeviceChoice] | None:
    """A choice of devices for each need, or None if there is none. Raises SearchLimit if it cannot tell."""
    choices = _pack(hardware, state, tuple(needs), PACKING_ITERATIONS)
    if isinstance(choices, bool):
        raise SearchLimit
    return choices


def try_pack(
    hardware: Hardware, state: DeviceState, needs: Sequence[DeviceNeed], quick: bool = False
) -> Sequence[DeviceChoice] | None:
    """A choice of devices for each need, or None if none is found. With `quick` it soon gives up."""
    choices = _pack(hardware, state, tuple(needs), QUICK_ITERATIONS if quick else PACKING_ITERATIONS)
    return None if isinstance(choices, bool) else choices


def fits(hardware: Hardware, state: DeviceState, needs: Sequence[DeviceNeed]) -> bool:
    """Whether all of `needs` fit at once. Raises SearchLimit if it cannot tell."""
    return pack(hardware, state, sorted(needs, key=attrgetter("rank"))) is not None


@cached_by_devices()
def _pack(
    hardware: Hardware, state: DeviceState, needs: tuple[DeviceNeed, ...], effort: int
) -> list[DeviceChoice] | bool | None:
    """A choice for each need; None if there is none, and False if the search gave up."""
    check_time()
    if any(need.at for need in needs):
        return _pack_around_held(hardware, state, needs, effort)
    # Only shaped needs care which free devices they get, so the three stages never need to undo each other.
    spare = state.count(hardware.unit) - sum(need.size for need in needs)
    if spare < 0:
        return None
    order = sorted(range(len(needs)), key=lambda index: hardest_first(hardware, needs[index]))
    shaped = [index for index in order if hardware.is_shaped(needs[index])]
    parts = [index for index in order if needs[index].is_part]
    choices: dict[int, DeviceChoice] = {}
    for stage, indices in ((_place_shapes, shaped), (_place_parts, parts)):
        try:
            found = (
                stage(hardware, state, [needs[index] for index in indices], spare, effort) if indices else []
            )
        except SearchLimit:
            return False
        if found is None:
            return None
        for index, choice in zip(indices, found, strict=True):
            check_time()
            choices[index], state = choice, hardware.after(state, needs[index], choice)
    free = iter(_least_useful_first(hardware, state) if len(choices) < len(needs) else ())
    for index in order:
        if index not in choices:
            choices[index] = DeviceChoice(tuple(sorted(itertools.islice(free, needs[index].size))))
    return [choices[index] for index in range(len(needs))]


def _pack_around_held(
    hardware: Hardware, state: DeviceState, needs: tuple[DeviceNeed, ...], effort: int
) -> list[DeviceChoice] | bool | None:
    for need in needs:
        if need.at:
            if not hardware.allows(state, need, need.at):
                return None
            state = hardware.after(state, need, need.at)
    others = _pack(hardware, state, tuple(need for need in needs if not need.at), effort)
    if not isinstance(others, list):
        return others
    choices = iter(others)
    return [need.at or next(choices) for need in needs]


def hardest_first(hardware: Hardware, need: DeviceNeed) -> tuple[int, ...]:
    """The key that sorts needs into the order in which they are packed."""
    profile = hardware.mig.profile(need.profile) if hardware.mig and need.profile else None
    slots, offsets = (profile.size, len(profile.offsets)) if profile else (0, 0)
    return not hardware.is_shaped(need), type(need.term) is Array, -need.size, -slots, offsets, -need.units


def _least_useful_first(hardware: Hardware, state: DeviceState) -> list[int]:
    free = hardware.free(state)
    if hardware.topology.is_full:
        return free
    return [
        device for path in sorted(path_cover(hardware.topology, frozenset(free)), key=len) for device in path
    ]


def _place_shapes(
    hardware: Hardware, state: DeviceState, needs: list[DeviceNeed], spare: int, effort: int
) -> list[DeviceChoice] | None:
    if choices := _cut_from_paths(hardware, state, needs, effort):
        return choices
    if all(type(need.term) in (Array, Clique) for need in needs):
        islands = [len(island) for island in components(hardware.topology, hardware.free(state))]
        if _fill_bins(islands, [need.size for need in needs], effort) is None:
            return None

    def moves(level: int, now: DeviceState) -> Iterator[tuple[DeviceChoice, DeviceState]]:
        return hardware.moves(now, needs[level])

    if (
        len(state) > SMALL_NODE
        and effort == QUICK_ITERATIONS
        and all(type(need.term) is Array for need in needs)
    ):
        raise SearchLimit
    iterations = IterationLimit(8 * effort if len(state) <= SMALL_NODE else effort // 8 + len(needs))
    return backtrack(state, len(needs), moves, lambda level, now: now, iterations)


def _cut_from_paths(
    hardware: Hardware, state: DeviceState, needs: list[DeviceNeed], effort: int
) -> list[DeviceChoice] | None:
    """The quick way: cover the free devices with long paths, and cut each need from one."""
    paths = list(path_cover(hardware.topology, frozenset(hardware.free(state))))
    try:
        bins = _fill_bins([len(path) for path in paths], [need.size for need in needs], effort)
    except SearchLimit:
        return None
    choices = []
    for need, index in zip(needs, bins or (), strict=False):
        devices, paths[index] = upward(paths[index][: need.size]), paths[index][need.size :]
        if type(need.term) not in (Array, Clique) or not (
            need.term and need.term.allows(hardware.topology, devices)
        ):
            return None
        choices.append(DeviceChoice(devices))
    return choices


def _fill_bins(rooms: Sequence[int], sizes: Sequence[int], effort: int) -> list[int] | None:
    smallest, slack = min(sizes), sum(rooms) - sum(sizes)
    if slack < 0:
        return None
    if chosen := _best_fit(rooms, sizes):
        return chosen

    def moves(level: int, now: DeviceState) -> Iterator[tuple[int, DeviceState]]:
        if sum(room for room in now if room < smallest) <= slack:
            for room in sorted(room for room in set(now) if room >= sizes[level]):
                index = now.index(room)
                yield index, (*now[:index], room - sizes[level], *now[index + 1 :])

    return backtrack(tuple(rooms), len(sizes), moves, _in_any_order, IterationLimit(effort + len(sizes)))


def _best_fit(rooms: Sequence[int], sizes: Sequence[int]) -> list[int] | None:
    """The first descent of the search, without its cost."""
    bins, chosen = sorted((room, index) for index, room in enumerate(rooms) if room), []
    for size in sizes:
        if (place := bisect.bisect_left(bins, (size, 0))) == len(bins):
            return None
        room, index = bins.pop(place)
        bisect.insort(bins, (room - size, index))
        chosen.append(index)
    return chosen


def _in_any_order(level: int, state: DeviceState) -> DeviceState:
    return tuple(sorted(state))


def _place_parts(
    hardware: Hardware, state: DeviceState, needs: list[DeviceNeed], spare: int, effort: int
) -> list[DeviceChoice] | None:
    state = without(state, _least_useful_first(hardware, state)[spare:])
    if all(need.units for need in needs):
        devices = _fill_bins([max(room, 0) for room in state], [need.units for need in needs], effort)
        return None if devices is None else [DeviceChoice((device,)) for device in devices]
    if sum(map(hardware.ticks, needs)) > hardware.room(state) * hardware.unit * hardware.slots:
        return None

    def moves(level: int, now: DeviceState) -> list[tuple[DeviceChoice, DeviceState]]:
        return _tightest_cuts(hardware, now, needs[level])

    return backtrack(state, len(needs), moves, _in_any_order, IterationLimit(effort + len(needs)))


def _tightest_cuts(
    hardware: Hardware, state: DeviceState, need: DeviceNeed
) -> list[tuple[DeviceChoice, DeviceState]]:
    def looseness(move: tuple[DeviceChoice, DeviceState]) -> tuple[int, int]:
        choice, after = move
        room = after[choice.devices[0]]
        # Among equally full devices the highest offset is best: the large profiles start at 0.
        return room if need.units else hardware.free_slots(room).bit_count(), -(choice.offset or 0)

    return sorted(hardware.moves(state, need, alike=True), key=looseness)


@cached_by_devices()
def tightest(
    hardware: Hardware, state: DeviceState, need: DeviceNeed
) -> tuple[DeviceChoice, DeviceState] | None:
    """The choice for one need that breaks up the least, with the state after it."""
    if need.is_part and not need.at:
        return next(iter(_tightest_cuts(hardware, state, need)), None)
    choices = try_pack(hardware, state, [need])
    return (choices[0], hardware.after(state, need, choices[0])) if choices else lowest(hardware, state, need)
