"""Whether some asks fit inside every placement of another ask, on one node."""

from __future__ import annotations

from functools import lru_cache

from cosa_lattice.allocation.node.device_state import (
    CACHED,
    NOTHING,
    SMALL_NODE,
    DeviceNeed,
    Hardware,
    device_need_of,
)
from cosa_lattice.allocation.node.packing import pack
from cosa_lattice.allocation.node.shape_search import MOST_STEPS, components, path_cover
from cosa_lattice.allocation.node.terms import Array, Clique, Group
from cosa_lattice.stopping import SearchLimit, Steps

PLACEMENTS_ON_A_LARGE_NODE = 200
_MADE_OF: dict[type, set[type]] = {Array: {Array}, Clique: {Array, Clique}}


@lru_cache(CACHED)
def inside(hardware: Hardware, asks: tuple[DeviceNeed, ...], outer: DeviceNeed) -> bool | None:
    """None if that could not be decided within the limits."""
    if not asks or asks == (outer,):
        return True
    if outer is NOTHING or sum(ask.size for ask in asks) > max(outer.size, 1):
        return False
    kinds = {type(ask.term) for ask in asks if hardware.is_shaped(ask)}
    if kinds and kinds <= _MADE_OF.get(type(outer.term), set()):
        # A path can be cut into paths, and any part of a clique is both.
        asks = tuple(device_need_of(Group(ask.size), hardware.unit, ()) if ask.size else ask for ask in asks)
        kinds = set()
    if outer.size and not kinds and not any(ask.is_part for ask in asks):
        return True
    if kinds and outer.size and not hardware.is_shaped(outer) and hardware.topology.devices > SMALL_NODE:
        return _inside_a_large_group(hardware, asks, outer)
    return _inside_each(hardware, asks, outer, matters_where=bool(kinds))


def _inside_each(
    hardware: Hardware, asks: tuple[DeviceNeed, ...], outer: DeviceNeed, matters_where: bool
) -> bool | None:
    empty = hardware.empty
    steps = Steps(MOST_STEPS if len(empty) <= SMALL_NODE else PLACEMENTS_ON_A_LARGE_NODE)
    try:
        for _, after in hardware.moves(empty, outer, alike=not matters_where):
            steps.take()
            if pack(hardware, hardware.held(after), asks) is None:
                return False
            if outer.size and not matters_where:
                break
    except SearchLimit:
        return None
    return True


def _inside_a_large_group(hardware: Hardware, asks: tuple[DeviceNeed, ...], group: DeviceNeed) -> bool | None:
    missing = hardware.topology.devices - group.size
    if len(asks) == 1 and type(asks[0].term) is Array:
        to_break, exact = _devices_to_break_every_path(hardware, asks[0].size)
        if to_break > missing or exact:
            return to_break > missing
    return _inside_each(hardware, asks, group, matters_where=True) if not missing else None


@lru_cache(CACHED)
def _devices_to_break_every_path(hardware: Hardware, length: int) -> tuple[int, bool]:
    """A lower bound, and whether it is exact, as it is on rings, chains and fully linked islands."""
    least, exact = 0, True
    for size, degrees, paths in _islands(hardware):
        if degrees == {size - 1}:
            least += max(0, size - length + 1)
        elif degrees == {2}:
            least += -(-size // length) if size >= length else 0
        else:
            least += sum(path // length for path in paths)
            exact &= max(degrees) <= 2
    return least, exact


@lru_cache(CACHED)
def _islands(hardware: Hardware) -> list[tuple[int, set[int], list[int]]]:
    topology = hardware.topology
    return [
        (
            len(island),
            {len(topology.neighbours[d]) for d in island},
            [len(p) for p in path_cover(topology, island)],
        )
        for island in components(topology, range(topology.devices))
    ]
