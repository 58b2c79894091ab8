"""Column generation, and a dive that rounds its linear program into whole nodes."""

from __future__ import annotations

import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from cosa_lattice.allocation.column_generation.master import Column, DiveState, Master, MasterObjective
from cosa_lattice.allocation.column_generation.pricing import Pricer
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.enumeration import ConfigurationSet, NodeGroup
from cosa_lattice.allocation.formulations.solution import (
    ClassInDomain,
    Layout,
    PieceInDomain,
    Solution,
    configuration,
    lay_out,
)
from cosa_lattice.milp.growing import Vertex
from cosa_lattice.stopping import Deadline

FILLS = 1200
ROUNDS = 150
ROUNDS_IN_A_DIVE = 4
PATIENCE = 8
NEW_COLUMNS = 200
KEPT_COLUMNS = 600
REOPENED = 40
RETRIES = 6
WORK = 1.2e8
"""Array cells and simplex pivots for one generation: several seconds' worth."""
WHOLE = 1e-6


class ColumnGeneration:
    def __init__(self, candidates: Candidates) -> None:
        self.candidates, self.pricer = candidates, Pricer(candidates)
        self.columns: dict[Column, None] = {}
        self._site_of = {node: state for state, nodes in enumerate(candidates.free.nodes) for node in nodes}
        self._pivot_work, self._random = 0, random.Random(0)

    @property
    def work(self) -> int:
        return self.pricer.work + self._pivot_work

    def learn(self, solution: Solution) -> None:
        for node, layout in solution.layouts.items():
            self.columns[self._site_of[node], configuration(piece for piece, _ in layout)] = None

    def remember(self, master: Master, vertex: Vertex) -> None:
        """Keeps the columns that are nearest to being of use, in place of those known so far."""
        columns, costs = list(master.columns), vertex.reduced_costs[master.first :]
        best = np.argsort(-costs, kind="stable")[: KEPT_COLUMNS + 2 * len(vertex.duals)]
        self.columns = dict.fromkeys(columns[index] for index in best.tolist())

    def configurations(self) -> ConfigurationSet:
        groups = [NodeGroup([state], {(): 0}) for state in range(len(self.candidates.free.states))]
        for state, pieces in self.columns:
            groups[state].left[pieces] = 0
        return ConfigurationSet(self.candidates, groups)

    def master(
        self, objective: MasterObjective, dive: DiveState | None = None, columns: Iterable[Column] = ()
    ) -> Master:
        master = Master(self.candidates, objective, dive or self._untouched())
        master.add(columns or self.columns)
        return master

    def converge(
        self, master: Master, deadline: Deadline, rounds: int = ROUNDS, work: float = WORK
    ) -> Vertex | None:
        """Prices until nothing more is gained. None if time ran out before the first solve ended."""
        vertex, history, end = self.solve(master, deadline), [], self.work + work
        for _ in range(rounds):
            if vertex is None or not len(master.states) or self.work > end:
                break
            history.append(vertex.objective)
            if len(history) > PATIENCE and history[-1] - history[-1 - PATIENCE] < 1e-5 * (
                1 + abs(history[-1])
            ):
                break
            columns = self._price(master, vertex)
            keep = 1000 + 4 * len(vertex.duals)
            before = dict(master.columns)
            if len(before) > 1.5 * keep:
                master.prune(vertex, keep)
            master.add(columns)
            if (better := self.solve(master, deadline)) is None:
                master.columns = before
                break
            vertex = better
        return vertex

    def solve(self, master: Master, deadline: Deadline) -> Vertex | None:
        vertex = master.lp.solve(deadline)
        if vertex:
            self._pivot_work += (vertex.iterations + 10) * (len(vertex.values) + 10 * len(vertex.duals))
        return vertex

    def _price(self, master: Master, vertex: Vertex) -> list[Column]:
        fills = FILLS // 5 if self.pricer.needs_packing.any() else FILLS
        tries = max(2, min(fills // len(master.states), fills // 4))
        states, worth, taken = self.pricer.price(
            master.states, master.piece_prices(vertex.duals), master.most, tries
        )
        gains = (worth - np.repeat(master.site_prices(vertex.duals), tries)).reshape(-1, tries)
        each = max(1, NEW_COLUMNS // len(master.states))
        best = np.argsort(-gains, axis=1, kind="stable")[:, :each] + tries * np.arange(len(gains))[:, None]
        gainful = best[gains.ravel()[best] > 1e-7]
        return [(int(states[fill]), self.pricer.configuration(taken[fill])) for fill in gainful]

    def dives(
        self, objective: MasterObjective, master: Master, vertex: Vertex, deadline: Deadline, work: float
    ) -> Iterator[Solution]:
        """A dive. While rounding has let a floor slip, more follow, each over a few reopened nodes."""
        self.remember(master, vertex)
        end = self.work + work
        best, reached = self._dive(objective, master, vertex, deadline, end)
        yield self._solution(best, reached)
        for _ in range(RETRIES):
            if best.shortfall(reached) < WHOLE or self.work > end + work:
                return
            master = self.master(objective, self._reopened(best.dive))
            if (start := self.converge(master, deadline, 3 * ROUNDS_IN_A_DIVE)) is None:
                return
            master, found = self._dive(objective, master, start, deadline, end + work)
            if found.objective > reached.objective + WHOLE:
                best, reached = master, found
                yield self._solution(best, reached)

    def _dive(
        self, objective: MasterObjective, master: Master, vertex: Vertex, deadline: Deadline, end: float
    ) -> tuple[Master, Vertex]:
        """Fixes whole gangs, then whole nodes, a few at a time. At the time limit it keeps what is fixed."""
        dive = master.dive
        while (not deadline.passed and _round_seats(dive, master.served(vertex))) or self._fix_nodes(
            dive, master.in_use(vertex)
        ):
            smaller = self.master(objective, dive, master.columns)
            if (
                found := self.converge(smaller, deadline, ROUNDS_IN_A_DIVE if self.work < end else 0)
            ) is None:
                break
            self.columns.update(dict.fromkeys(column for column, _ in smaller.in_use(found)))
            master, vertex = smaller, found
        return master, vertex

    def _reopened(self, done: DiveState) -> DiveState:
        """`done` without the nodes that were fixed last, and some others."""
        fixed = list(done.fixed.elements())
        earlier = fixed[: -REOPENED // 4]
        kept = self._random.sample(earlier, max(len(earlier) // 2, len(fixed) - REOPENED))
        dive = self._untouched()
        for column, count in Counter(kept).items():
            dive.fix(column, count, self._supply(column, count))
        return dive

    def _untouched(self) -> DiveState:
        return DiveState(list(map(len, self.candidates.free.nodes)), dict(self.candidates.servable))

    def _supply(self, column: Column, count: int) -> dict[PieceInDomain, int]:
        node_type = self.candidates.free.states[column[0]].node_type
        return {(piece, piece.domain(node_type)): n * count for piece, n in Counter(column[1]).items()}

    def _fix_nodes(self, dive: DiveState, in_use: list[tuple[Column, float]]) -> bool:
        chosen = {column: math.floor(value + WHOLE) for column, value in in_use if value > 1 - WHOLE}
        if sum(chosen.values()) <= len(in_use) // 20:
            nearest = sorted(in_use, key=lambda item: -item[1])[: 1 + len(in_use) // 20]
            chosen = {column: 1 for column, _ in nearest} | chosen
        wanted = dive.wanted()
        for place, (column, count) in enumerate(chosen.items()):
            count = min(count, dive.nodes[column[0]])
            supply = self._supply(column, count)
            if not place or count > 1 or all(wanted[key] >= n for key, n in supply.items()):
                dive.fix(column, count, supply)
                wanted.subtract(supply)
        return bool(chosen)

    def _solution(self, master: Master, vertex: Vertex) -> Solution:
        layouts: dict[int, Layout] = {}
        nodes = [iter(nodes) for nodes in self.candidates.free.nodes]
        for (state, pieces), count in master.dive.fixed.items():
            layout = lay_out(self.candidates.free.states[state], pieces)
            layouts.update((next(nodes[state]), layout) for _ in range(count))
            self.columns[state, pieces] = None
        return Solution(
            layouts, {place: math.floor(value + WHOLE) for place, value in master.served(vertex).items()}
        )


def _round_seats(dive: DiveState, served: dict[ClassInDomain, float]) -> bool:
    """Part of a gang is worth nothing, so gangs are made whole before any node is fixed for them."""
    several = {place: value for place, value in served.items() if place[0].demand.counts.total() > 1}
    broken = [place for place, value in several.items() if WHOLE < value % 1 < 1 - WHOLE]
    broken.sort(key=lambda place: several[place] % 1)
    for place in broken[: 1 + len(broken) // 4]:
        dive.servable[place] = math.floor(several[place])
    return bool(broken)
