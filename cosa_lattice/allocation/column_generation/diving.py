"""Diving: rounds the master's optimum into whole nodes, a few at a time, and prices again after each few."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from cosa_lattice.allocation.column_generation.columns import Columns
from cosa_lattice.allocation.column_generation.generation import ColumnGeneration, Solved
from cosa_lattice.allocation.column_generation.master import DiveState, Master
from cosa_lattice.allocation.column_generation.substitution import Substitution, substituted
from cosa_lattice.allocation.formulations.configuration_set import Column
from cosa_lattice.allocation.formulations.solution import (
    ClassInDomain,
    Layout,
    PieceInDomain,
    Solution,
    lay_out,
    pieces_for,
)
from cosa_lattice.milp.growing import Vertex
from cosa_lattice.stopping import Deadline

TOLERANCE = 1e-6


class _Step(NamedTuple):
    """What one step of a dive starts from."""

    dive: DiveState
    columns: Columns
    in_use: list[tuple[Column, float]]
    substituted: Mapping[Substitution, int]


class Diver:
    """The dives of one batch."""

    def __init__(self, generation: ColumnGeneration) -> None:
        self._generation, self._tuning = generation, generation.tuning
        self._free, self._random = generation.candidates.free, random.Random(0)

    def solutions(self, root: Solved, deadline: Deadline, work: float) -> Iterator[Solution]:
        """Dives. While a minimum is missed, or the best lost too much, more dives refill some nodes."""
        generation, tuning = self._generation, self._tuning
        end, at_root = generation.work + work, root.vertex.objective
        loss = 1 if generation.is_large and not root.master.model.is_fine else tuning.small_loss
        best = self._dive(root, deadline, end)
        yield self._solution(*best)
        for retry in range(tuning.retries):
            lost = retry < tuning.retries_for_loss and best.vertex.objective < at_root - loss
            if not (lost or best.master.shortfall(best.vertex) > TOLERANCE) or generation.work > end + work:
                return
            master = generation.master(root.master.model, self._reopened(best.master.dive))
            rounds, enough = 3 * tuning.dive_rounds, self._enough(at_root)
            if (vertex := generation.converge(master, deadline, rounds, tuning.work, enough)) is None:
                return
            found = self._dive(Solved(master, vertex), deadline, end + work)
            if found.vertex.objective > best.vertex.objective + TOLERANCE:
                best = found
                yield self._solution(*best)

    def _enough(self, reached: float) -> float:
        """The objective above which it is not worth pricing again."""
        return reached - self._tuning.dive_loss if self._generation.is_large else math.inf

    def _dive(self, start: Solved, deadline: Deadline, end: float) -> Solved:
        """Fixes whole gangs, then whole nodes. At the time limit it keeps what is fixed."""
        generation, tuning, (master, vertex) = self._generation, self._tuning, start
        reached, tries = vertex.objective, tuning.second_tries
        while True:
            step = _Step(
                master.dive.copy(), master.columns, master.in_use(vertex), master.substituted(vertex)
            )
            generation.columns.update(dict.fromkeys(column for column, _ in step.in_use))
            rounded = not deadline.passed and _round_gangs(master.dive, master.served(vertex))
            if not rounded and not self._fix_nodes(master.dive, step.in_use, step.substituted):
                return Solved(master, vertex)
            rounds = tuning.dive_rounds if generation.work < end else 0
            solve = partial(generation.converge, master, deadline, rounds, tuning.work, self._enough(reached))
            master.follow_dive(step.substituted)
            found = solve()
            if found and tries and not rounded and found.objective < reached - tuning.costly_loss:
                found, tries = self._tried_again(master, found, step, solve, reached), tries - 1
            if found is None:
                return Solved(master, vertex)
            vertex = found
            if vertex.objective < self._enough(reached):
                reached = vertex.objective

    def _tried_again(
        self, master: Master, first: Vertex, step: _Step, solve: Callable[[], Vertex | None], reached: float
    ) -> Vertex | None:
        """Takes back a step that lost much by rounding up, for the best of it and some single columns."""
        if any(value > 1 - TOLERANCE for _, value in step.in_use):
            return first
        best, found = (first.objective, master.dive, master.columns), first
        fixed_one = master.dive.fixed.total() == step.dive.fixed.total() + 1
        for other in _largest_first(step.in_use)[int(fixed_one) :][: self._tuning.other_columns]:
            master.dive = step.dive.copy()
            self._fix_nodes(master.dive, [other], step.substituted)
            master.follow_dive(step.substituted, step.columns)
            if (vertex := solve()) is None or vertex.objective >= reached - self._tuning.costly_loss:
                return vertex
            found = vertex
            if found.objective > best[0]:
                best = found.objective, master.dive, master.columns
        if best[1] is master.dive:
            return found
        _, master.dive, columns = best
        master.follow_dive(step.substituted, columns)
        return solve()

    def _reopened(self, done: DiveState) -> DiveState:
        """A finished dive without the nodes that were fixed last, and some others."""
        fixed, reopened = list(done.fixed.elements()), self._tuning.reopened_nodes
        earlier = fixed[: -reopened // 4]
        kept = self._random.sample(earlier, max(len(earlier) // 2, len(fixed) - reopened))
        dive = DiveState.at_start(self._generation.candidates)
        for column, count in Counter(kept).items():
            dive.fix(column, count, self._pieces(column, count))
        return dive

    def _pieces(self, column: Column, count: int) -> dict[PieceInDomain, int]:
        node_type = self._free.states[column[0]].node_type
        return {(piece, piece.domain(node_type)): n * count for piece, n in Counter(column[1]).items()}

    def _fix_nodes(
        self, dive: DiveState, in_use: list[tuple[Column, float]], substituted: Mapping[Substitution, int]
    ) -> bool:
        """Fixes each column's whole part, and if that is little, rounds up the largest. False if none."""
        chosen = {column: math.floor(value + TOLERANCE) for column, value in in_use if value > 1 - TOLERANCE}
        if sum(chosen.values()) <= len(in_use) // 20:
            part = self._tuning.rounded_part if self._generation.is_large else 20
            nearest = _largest_first(in_use)[: 1 + len(in_use) // part]
            chosen = {column: 1 for column, _ in nearest} | chosen
        wanted = dive.wanted(substituted)
        for place, (column, count) in enumerate(chosen.items()):
            count = min(count, dive.open_nodes[column[0]])
            pieces = self._pieces(column, count)
            if not place or count > 1 or all(wanted[key] >= n for key, n in pieces.items()):
                dive.fix(column, count, pieces)
                wanted.subtract(pieces)
        return bool(chosen)

    def _solution(self, master: Master, vertex: Vertex) -> Solution:
        served = {key: math.floor(value + TOLERANCE) for key, value in master.served(vertex).items()}
        fixed = list(master.dive.fixed.elements())
        needed = {piece: count for (piece, _), count in pieces_for(served).items()}
        held = substituted((pieces for _, pieces in fixed), master.substituted(vertex), needed)
        layouts: dict[int, Layout] = {}
        nodes = [iter(nodes) for nodes in self._free.nodes]
        for (state, pieces), count in Counter(zip((state for state, _ in fixed), held, strict=True)).items():
            layout = lay_out(self._free.states[state], pieces)
            layouts.update((next(nodes[state]), layout) for _ in range(count))
            self._generation.columns[state, pieces] = None
        return Solution(layouts, served)


def _largest_first(in_use: list[tuple[Column, float]]) -> list[tuple[Column, float]]:
    return sorted(in_use, key=lambda item: -item[1])


def _round_gangs(dive: DiveState, served: dict[ClassInDomain, float]) -> bool:
    """Rounds down some requests of several pieces, since part of one is worth nothing. False if none."""
    several = {key: value for key, value in served.items() if key[0].demand.piece_count > 1}
    broken = [key for key, value in several.items() if TOLERANCE < value % 1 < 1 - TOLERANCE]
    broken.sort(key=lambda key: several[key] % 1)
    for key in broken[: 1 + len(broken) // 4]:
        dive.servable[key] = math.floor(several[key])
    return bool(broken)
