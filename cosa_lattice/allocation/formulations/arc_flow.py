"""The ways to fill one device, as arcs between the states of its room."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from cosa_lattice.allocation.node.device_state import DeviceNeed, Hardware
from cosa_lattice.allocation.time_limit import in_time

Arc = tuple[int, int, DeviceNeed]
"""From one room to another, by taking a share or a slice."""
GRIDS = (1000, 200, 100, 60, 24, 12, 4, 1)


def share_arcs(
    unit: int, rooms: Collection[int], needs: Sequence[DeviceNeed], most: int
) -> tuple[list[Arc], int]:
    """Arcs on the finest grid that needs at most `most`, and that grid.

    On a grid coarser than `unit` every share is rounded down, so whatever fitted still does.
    """
    for grid in (unit, *(grid for grid in GRIDS if grid < unit)):
        reached = {room * grid // unit for room in rooms if room > 0}
        arcs: list[Arc] = []
        # Largest first: a device's shares can be taken in any order, so one order is enough.
        for need in in_time(sorted(needs, key=lambda need: -need.units)):
            size, tails = need.units * grid // unit, set()
            for room in sorted(reached):
                while room >= size > 0 and room not in tails and len(arcs) <= most:
                    tails.add(room)
                    arcs.append((room, room - size, need))
                    room -= size
                    reached.add(room)
        if len(arcs) <= most:
            return arcs, grid
    return [], 1


def room_above(room: int, offset: int | None) -> int:
    """A sliced device's room without its free slots below `offset`, which later slices no longer take."""
    return -(-room >> (offset or 0) << (offset or 0))


def slice_arcs(
    hardware: Hardware, rooms: Collection[int], needs: Sequence[DeviceNeed], whole: int
) -> list[Arc]:
    """Arcs that take slices from the lowest offset up. A free device is the room `whole`."""
    arcs: dict[Arc, None] = {}
    pending = [room for room in rooms if room < 0 or room == hardware.unit]
    seen = set(pending)
    for room in in_time(pending):
        for need in needs:
            for offset, after in hardware.positions(room, need):
                above = room_above(after, offset)
                arcs[whole if room > 0 else room, above, need] = None
                if above not in seen:
                    seen.add(above)
                    pending.append(above)
    return list(arcs)
