"""Chooses which members and floors to solve next, has them solved, and records what that shows."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable
from collections.abc import Mapping as Table
from functools import partial
from typing import TypeVar

from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.fusion.search.groups import Run
from cosa_lattice.scheduling.fusion.search.members import Known, LayerKnowledge, MemberKnowledge, Solved
from cosa_lattice.scheduling.fusion.search.solves import MemberSolve, adapted, goal_at
from cosa_lattice.scheduling.fusion.space.buffer import NO_LOAD
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.scheduling.search.goal import Candidate
from cosa_lattice.stopping import Deadline, SearchLimit
from cosa_lattice.workers.call_result import CallResult
from cosa_lattice.workers.dispatcher import Dispatcher

_MOST_STARTS = 6
_Key = TypeVar("_Key")
_Outcome = CallResult[tuple[Candidate | None, float]]


class Refinement:
    """The solves of one search. Past `most_solves` or the deadline, asking for more raises `SearchLimit`.

    `report` is told how many there have been. `leak_pj` adds to every price of a cycle.
    """

    def __init__(
        self,
        dispatcher: Dispatcher,
        deadline: Deadline,
        most_solves: float,
        report: Callable[[int], None],
        leak_pj: float,
    ) -> None:
        self._dispatcher, self._deadline, self._most_solves, self._report = (
            dispatcher,
            deadline,
            most_solves,
            report,
        )
        self._gaps: dict[Hashable, float] = {}
        self._leak_pj, self.solves = leak_pj, 0

    @property
    def limit(self) -> str:
        """Why the search has had to stop, as a clause."""
        if self._deadline.passed:
            return self._deadline.cause
        return "it reached its limit of effort, which a time limit replaces"

    def _is_new(self, key: Hashable, gap: float) -> bool:
        """Whether this has not been solved to this gap. From now on it has."""
        is_new = gap < self._gaps.get(key, math.inf)
        if is_new:
            self._gaps[key] = gap
        return is_new

    def _run(self, solves: Table[_Key, MemberSolve]) -> dict[_Key, tuple[Candidate | None, float]]:
        """The outcomes in the order given, so that the search does not depend on which ends first."""
        if solves and (self._deadline.passed or self.solves >= self._most_solves):
            raise SearchLimit
        outcomes: dict[_Key, _Outcome] = {}
        for key, solve in solves.items():
            if self._deadline.passed:
                break
            self._dispatcher.submit(solve.until(self._deadline), partial(outcomes.__setitem__, key))
        self._dispatcher.finish()
        self.solves += len(solves)
        self._report(self.solves)
        return {key: value for key in solves if key in outcomes and (value := outcomes[key].value)}

    def floors(self, layers: Iterable[LayerKnowledge], price: float | None, gap: float) -> None:
        """Solves the floors of whole layers that are not yet solved to this gap.

        With a price of `None`, cycles cost nothing, and not even the leakage that no mapping changes.
        """
        solves, price = {}, 0 if price is None else price + self._leak_pj
        for layer in layers:
            if layer.floor and self._is_new((layer, price), gap):
                whole = layer.shape.whole
                known = [each.bound for each in layer.solved if each.pinned is None and each.price == price]
                space, starts = layer.floor.mapspace(whole), _starts(layer, whole)
                solves[layer] = MemberSolve(space, price, gap, starts, max(known, default=0))
        for layer, (found, bound) in self._run(solves).items():
            layer.solved.append(Solved(layer.shape.whole, None, math.inf, NO_LOAD, price, bound))
            if found:
                layer.mappings.append((layer.shape.whole, found.mapping))

    def adapt(self, wanted: Iterable[tuple[MemberKnowledge, float]], price: float) -> None:
        """Gives members mappings that are adapted from their layers' other tiles, with no solve."""
        for member, room in wanted:
            if member.layer.floor and not self._deadline.passed:
                space, starts = _mapspace(member, member.widest(room)), _starts(member.layer, member.tile)
                if found := adapted(space, goal_at(price + self._leak_pj), starts):
                    record(member, found)

    def members(self, wanted: Iterable[tuple[MemberKnowledge, float]], price: float, gap: float) -> bool:
        """Solves members, each in its room. Returns whether any was not yet solved."""
        solves, full = {}, price + self._leak_pj
        for member, room in wanted:
            room = member.widest(room)
            if self._is_new((member, room, price), gap):
                space, starts = _mapspace(member, room), _starts(member.layer, member.tile)
                solves[member, room] = MemberSolve(space, full, gap, starts, member.bound(room, price))
        for (member, room), (found, bound) in self._run(solves).items():
            member.layer.solved.append(Solved(member.tile, member.pinned, room, member.load, full, bound))
            if found:
                record(member, found)
        return bool(solves)

    def ties(self, runs: Iterable[Run], price: float, gap: float) -> None:
        """Looks for mappings that tie with each member's best in energy or cycles, and win in the other."""
        solves = {}
        for member, room, _ in runs:
            if (known := member.best(room, price)[1]) and known.mapping:
                space = _mapspace(member, member.widest(room))
                solves[member, room] = MemberSolve(
                    space, price + self._leak_pj, gap, [known.mapping], 0, ties=True
                )
        for (member, _), (found, _) in self._run(solves).items():
            if found:
                record(member, found)


def record(member: MemberKnowledge, found: Candidate) -> None:
    """Keeps a mapping of a member, with the room that its own tiles take."""
    mapping, cost = found.mapping, found.cost
    room = member.layer.shape.own_bits(member.tile, member.pinned, cost)
    energy_pj = cost.energy_pj + member.layer.shape.buffer.leak_pj * cost.cycles
    member.known.append(Known(mapping, energy_pj, cost.cycles, room))
    if (member.tile, mapping) not in member.layer.mappings:
        member.layer.mappings.append((member.tile, mapping))


def record_unfused(member: MemberKnowledge, alone: LayerSchedule) -> None:
    """Keeps the mapping and the bound of a layer's solve by itself, for its member with nothing pinned."""
    assert alone.mapping
    record(member, Candidate.of(_mapspace(member, math.inf), alone.mapping))
    if alone.bound and alone.objective != "edp":
        buffer = member.layer.shape.buffer
        room, price = member.widest(buffer.bits), buffer.leak_pj if alone.objective == "energy" else math.inf
        member.layer.solved.append(Solved(member.tile, member.pinned, room, NO_LOAD, price, alone.bound))


def _mapspace(member: MemberKnowledge, room: float) -> Mapspace:
    return member.layer.shape.mapspace(member.tile, member.pinned, room, member.load)


def _starts(layer: LayerKnowledge, tile: tuple[int, ...]) -> list[Mapping]:
    """The mappings of the tiles that are most like this one, the latest first."""
    shape, latest_first = layer.shape, layer.mappings[::-1]
    nearest = sorted(latest_first, key=lambda each: shape.distance(shape.sizes(each[0]), tile))
    return [mapping for _, mapping in nearest[:_MOST_STARTS]]
