"""Column generation: solves the master and prices new configurations in turn, until nothing is gained."""

from __future__ import annotations

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cosa_lattice.allocation.column_generation.columns import Columns
from cosa_lattice.allocation.column_generation.knapsack_pricing import KnapsackPricer
from cosa_lattice.allocation.column_generation.master import DiveState, Master, MasterModel
from cosa_lattice.allocation.column_generation.pricing import Pricer
from cosa_lattice.allocation.column_generation.substitution import substitutions
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.configuration_set import Column
from cosa_lattice.allocation.formulations.solution import Solution, configuration
from cosa_lattice.allocation.tuning import Tuning
from cosa_lattice.milp.growing import Vertex
from cosa_lattice.stopping import Deadline

LEAST_GAIN = 1e-7
MOSTLY = 0.9


class Solved(NamedTuple):
    """A master problem, and its optimum."""

    master: Master
    vertex: Vertex


class ColumnGeneration:
    """The columns that are known for one batch, and the work that has been spent on finding them."""

    def __init__(self, candidates: Candidates, tuning: Tuning, is_large: bool) -> None:
        """A batch that `is_large` has substitutions and pricing by knapsack, and less patience."""
        self.candidates, self.tuning, self._pricer = candidates, tuning, Pricer(candidates, tuning)
        self.is_large = is_large
        self.substitutions = substitutions(candidates) if is_large else []
        self.columns: dict[Column, None] = {}
        self._state_of = candidates.free.state_of_node.tolist()
        self._other_work, self._loads_that_fit = 0, 1.0

    @property
    def work(self) -> int:
        """The array cells and simplex pivots spent so far."""
        return self._pricer.work + self._other_work

    @cached_property
    def _knapsack(self) -> KnapsackPricer:
        return KnapsackPricer(self.candidates, relaxed=False)

    @cached_property
    def suits_knapsack(self) -> bool:
        """Whether counting tells what fits on a node, and the tables of a knapsack are small enough."""
        if not self.is_large or self._pricer.needs_packing.any():
            return False
        kinds = {
            (each.node_sets, each.barred, *each.labels.items()) for each in self.candidates.batch.node_types
        }
        return len(kinds) * self._knapsack.cells <= self.tuning.most_knapsack_cells

    def learn(self, solution: Solution) -> None:
        """Adds the configurations of a solution to the known columns."""
        for node, layout in solution.layouts.items():
            self.columns[self._state_of[node], configuration(piece for piece, _ in layout)] = None

    def _keep_best(self, master: Master, vertex: Vertex) -> None:
        """Keeps the master's columns that are nearest to being of use, in place of those known so far."""
        keep = self.tuning.kept_columns + 2 * len(vertex.duals)
        self.columns = dict.fromkeys(
            master.columns[master.most_promising(vertex)[:keep]].listed(self.candidates)
        )

    def master(self, model: MasterModel, dive: DiveState | None = None) -> Master:
        """A master problem over the known columns, by default for all nodes."""
        master = Master(model, dive or DiveState.at_start(self.candidates))
        master.add(Columns.of(self.candidates, self.columns))
        return master

    def root(self, model: MasterModel, deadline: Deadline, work: float) -> Solved | None:
        """The master for all nodes after pricing, whose best columns are kept. None if time ran out."""
        master = self.master(model)
        if (vertex := self.converge(master, deadline, self.tuning.rounds, work)) is None:
            return None
        self._keep_best(master, vertex)
        return Solved(master, vertex)

    def converge(
        self, master: Master, deadline: Deadline, rounds: int, work: float, enough: float = math.inf
    ) -> Vertex | None:
        """The master's optimum once pricing gains no more, or it is `enough`. None if there is no time."""
        vertex, history, end = self.solve(master, deadline), [], self.work + work
        for _ in range(rounds):
            if vertex is None or not len(master.states) or self.work > end or vertex.objective >= enough:
                break
            patience, least_gain = self._patience(master)
            history.append(now := vertex.objective)
            if len(history) > patience and now - history[-1 - patience] < least_gain * (1 + abs(now)):
                break
            columns, keep = self._price(master, vertex), self.tuning.master_columns + 4 * len(vertex.duals)
            if len(master.columns) > 1.5 * keep:
                vertex = master.prune(vertex, keep)
            if master.add(columns):
                if (better := self.solve(master, deadline)) is None:
                    break
                vertex = better
            elif deadline.passed:
                break
        return vertex

    def _patience(self, master: Master) -> tuple[int, float]:
        """Pricing stops once so many rounds have gained less than this part of the objective."""
        if not self.is_large:
            return self.tuning.patience, 1e-5
        # On a large batch, the ties are a far smaller part of the objective.
        patience = (
            self.tuning.knapsack_patience if self._rests_on_knapsack(master) else self.tuning.large_patience
        )
        return patience, 2e-6

    def _uses_knapsack(self, master: Master) -> bool:
        # Greedy fills seldom find the exact fits that a fine goal gains by.
        is_needed = self._has_many_states(master) or (master.model.is_fine and not master.dive.fixed)
        return is_needed and self.suits_knapsack

    def _has_many_states(self, master: Master) -> bool:
        return len(master.states) > self.tuning.few_states

    def _rests_on_knapsack(self, master: Master) -> bool:
        """Whether its loads mostly fit. Where several resources are scarce on one node, they do not."""
        return self._has_many_states(master) and self.suits_knapsack and self._loads_that_fit >= MOSTLY

    def solve(self, master: Master, deadline: Deadline) -> Vertex | None:
        """The master's optimum over the columns that it has, or None if time ran out."""
        vertex = master.lp.solve(deadline)
        if vertex:
            rows = len(master.model.row_of) + len(master.states)
            self._other_work += (vertex.iterations + 10) * (len(vertex.values) + 10 * rows)
        return vertex

    def _price(self, master: Master, vertex: Vertex) -> Columns:
        """For each open node state, its best new configurations that are worth more than the node."""
        pricer, tuning = self._pricer, self.tuning
        fills = tuning.packed_fills if pricer.needs_packing.any() else tuning.fills
        found = [self._by_knapsack(master, vertex)] if self._uses_knapsack(master) else []
        tries = max(1 if self._rests_on_knapsack(master) else 2, min(fills // len(master.states), fills // 4))
        filled = pricer.price(master.states, master.piece_prices(vertex), master.most, tries)
        gains = master.gains(vertex, filled).reshape(-1, tries)
        each = max(1, tuning.new_columns // len(master.states))
        best = np.argsort(-gains, axis=1, kind="stable")[:, :each] + tries * np.arange(len(gains))[:, None]
        return Columns.joined([*found, filled[best[gains.ravel()[best] > LEAST_GAIN]]])

    def _by_knapsack(self, master: Master, vertex: Vertex) -> Columns:
        knapsack, work = self._knapsack, self._knapsack.work
        _, loads = knapsack.price(master, vertex)
        self._other_work += knapsack.work - work
        loads = loads.without(loads.beyond(self.candidates.copies[loads.states[:, None], loads.pieces]))
        fit = knapsack.have_resources(loads)
        self._loads_that_fit = float(fit.mean())
        return loads[fit & (master.gains(vertex, loads) > LEAST_GAIN)]
