"""Every state in which some needs can leave a node's devices."""

from __future__ import annotations

import itertools
from functools import lru_cache

from cosa_lattice.allocation.node.caching import CACHED, cached_by_devices
from cosa_lattice.allocation.node.device_state import SMALL_NODE, DeviceNeed, DeviceState, Hardware
from cosa_lattice.stopping import SearchLimit

ReachableStates = tuple[DeviceState, ...]


def canonical(hardware: Hardware, state: DeviceState, alike: bool) -> DeviceState:
    """One state for all that serve the same. Only a wholly free device has a place that can matter."""
    if alike:
        return tuple(sorted(state))
    if hardware.unit == 1 and min(state, default=0) >= 0:
        return state
    used = iter(sorted(room for room in state if room != hardware.unit))
    return tuple(room if room == hardware.unit else next(used) for room in state)


@lru_cache(CACHED // 8)
def advance(
    hardware: Hardware, reachable: ReachableStates, need: DeviceNeed, alike: bool
) -> tuple[ReachableStates, int]:
    """The states that one more need can leave, lowest devices used first, and a measure of the work.

    With `alike`, nothing that follows cares which devices are free.
    """
    if hardware.topology.devices > SMALL_NODE and not alike:
        raise SearchLimit
    successors = [_successors(hardware, state, need, alike) for state in reachable]
    return tuple(sorted(set().union(*successors))), (len(reachable) + sum(map(len, successors))) * (
        4 if need.is_part else 1
    )


@cached_by_devices()
def _successors(
    hardware: Hardware, state: DeviceState, need: DeviceNeed, alike: bool
) -> frozenset[DeviceState]:
    moves = hardware.moves(state, need, alike)
    if alike and need.size:
        return frozenset(canonical(hardware, after, alike) for _, after in itertools.islice(moves, 1))
    return frozenset(canonical(hardware, after, alike) for _, after in moves)
