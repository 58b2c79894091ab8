"""Diving: rounds the master's optimum into whole nodes, a few at a time, and prices again after each few."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Iterator

from cosa_lattice.allocation.column_generation.generation import ColumnGeneration
from cosa_lattice.allocation.column_generation.master import DiveState, Master, MasterModel
from cosa_lattice.allocation.formulations.configuration_set import Column
from cosa_lattice.allocation.formulations.solution import (
    ClassInDomain,
    Layout,
    PieceInDomain,
    Solution,
    lay_out,
)
from cosa_lattice.milp.growing import Vertex
from cosa_lattice.stopping import Deadline

TOLERANCE = 1e-6


class Diver:
    """The dives of one batch."""

    def __init__(self, generation: ColumnGeneration) -> None:
        self._generation, self._tuning = generation, generation.tuning
        self._free, self._random = generation.candidates.free, random.Random(0)

    def solutions(self, model: MasterModel, deadline: Deadline, work: float) -> Iterator[Solution]:
        """Generates columns and dives. While a minimum is missed, more dives refill a few nodes each."""
        generation, tuning = self._generation, self._tuning
        master = generation.master(model)
        if (vertex := generation.converge(master, deadline.part(0.5), tuning.rounds, work)) is None:
            return
        generation.keep_best(master, vertex)
        end = generation.work + work
        best, reached = self._dive(master, vertex, deadline, end)
        yield self._solution(best, reached)
        for _ in range(tuning.retries):
            if best.shortfall(reached) < TOLERANCE or generation.work > end + work:
                return
            master = generation.master(model, self._reopened(best.dive))
            if (vertex := generation.converge(master, deadline, 3 * tuning.dive_rounds, tuning.work)) is None:
                return
            master, found = self._dive(master, vertex, deadline, end + work)
            if found.objective > reached.objective + TOLERANCE:
                best, reached = master, found
                yield self._solution(best, reached)

    def _dive(self, master: Master, vertex: Vertex, deadline: Deadline, end: float) -> tuple[Master, Vertex]:
        """Fixes whole gangs, then whole nodes. At the time limit it keeps what is fixed."""
        generation, dive = self._generation, master.dive
        while True:
            rounded = not deadline.passed and _round_gangs(dive, master.served(vertex))
            if not rounded and not self._fix_nodes(dive, master.in_use(vertex)):
                return master, vertex
            smaller = generation.master(master.model, dive, master.columns)
            rounds = self._tuning.dive_rounds if generation.work < end else 0
            if (found := generation.converge(smaller, deadline, rounds, self._tuning.work)) is None:
                return master, vertex
            generation.columns.update(dict.fromkeys(column for column, _ in smaller.in_use(found)))
            master, vertex = smaller, found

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

    def _fix_nodes(self, dive: DiveState, in_use: list[tuple[Column, float]]) -> bool:
        """Fixes each column's whole part, and if that is little, rounds up the largest. False if none."""
        chosen = {column: math.floor(value + TOLERANCE) for column, value in in_use if value > 1 - TOLERANCE}
        if sum(chosen.values()) <= len(in_use) // 20:
            nearest = sorted(in_use, key=lambda item: -item[1])[: 1 + len(in_use) // 20]
            chosen = {column: 1 for column, _ in nearest} | chosen
        wanted = dive.wanted()
        for place, (column, count) in enumerate(chosen.items()):
            count = min(count, dive.open_nodes[column[0]])
            pieces = self._pieces(column, count)
            if not place or count > 1 or all(wanted[key] >= n for key, n in pieces.items()):
                dive.fix(column, count, pieces)
                wanted.subtract(pieces)
        return bool(chosen)

    def _solution(self, master: Master, vertex: Vertex) -> Solution:
        layouts: dict[int, Layout] = {}
        nodes = [iter(nodes) for nodes in self._free.nodes]
        for (state, pieces), count in master.dive.fixed.items():
            layout = lay_out(self._free.states[state], pieces)
            layouts.update((next(nodes[state]), layout) for _ in range(count))
            self._generation.columns[state, pieces] = None
        served = {key: math.floor(value + TOLERANCE) for key, value in master.served(vertex).items()}
        return Solution(layouts, served)


def _round_gangs(dive: DiveState, served: dict[ClassInDomain, float]) -> bool:
    """Rounds down some requests of several pieces, since part of one is worth nothing. False if none."""
    several = {key: value for key, value in served.items() if key[0].demand.piece_count > 1}
    broken = [key for key, value in several.items() if TOLERANCE < value % 1 < 1 - TOLERANCE]
    broken.sort(key=lambda key: several[key] % 1)
    for key in broken[: 1 + len(broken) // 4]:
        dive.servable[key] = math.floor(several[key])
    return bool(broken)
