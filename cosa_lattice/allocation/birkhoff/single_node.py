"""Whether some device needs fit inside every placement of another, on one node."""

from __future__ import annotations

from functools import lru_cache

from cosa_lattice.allocation.node.caching import CACHED
from cosa_lattice.allocation.node.device_state import (
    NOTHING,
    SMALL_NODE,
    DeviceNeed,
    Hardware,
    device_need_of,
)
from cosa_lattice.allocation.node.packing import pack
from cosa_lattice.allocation.node.shape_search import MOST_ITERATIONS, components, path_cover
from cosa_lattice.allocation.node.terms import Array, Clique, Group
from cosa_lattice.stopping import IterationLimit, SearchLimit

PLACEMENTS_ON_A_LARGE_NODE = 200
_MADE_OF: dict[type, set[type]] = {Array: {Array}, Clique: {Array, Clique}}


@lru_cache(CACHED)
def inside(hardware: Hardware, needs: tuple[DeviceNeed, ...], outer: DeviceNeed) -> bool | None:
    """Whether `needs` fit inside every placement of `outer`; None if the search ran out of iterations."""
    if not needs or needs == (outer,):
        return True
    if outer is NOTHING or sum(need.size for need in needs) > max(outer.size, 1):
        return False
    shapes = {type(need.term) for need in needs if hardware.is_shaped(need)}
    if shapes and shapes <= _MADE_OF.get(type(outer.term), set()):
        # A path can be cut into paths, and any part of a clique is both.
        needs = tuple(
            device_need_of(Group(need.size), hardware.unit, ()) if need.size else need for need in needs
        )
        shapes = set()
    if outer.size and not shapes and not any(need.is_part for need in needs):
        return True
    if shapes and outer.size and not hardware.is_shaped(outer) and hardware.topology.devices > SMALL_NODE:
        return _inside_a_large_group(hardware, needs, outer)
    return _inside_each(hardware, needs, outer, matters_where=bool(shapes))


def _inside_each(
    hardware: Hardware, needs: tuple[DeviceNeed, ...], outer: DeviceNeed, matters_where: bool
) -> bool | None:
    empty = hardware.empty
    iterations = IterationLimit(MOST_ITERATIONS if len(empty) <= SMALL_NODE else PLACEMENTS_ON_A_LARGE_NODE)
    try:
        for _, after in hardware.moves(empty, outer, alike=not matters_where):
            iterations.take()
            if pack(hardware, hardware.held(after), needs) is None:
                return False
            if outer.size and not matters_where:
                break
    except SearchLimit:
        return None
    return True


def _inside_a_large_group(
    hardware: Hardware, needs: tuple[DeviceNeed, ...], group: DeviceNeed
) -> bool | None:
    missing = hardware.topology.devices - group.size
    if len(needs) == 1 and type(needs[0].term) is Array:
        to_break, exact = _devices_to_break_every_path(hardware, needs[0].size)
        if to_break > missing or exact:
            return to_break > missing
    return _inside_each(hardware, needs, group, matters_where=True) if not missing else None


@lru_cache(CACHED)
def _devices_to_break_every_path(hardware: Hardware, length: int) -> tuple[int, bool]:
    """A lower bound on the devices to take so that no path of `length` is left, and whether it is exact."""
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
