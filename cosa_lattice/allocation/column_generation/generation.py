"""Column generation: solves the master and prices new configurations in turn, until nothing is gained."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from cosa_lattice.allocation.column_generation.master import DiveState, Master, MasterModel
from cosa_lattice.allocation.column_generation.pricing import Pricer
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.configuration_set import Column
from cosa_lattice.allocation.formulations.solution import Solution, configuration
from cosa_lattice.allocation.tuning import Tuning
from cosa_lattice.milp.growing import Vertex
from cosa_lattice.stopping import Deadline


class ColumnGeneration:
    """The columns that are known for one batch, and the work that has been spent on finding them."""

    def __init__(self, candidates: Candidates, tuning: Tuning) -> None:
        self.candidates, self.tuning, self._pricer = candidates, tuning, Pricer(candidates, tuning)
        self.columns: dict[Column, None] = {}
        self._state_of = {node: state for state, nodes in enumerate(candidates.free.nodes) for node in nodes}
        self._pivot_work = 0

    @property
    def work(self) -> int:
        """The array cells and simplex pivots spent so far."""
        return self._pricer.work + self._pivot_work

    def learn(self, solution: Solution) -> None:
        """Adds the configurations of a solution to the known columns."""
        for node, layout in solution.layouts.items():
            self.columns[self._state_of[node], configuration(piece for piece, _ in layout)] = None

    def keep_best(self, master: Master, vertex: Vertex) -> None:
        """Keeps the master's columns that are nearest to being of use, in place of those known so far."""
        columns, keep = list(master.columns), self.tuning.kept_columns + 2 * len(vertex.duals)
        self.columns = dict.fromkeys(columns[place] for place in master.most_promising(vertex)[:keep])

    def master(
        self, model: MasterModel, dive: DiveState | None = None, columns: Iterable[Column] = ()
    ) -> Master:
        """A master problem, by default for all nodes and over the known columns."""
        master = Master(model, dive or DiveState.at_start(self.candidates))
        master.add(columns or self.columns)
        return master

    def converge(self, master: Master, deadline: Deadline, rounds: int, work: float) -> Vertex | None:
        """The master's optimum once pricing gains no more. None if time ran out in the first solve."""
        vertex, history, end = self._solve(master, deadline), [], self.work + work
        patience = self.tuning.patience
        for _ in range(rounds):
            if vertex is None or not len(master.states) or self.work > end:
                break
            history.append(now := vertex.objective)
            if len(history) > patience and now - history[-1 - patience] < 1e-5 * (1 + abs(now)):
                break
            columns, keep = self._price(master, vertex), self.tuning.master_columns + 4 * len(vertex.duals)
            before = dict(master.columns)
            if len(before) > 1.5 * keep:
                master.prune(vertex, keep)
            master.add(columns)
            if (better := self._solve(master, deadline)) is None:
                master.columns = before
                break
            vertex = better
        return vertex

    def _solve(self, master: Master, deadline: Deadline) -> Vertex | None:
        vertex = master.lp.solve(deadline)
        if vertex:
            self._pivot_work += (vertex.iterations + 10) * (len(vertex.values) + 10 * len(vertex.duals))
        return vertex

    def _price(self, master: Master, vertex: Vertex) -> list[Column]:
        """For each open node state, its best new configurations that are worth more than the node."""
        pricer, tuning = self._pricer, self.tuning
        fills = tuning.packed_fills if pricer.needs_packing.any() else tuning.fills
        tries = max(2, min(fills // len(master.states), fills // 4))
        states, worth, taken = pricer.price(master.states, master.piece_prices(vertex), master.most, tries)
        gains = (worth - np.repeat(master.node_prices(vertex), tries)).reshape(-1, tries)
        each = max(1, tuning.new_columns // len(master.states))
        best = np.argsort(-gains, axis=1, kind="stable")[:, :each] + tries * np.arange(len(gains))[:, None]
        gainful = best[gains.ravel()[best] > 1e-7]
        return [(int(states[fill]), pricer.configuration(taken[fill])) for fill in gainful]
