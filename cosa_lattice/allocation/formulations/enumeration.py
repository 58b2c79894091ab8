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

    sites: list[int]
    left: dict[Configuration, int]


@dataclass(frozen=True)
class ConfigurationSet:
    """The configurations that a model chooses from."""

    scope: Candidates
    families: list[NodeGroup]
    targets: dict[tuple[int, Configuration], DeviceState] | None = None
    """Where leftovers are weighed: the highest state that a configuration can leave on a site."""

    def layout(self, index: int, pieces: Configuration) -> Layout:
        site = self.scope.survey.sites[index]
        if self.targets is None:
            return lay_out(site, pieces)
        hardware, target = site.kind.hardware, self.targets[index, pieces]
        alike = hardware in self.scope.batch.symmetric

        def moves(level: int, state: DeviceState) -> Iterator[tuple[DeviceChoice, DeviceState]]:
            for spot, after in hardware.moves(state, pieces[level].ask, alike):
                if level + 1 < len(pieces) or canonical(hardware, after, alike) == target:
                    yield spot, after

        spots = backtrack(
            site.state, len(pieces), moves, lambda _, s: canonical(hardware, s, alike), Steps(10**9)
        )
        return list(zip(pieces, spots or (), strict=True))


def list_configurations(scope: Candidates, leftovers: bool, deadline: Deadline) -> ConfigurationSet:
    """Every undominated configuration, with leftovers if asked for and few. May raise SearchLimit."""
    # Counting what adds up is far cheaper than packing it, and tells when not to start.
    steps = Steps(MOST_OF_ALL_SITES)
    candidates = [_that_add_up(scope, index, steps, deadline) for index in range(len(scope.survey.sites))]
    if leftovers:
        with suppress(SearchLimit):
            return _with_leftovers(scope, candidates, deadline)
    listed = [
        _that_pack(site, found, deadline) for site, found in zip(scope.survey.sites, candidates, strict=True)
    ]
    return ConfigurationSet(scope, _families(scope, [dict.fromkeys(found, 0) for found in listed]))


def _that_add_up(scope: Candidates, index: int, steps: Steps, deadline: Deadline) -> Listed:
    site = scope.survey.sites[index]
    found: Listed = {}
    hardware = site.kind.hardware
    numbers = scope.copies[index].nonzero()[0]
    limits = [(scope.pieces[number], int(scope.copies[index, number])) for number in numbers]
    sizes = {piece: hardware.ticks(piece.ask) for piece, _ in limits}

    def extend(pieces: Configuration, room: int, free: int, resources: Amounts, limits: Limits) -> None:
        steps.take()
        if len(found) > MOST_OF_ONE_SITE or len(pieces) > MOST_PIECES_ON_A_NODE or deadline.passed:
            raise SearchLimit
        found[pieces] = resources
        limits = [
            (p, n)
            for p, n in limits
            if n and sizes[p] <= room and p.ask.size <= free and covers(resources, p.resources)
        ]
        for place, (piece, most) in enumerate(limits):
            left = room - sizes[piece], free - piece.ask.size, minus(resources, piece.resources)
            extend((*pieces, piece), *left, [(piece, most - 1), *limits[place + 1 :]])

    room = int(hardware.room(site.state) * hardware.unit * hardware.slots)
    extend((), room, site.state.count(hardware.unit), site.resources, limits)
    return found


def _that_pack(site: NodeState, candidates: Listed, deadline: Deadline) -> Listed:
    found: Listed = {}
    for pieces, resources in candidates.items():
        if deadline.passed:
            raise SearchLimit
        if not pieces or (
            pieces[:-1] in found and fits(site.kind.hardware, site.state, [p.ask for p in pieces])
        ):
            found[pieces] = resources
    return found


def _with_leftovers(scope: Candidates, candidates: list[Listed], deadline: Deadline) -> ConfigurationSet:
    """Following every placement also tells what packs: a candidate that does not has no outcome."""
    steps, targets = Steps(STEPS_FOR_LEFTOVERS), {}
    heights: list[dict[Configuration, int]] = []
    advanced: set[object] = set()
    for index, (site, found) in enumerate(zip(scope.survey.sites, candidates, strict=True)):
        hardware = site.kind.hardware
        alike = hardware in scope.batch.symmetric
        outcomes: dict[Configuration, ReachableStates] = {(): (canonical(hardware, site.state, alike),)}
        heights.append({})
        for pieces, resources in found.items():
            if deadline.passed:
                raise SearchLimit
            if pieces:
                step = hardware, outcomes[pieces[:-1]], pieces[-1].ask, alike
                outcomes[pieces], work = advance(*step)
                steps.take(1 if step in advanced else work)
                advanced.add(step)
            if outcomes[pieces]:
                best = scope.order.state_height(site.kind, outcomes[pieces], resources, steps)
                heights[index][pieces], targets[index, pieces] = best
    return ConfigurationSet(scope, _families(scope, heights), targets)


def _families(scope: Candidates, heights: list[dict[Configuration, int]]) -> list[NodeGroup]:
    families: dict[object, NodeGroup] = {}
    kept = Steps(MOST_CONFIGURATIONS)
    for index, (site, left) in enumerate(zip(scope.survey.sites, heights, strict=True)):
        if (key := (tuple(left.items()), *site.kind.labels.items())) not in families:
            families[key] = NodeGroup([], _undominated(left))
            kept.take(len(families[key].left))
        families[key].sites.append(index)
    return list(families.values())


def _undominated(left: dict[Configuration, int]) -> dict[Configuration, int]:
    """A configuration is dominated if one more piece leaves a state that is as high."""
    dominated = {
        smaller
        for pieces, height in left.items()
        for place in range(len(pieces))
        if left[smaller := pieces[:place] + pieces[place + 1 :]] <= height
    }
    return {pieces: height for pieces, height in left.items() if pieces not in dominated}
