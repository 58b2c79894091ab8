"""Lists every configuration of every node, where there are few enough."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from cosa_lattice.allocation.batch.indexed import Amounts, NodeState, Piece, covers, minus
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.solution import Configuration, Layout, lay_out
from cosa_lattice.allocation.node.device_state import DeviceChoice, DeviceState
from cosa_lattice.allocation.node.packing import fits
from cosa_lattice.allocation.node.reachable_states import ReachableStates, advance, canonical
from cosa_lattice.allocation.node.shape_search import backtrack
from cosa_lattice.stopping import Deadline, SearchLimit, Steps

MOST_CONFIGURATIONS = 4000
MOST_OF_ONE_SITE = 3000
MOST_OF_ALL_SITES = 60_000
MOST_PIECES_ON_A_NODE = 200
STEPS_FOR_LEFTOVERS = 600_000

Limits = Sequence[tuple[Piece, int]]
Listed = dict[Configuration, Amounts]
"""A site's configurations, each after those that it extends, with the resources that it leaves."""


@dataclass(frozen=True)
class NodeGroup:
    """Sites with the same configurations. `left` is the greatest height of the state that each leaves."""

    states: list[int]
    left: dict[Configuration, int]


@dataclass(frozen=True)
class ConfigurationSet:
    """The configurations that a model chooses from."""

    candidates: Candidates
    groups: list[NodeGroup]
    targets: dict[tuple[int, Configuration], DeviceState] | None = None
    """Where leftovers are weighed: the highest state that a configuration can leave on a site."""

    def layout(self, index: int, pieces: Configuration) -> Layout:
        state = self.candidates.free.states[index]
        if self.targets is None:
            return lay_out(state, pieces)
        hardware, target = state.node_type.hardware, self.targets[index, pieces]
        alike = hardware in self.candidates.batch.symmetric

        def moves(level: int, devices: DeviceState) -> Iterator[tuple[DeviceChoice, DeviceState]]:
            for choice, after in hardware.moves(devices, pieces[level].need, alike):
                if level + 1 < len(pieces) or canonical(hardware, after, alike) == target:
                    yield choice, after

        choices = backtrack(
            state.devices, len(pieces), moves, lambda _, s: canonical(hardware, s, alike), Steps(10**9)
        )
        return list(zip(pieces, choices or (), strict=True))


def list_configurations(candidates: Candidates, leftovers: bool, deadline: Deadline) -> ConfigurationSet:
    """Every undominated configuration, with leftovers if asked for and few. May raise SearchLimit."""
    # Counting what adds up is far cheaper than packing it, and tells when not to start.
    steps = Steps(MOST_OF_ALL_SITES)
    listable = [
        _that_add_up(candidates, index, steps, deadline) for index in range(len(candidates.free.states))
    ]
    if leftovers:
        with suppress(SearchLimit):
            return _with_leftovers(candidates, listable, deadline)
    listed = [
        _that_pack(state, found, deadline)
        for state, found in zip(candidates.free.states, listable, strict=True)
    ]
    return ConfigurationSet(candidates, _groups(candidates, [dict.fromkeys(found, 0) for found in listed]))


def _that_add_up(candidates: Candidates, index: int, steps: Steps, deadline: Deadline) -> Listed:
    state = candidates.free.states[index]
    found: Listed = {}
    hardware = state.node_type.hardware
    numbers = candidates.copies[index].nonzero()[0]
    limits = [(candidates.pieces[number], int(candidates.copies[index, number])) for number in numbers]
    sizes = {piece: hardware.ticks(piece.need) for piece, _ in limits}

    def extend(pieces: Configuration, room: int, free: int, resources: Amounts, limits: Limits) -> None:
        steps.take()
        if len(found) > MOST_OF_ONE_SITE or len(pieces) > MOST_PIECES_ON_A_NODE or deadline.passed:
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


def _that_pack(state: NodeState, listable: Listed, deadline: Deadline) -> Listed:
    found: Listed = {}
    for pieces, resources in listable.items():
        if deadline.passed:
            raise SearchLimit
        if not pieces or (
            pieces[:-1] in found and fits(state.node_type.hardware, state.devices, [p.need for p in pieces])
        ):
            found[pieces] = resources
    return found


def _with_leftovers(candidates: Candidates, listable: list[Listed], deadline: Deadline) -> ConfigurationSet:
    """Following every placement also tells what packs: a candidate that does not has no outcome."""
    steps, targets = Steps(STEPS_FOR_LEFTOVERS), {}
    heights: list[dict[Configuration, int]] = []
    advanced: set[object] = set()
    for index, (state, found) in enumerate(zip(candidates.free.states, listable, strict=True)):
        hardware = state.node_type.hardware
        alike = hardware in candidates.batch.symmetric
        reachable: dict[Configuration, ReachableStates] = {(): (canonical(hardware, state.devices, alike),)}
        heights.append({})
        for pieces, resources in found.items():
            if deadline.passed:
                raise SearchLimit
            if pieces:
                step = hardware, reachable[pieces[:-1]], pieces[-1].need, alike
                reachable[pieces], work = advance(*step)
                steps.take(1 if step in advanced else work)
                advanced.add(step)
            if reachable[pieces]:
                best = candidates.order.state_height(state.node_type, reachable[pieces], resources, steps)
                heights[index][pieces], targets[index, pieces] = best
    return ConfigurationSet(candidates, _groups(candidates, heights), targets)


def _groups(candidates: Candidates, heights: list[dict[Configuration, int]]) -> list[NodeGroup]:
    groups: dict[object, NodeGroup] = {}
    kept = Steps(MOST_CONFIGURATIONS)
    for index, (state, left) in enumerate(zip(candidates.free.states, heights, strict=True)):
        if (key := (tuple(left.items()), *state.node_type.labels.items())) not in groups:
            groups[key] = NodeGroup([], _undominated(left))
            kept.take(len(groups[key].left))
        groups[key].states.append(index)
    return list(groups.values())


def _undominated(left: dict[Configuration, int]) -> dict[Configuration, int]:
    """A configuration is dominated if one more piece leaves a state that is as high."""
    dominated = {
        smaller
        for pieces, height in left.items()
        for place in range(len(pieces))
        if left[smaller := pieces[:place] + pieces[place + 1 :]] <= height
    }
    return {pieces: height for pieces, height in left.items() if pieces not in dominated}
