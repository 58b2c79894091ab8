"""Whether a request fits inside every placement of one that has several pieces."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from cosa_lattice.allocation.batch.free_capacity import FreeCapacity, assign
from cosa_lattice.allocation.batch.pieces import Demand, NodeState, Piece, covers
from cosa_lattice.allocation.node.caching import CACHED
from cosa_lattice.allocation.node.device_state import (
    NOTHING,
    SMALL_NODE,
    DeviceNeed,
    DeviceState,
    Hardware,
    device_need_of,
)
from cosa_lattice.allocation.node.packing import hardest_first, pack
from cosa_lattice.allocation.node.reachable_states import ReachableStates, advance
from cosa_lattice.allocation.node.terms import Group
from cosa_lattice.allocation.time_limit import check_time, in_time
from cosa_lattice.stopping import IterationLimit, SearchLimit

MOST_PIECES = 64
MOST_PIECES_INSIDE = 1024
"""The most pieces of a request that are fitted, one by one, inside another."""
MOST_SUBSETS = 256
ITERATIONS_FOR_ONE_NODE = 40_000

Load = tuple[int, tuple[Piece, ...]]
"""A node state of the empty cluster, and the pieces on one node of it."""


def fits_every_placement(
    inner: Sequence[Demand], outer: Demand, empty: FreeCapacity, iterations: IterationLimit
) -> list[Demand]:
    """Those of `inner` that no placement of `outer` refutes. Raises SearchLimit if it cannot tell."""
    if inner and outer.piece_count > MOST_PIECES:
        raise SearchLimit
    for spread in _spreads(outer, empty, iterations) if inner else ():
        inner = [demand for demand in inner if _fits_spread(demand, spread, empty, iterations)]
        if not inner:
            break
    return list(inner)


def device_needs_of(pieces: Counter[Piece]) -> tuple[DeviceNeed, ...]:
    """What each of the pieces asks of devices, leaving out those that ask for none."""
    return tuple(piece.need for piece in pieces.elements() if piece.need is not NOTHING)


def _spreads(demand: Demand, empty: FreeCapacity, iterations: IterationLimit) -> Iterator[list[Load]]:
    """Each way to share the pieces of `demand` among nodes, the widest first."""
    pieces = sorted(demand.pieces, key=lambda piece: piece.index)
    seen: set[object] = set()

    def extend(level: int, used: list[Load], states: Sequence[int]) -> Iterator[list[Load]]:
        if (key := frozenset(Counter(used).items())) in seen and used:
            return
        seen.add(key)
        if level == len(pieces):
            yield used
            return
        taken = Counter(state for state, _ in used)
        fresh: list[tuple[int, Load]] = [(len(used), (s, ())) for s in states if taken[s] < empty.counts[s]]
        for place, (state, load) in [*fresh, *sorted(enumerate(used), key=lambda item: len(item[1][1]))]:
            iterations.take()
            check_time()
            if _holds(empty.states[state], more := (*load, pieces[level])):
                yield from extend(level + 1, [*used[:place], (state, more), *used[place + 1 :]], states)

    for value in empty.most(demand):
        yield from extend(0, [], empty.domains(demand.within)[value].tolist())


def _resources(pieces: Sequence[Piece]) -> tuple[int, ...]:
    return tuple(map(sum, zip(*(piece.resources for piece in pieces), strict=True)))


def _holds(state: NodeState, pieces: tuple[Piece, ...]) -> bool:
    if not pieces[-1].accepts(state.node_type) or not covers(state.resources, _resources(pieces)):
        return False
    return pack(state.node_type.hardware, state.devices, [piece.need for piece in pieces]) is not None


def _fits_spread(demand: Demand, spread: list[Load], empty: FreeCapacity, iterations: IterationLimit) -> bool:
    if demand.piece_count > MOST_PIECES_INSIDE:
        raise SearchLimit
    wanted = tuple(Counter(device_needs_of(demand.counts)).items())
    choices = []
    for state, load in spread:
        node_type = empty.states[state].node_type
        device_states = _worst_held(node_type.hardware, device_needs_of(Counter(load)), wanted)
        if device_states is None:
            raise SearchLimit
        choices.append([NodeState(node_type, devices, _resources(load)) for devices in device_states])
    within = demand.within
    domains = dict.fromkeys(states[0].node_type.labels.get(within) if within else None for states in choices)
    return all(
        any(
            assign(
                demand.pieces,
                [(0, s) for s in held if not within or s.node_type.labels.get(within) == value],
                iterations,
            )
            for value in domains
        )
        for held in in_time(itertools.product(*choices))
    )


@lru_cache(CACHED)
def _worst_held(
    hardware: Hardware, load: tuple[DeviceNeed, ...], wanted: tuple[tuple[DeviceNeed, int], ...]
) -> list[DeviceState] | None:
    """What placements of `load` hold on one node, keeping only those that serve the least of `wanted`."""
    touched = sum(need.size or 1 for need in load)
    ranges = [range(min(count, touched // need.size if need.size else count) + 1) for need, count in wanted]
    if math.prod(map(len, ranges)) > MOST_SUBSETS:
        return None
    subsets = [
        [need for (need, _), count in zip(wanted, counts, strict=True) for _ in range(count)]
        for counts in itertools.product(*ranges)
    ]
    held = _held(hardware, load, alike=not any(hardware.is_shaped(need) for need, _ in wanted))
    if held is None:
        return None
    serving: dict[frozenset[int], DeviceState] = {}
    try:
        for devices in held:
            served = (
                index for index, needs in enumerate(subsets) if pack(hardware, devices, needs) is not None
            )
            serving.setdefault(frozenset(served), devices)
    except SearchLimit:
        return None
    return [devices for served, devices in serving.items() if not any(other < served for other in serving)]


@lru_cache(CACHED)
def _held(hardware: Hardware, load: tuple[DeviceNeed, ...], alike: bool) -> ReachableStates | None:
    """The states in which just a placement of `load` is free. With `alike` its shapes count as groups."""
    reachable: ReachableStates = (hardware.empty,)
    iterations = IterationLimit(ITERATIONS_FOR_ONE_NODE)
    try:
        for need in sorted(load, key=lambda need: hardest_first(hardware, need)):
            plain = device_need_of(Group(need.size), hardware.unit, ()) if alike and need.size else need
            if alike or not any(each.is_part for each in load):
                reachable, work = advance(hardware, reachable, plain, alike)
            else:
                reachable, work = _advance_in_place(hardware, reachable, need)
            iterations.take(work)
    except SearchLimit:
        return None
    return tuple(map(hardware.held, reachable))


def _advance_in_place(
    hardware: Hardware, reachable: ReachableStates, need: DeviceNeed
) -> tuple[ReachableStates, int]:
    """As `advance`, but it keeps apart states that differ in which device is only partly taken."""
    if hardware.topology.devices > SMALL_NODE:
        raise SearchLimit
    after = [state for devices in reachable for _, state in hardware.moves(devices, need)]
    return tuple(sorted(set(after))), 4 * (len(reachable) + len(after))
