"""Whether a request fits inside every placement of one that has several pieces."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from cosa_lattice.allocation.batch.free_capacity import FreeCapacity, assign
from cosa_lattice.allocation.batch.indexed import Demand, NodeState, Piece, covers
from cosa_lattice.allocation.node.device_state import (
    CACHED,
    NOTHING,
    DeviceNeed,
    DeviceState,
    Hardware,
    device_need_of,
)
from cosa_lattice.allocation.node.packing import hardest_first, pack
from cosa_lattice.allocation.node.reachable_states import ReachableStates, advance
from cosa_lattice.allocation.node.terms import Group
from cosa_lattice.stopping import SearchLimit, Steps

MOST_PIECES = 64
MOST_SUBSETS = 256
STEPS_FOR_ONE_NODE = 40_000

Load = tuple[int, tuple[Piece, ...]]
"""A site of the empty cluster, and the pieces on one node of it."""


def fits_every_placement(
    inner: Sequence[Demand], outer: Demand, empty: FreeCapacity, steps: Steps
) -> list[Demand]:
    """Those of `inner` that no placement of `outer` refutes. Raises SearchLimit if it cannot tell."""
    if inner and len(outer.pieces) > MOST_PIECES:
        raise SearchLimit
    for spread in _spreads(outer, empty, steps) if inner else ():
        inner = [demand for demand in inner if _fits_spread(demand, spread, empty, steps)]
        if not inner:
            break
    return list(inner)


def device_needs_of(pieces: Counter[Piece]) -> tuple[DeviceNeed, ...]:
    return tuple(piece.ask for piece in pieces.elements() if piece.ask is not NOTHING)


def _spreads(demand: Demand, empty: FreeCapacity, steps: Steps) -> Iterator[list[Load]]:
    """Each way to share the pieces of `demand` among nodes, the widest first."""
    pieces = sorted(demand.pieces, key=lambda piece: piece.index)
    seen: set[object] = set()

    def extend(level: int, used: list[Load], sites: Sequence[int]) -> Iterator[list[Load]]:
        if (key := frozenset(Counter(used).items())) in seen and used:
            return
        seen.add(key)
        if level == len(pieces):
            yield used
            return
        taken = Counter(site for site, _ in used)
        fresh: list[tuple[int, Load]] = [(len(used), (s, ())) for s in sites if taken[s] < empty.counts[s]]
        for place, (site, load) in [*fresh, *sorted(enumerate(used), key=lambda item: len(item[1][1]))]:
            steps.take()
            if _holds(empty.sites[site], more := (*load, pieces[level])):
                yield from extend(level + 1, [*used[:place], (site, more), *used[place + 1 :]], sites)

    for value in empty.most(demand):
        yield from extend(0, [], empty.domains(demand.within)[value].tolist())


def _resources(pieces: Sequence[Piece]) -> tuple[int, ...]:
    return tuple(map(sum, zip(*(piece.resources for piece in pieces), strict=True)))


def _holds(site: NodeState, pieces: tuple[Piece, ...]) -> bool:
    if not pieces[-1].accepts(site.kind) or not covers(site.resources, _resources(pieces)):
        return False
    return pack(site.kind.hardware, site.state, [piece.ask for piece in pieces]) is not None


def _fits_spread(demand: Demand, spread: list[Load], empty: FreeCapacity, steps: Steps) -> bool:
    wanted = tuple(Counter(device_needs_of(demand.counts)).items())
    choices = []
    for site, load in spread:
        kind = empty.sites[site].kind
        states = _worst_held(kind.hardware, device_needs_of(Counter(load)), wanted)
        if states is None:
            raise SearchLimit
        choices.append([NodeState(kind, state, _resources(load)) for state in states])
    within = demand.within
    domains = dict.fromkeys(sites[0].kind.labels.get(within) if within else None for sites in choices)
    return all(
        any(
            assign(
                demand.pieces,
                [(0, s) for s in held if not within or s.kind.labels.get(within) == value],
                steps,
            )
            for value in domains
        )
        for held in itertools.product(*choices)
    )


@lru_cache(CACHED)
def _worst_held(
    hardware: Hardware, load: tuple[DeviceNeed, ...], wanted: tuple[tuple[DeviceNeed, int], ...]
) -> list[DeviceState] | None:
    """What placements of `load` hold on one node, keeping only those that serve the least of `wanted`."""
    devices = sum(ask.size or 1 for ask in load)
    ranges = [range(min(count, devices // ask.size if ask.size else count) + 1) for ask, count in wanted]
    if math.prod(map(len, ranges)) > MOST_SUBSETS:
        return None
    subsets = [
        [ask for (ask, _), count in zip(wanted, counts, strict=True) for _ in range(count)]
        for counts in itertools.product(*ranges)
    ]
    held = _held(hardware, load, alike=not any(hardware.is_shaped(ask) for ask, _ in wanted))
    if held is None:
        return None
    serving: dict[frozenset[int], DeviceState] = {}
    try:
        for state in held:
            served = (index for index, asks in enumerate(subsets) if pack(hardware, state, asks) is not None)
            serving.setdefault(frozenset(served), state)
    except SearchLimit:
        return None
    return [state for served, state in serving.items() if not any(other < served for other in serving)]


@lru_cache(CACHED)
def _held(hardware: Hardware, load: tuple[DeviceNeed, ...], alike: bool) -> ReachableStates | None:
    """`load` is known to fit, so with `alike` its shapes are as good as groups."""
    outcomes: ReachableStates = (hardware.empty,)
    steps = Steps(STEPS_FOR_ONE_NODE)
    try:
        for ask in sorted(load, key=lambda ask: hardest_first(hardware, ask)):
            plain = device_need_of(Group(ask.size), hardware.unit, ()) if alike and ask.size else ask
            outcomes, work = advance(hardware, outcomes, plain, alike)
            steps.take(work)
    except SearchLimit:
        return None
    return tuple(map(hardware.held, outcomes))
