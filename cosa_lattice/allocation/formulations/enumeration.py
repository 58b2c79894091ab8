"""Lists every configuration of every node, where there are few enough."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from cosa_lattice.allocation.batch.pieces import Amounts, NodeState, Piece, covers, minus
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.configuration_set import Column, ConfigurationSet, NodeGroup
from cosa_lattice.allocation.formulations.solution import Configuration
from cosa_lattice.allocation.node.device_state import DeviceState
from cosa_lattice.allocation.node.packing import fits
from cosa_lattice.allocation.node.reachable_states import ReachableStates, advance, canonical
from cosa_lattice.stopping import Deadline, IterationLimit, SearchLimit

MOST_OF_ONE_STATE = 3000
MOST_OF_ALL_STATES = 60_000
MOST_PIECES_ON_A_NODE = 200
ITERATIONS_FOR_HEIGHTS = 600_000

Limits = Sequence[tuple[Piece, int]]
Listed = dict[Configuration, Amounts]
"""A node state's configurations, each after those that it extends, with the resources that it leaves."""
Heights = dict[Configuration, int]


def list_configurations(
    candidates: Candidates, most: int, deadline: Deadline, *, heights: bool = False, dominated: bool = False
) -> ConfigurationSet:
    """Every undominated configuration. Raises SearchLimit past `most` of them, or past the deadline.

    With `heights`, each has the height of the state that it leaves, unless those are too costly to find.
    With `dominated`, the dominated configurations follow the others.
    """
    # Counting what adds up is far cheaper than packing it, and tells when not to start.
    iterations, states = IterationLimit(MOST_OF_ALL_STATES), candidates.free.states
    listed = [_that_add_up(candidates, index, iterations, deadline) for index in range(len(states))]
    if heights:
        with suppress(SearchLimit):
            found, highest = _heights_left(candidates, listed, deadline)
            return ConfigurationSet(candidates, _groups(candidates, found, most, dominated), highest)
    found = [_that_pack(state, each, deadline) for state, each in zip(states, listed, strict=True)]
    return ConfigurationSet(candidates, _groups(candidates, found, most, dominated))


def _that_add_up(
    candidates: Candidates, index: int, iterations: IterationLimit, deadline: Deadline
) -> Listed:
    state = candidates.free.states[index]
    found: Listed = {}
    hardware = state.node_type.hardware
    numbers = candidates.copies[index].nonzero()[0]
    limits = [(candidates.pieces[number], int(candidates.copies[index, number])) for number in numbers]
    sizes = {piece: hardware.ticks(piece.need) for piece, _ in limits}

    def extend(pieces: Configuration, room: int, free: int, resources: Amounts, limits: Limits) -> None:
        iterations.take()
        if len(found) > MOST_OF_ONE_STATE or len(pieces) > MOST_PIECES_ON_A_NODE or deadline.passed:
            raise SearchLimit
        found[pieces] = resources
        limits = [
            (p, n)
            for p, n in limits
            if n and sizes[p] <= room and p.need.size <= free and covers(resources, p.resources)
        ]
        for place, (piece, most) in enumerate(limits):
            left = room - sizes[piece], free - piece.need.size, minus(resources, piece.resources)
            extend((*pieces, piece), *left, [(piece, most - 1), *limits[place + 1 :]])

    room = int(hardware.room(state.devices) * hardware.unit * hardware.slots)
    extend((), room, state.devices.count(hardware.unit), state.resources, limits)
    return found


def _that_pack(state: NodeState, listed: Listed, deadline: Deadline) -> Heights:
    found: Heights = {}
    hardware = state.node_type.hardware
    for pieces in listed:
        if deadline.passed:
            raise SearchLimit
        if not pieces or (pieces[:-1] in found and fits(hardware, state.devices, [p.need for p in pieces])):
            found[pieces] = 0
    return found


def _heights_left(
    candidates: Candidates, listed: list[Listed], deadline: Deadline
) -> tuple[list[Heights], dict[Column, DeviceState]]:
    """Follows every placement of each configuration. One that does not pack reaches no state."""
    iterations, highest = IterationLimit(ITERATIONS_FOR_HEIGHTS), {}
    heights: list[Heights] = []
    advanced: set[object] = set()
    for index, (state, found) in enumerate(zip(candidates.free.states, listed, strict=True)):
        hardware = state.node_type.hardware
        alike = hardware in candidates.batch.symmetric
        reachable: dict[Configuration, ReachableStates] = {(): (canonical(hardware, state.devices, alike),)}
        heights.append({})
        for pieces, resources in found.items():
            if deadline.passed:
                raise SearchLimit
            if pieces:
                move = hardware, reachable[pieces[:-1]], pieces[-1].need, alike
                reachable[pieces], work = advance(*move)
                iterations.take(1 if move in advanced else work)
                advanced.add(move)
            if reachable[pieces]:
                best = candidates.order.state_height(
                    state.node_type, reachable[pieces], resources, iterations
                )
                heights[index][pieces], highest[index, pieces] = best
    return heights, highest


def _groups(candidates: Candidates, heights: list[Heights], most: int, dominated: bool) -> list[NodeGroup]:
    groups: dict[object, tuple[list[int], Heights]] = {}
    count = IterationLimit(most)
    for index, (state, own) in enumerate(zip(candidates.free.states, heights, strict=True)):
        if (key := (tuple(own.items()), *state.node_type.labels.items())) not in groups:
            kept = _undominated(own)
            count.take(len(kept))
            groups[key] = [], kept | own if dominated else kept
        groups[key][0].append(index)
    return [NodeGroup.of(candidates.free, states, kept) for states, kept in groups.values()]


def _undominated(heights: Heights) -> Heights:
    """Leaves out each configuration that, with one more piece, leaves a state that is as high."""
    dominated = {
        smaller
        for pieces, height in heights.items()
        for place in range(len(pieces))
        if heights[smaller := pieces[:place] + pieces[place + 1 :]] <= height
    }
    return {pieces: height for pieces, height in heights.items() if pieces not in dominated}
