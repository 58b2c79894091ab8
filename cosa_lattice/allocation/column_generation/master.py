"""The master problem: the configuration model as a linear program, over the configurations known so far."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.configuration_model import ConfigurationModel
from cosa_lattice.allocation.formulations.configuration_set import Column, ConfigurationSet
from cosa_lattice.allocation.formulations.objectives import GoalMinimum
from cosa_lattice.allocation.formulations.solution import ClassInDomain, PieceInDomain, pieces_for
from cosa_lattice.allocation.time_limit import in_time
from cosa_lattice.milp.changes import Range, Snapshot
from cosa_lattice.milp.formulation import family_of
from cosa_lattice.milp.growing import GrowingLp, Vertex


class MasterModel:
    """The rows of the configuration model before it has any configuration, read once from its PuLP problem.

    One request of each class is worth `worth`. The minimums are soft, since the first columns may not reach
    them: falling short by the weightiest request costs `penalty`.
    """

    def __init__(
        self,
        candidates: Candidates,
        worth: Mapping[int, float],
        minimums: Sequence[GoalMinimum],
        penalty: float,
    ) -> None:
        self.candidates, self.penalty = candidates, penalty
        self.formulation = model = ConfigurationModel(ConfigurationSet.of_columns(candidates))
        model.require(minimums)
        # Without the rows of gangs it is still a relaxation, and has no variable but those below.
        rows = {
            name: row for name, row in Snapshot.of(model.problem).rows.items() if family_of(name) != "gang"
        }
        self.limits = {name: row.limits for name, row in rows.items()}
        self.costs = [worth.get(c.index, 0.0) for c, _ in model.served]
        served: dict[str, dict[str, float]] = {y.name: {} for y in model.served.values()}
        self.shortfalls = []
        for name, row in rows.items():
            for variable in row.weights.keys() & served.keys():
                served[variable][name] = row.weights[variable]
            if family_of(name) == "earlier_goal":
                self.shortfalls.append({name: max(map(abs, row.weights.values()), default=1)})
        self.served_columns = list(served.values())


@dataclass
class DiveState:
    """What is still open once a dive has given some nodes their configurations."""

    open_nodes: list[int]
    """For each node state, the nodes that have no configuration yet."""
    servable: dict[ClassInDomain, int]
    fixed: Counter[Column] = field(default_factory=Counter)
    held: Counter[PieceInDomain] = field(default_factory=Counter)
    """The pieces on the fixed nodes."""

    @classmethod
    def at_start(cls, candidates: Candidates) -> DiveState:
        """The state in which no node is fixed."""
        return cls(list(map(len, candidates.free.nodes)), dict(candidates.servable))

    def fix(self, column: Column, count: int, pieces: Mapping[PieceInDomain, int]) -> None:
        """Gives a configuration to `count` nodes, which then hold `pieces` in all."""
        self.open_nodes[column[0]] -= count
        self.fixed[column] += count
        self.held.update(pieces)

    def wanted(self) -> Counter[PieceInDomain]:
        """The pieces that the open nodes could still be asked for."""
        return pieces_for(self.servable) - self.held


class Master:
    """The master problem for the open nodes of a dive. Its columns: served, shortfalls, configurations."""

    def __init__(self, model: MasterModel, dive: DiveState) -> None:
        self.model, self.dive, self._wanted = model, dive, dive.wanted()
        candidates, formulation = model.candidates, model.formulation
        self.states = np.array(dive.open_nodes).nonzero()[0]
        """The node states that have open nodes."""
        self._limits = self._limits_left()
        self.lp = lp = GrowingLp(self._limits)
        lp.add(model.served_columns, model.costs, list(dive.servable.values()))
        if model.shortfalls:
            lp.add(model.shortfalls, [-model.penalty] * len(model.shortfalls))
        self._first = len(model.served_columns) + len(model.shortfalls)
        self.columns: dict[Column, None] = {}
        self._node_rows = np.array([lp.rows[formulation.node_rows[s]] for s in self.states], dtype=np.intp)
        rows = {key: lp.rows[name] for key, name in formulation.piece_rows.items()}
        # Where a node cannot hold a piece, any row will do: `most` is 0 there.
        by_type = {
            each: [rows.get((p, p.domain(each)), 0) if p.accepts(each) else 0 for p in candidates.pieces]
            for each in in_time(candidates.batch.node_types)
        }
        by_state = [by_type[candidates.free.states[state].node_type] for state in self.states]
        self._piece_rows = np.array(by_state, dtype=np.intp).reshape(len(self.states), len(candidates.pieces))
        wanted = np.zeros(len(lp.rows))
        wanted[list(rows.values())] = [self._wanted[key] for key in rows]
        self.most = np.minimum(candidates.copies[self.states], wanted[self._piece_rows])
        """For each open state and piece, the most copies that are of use in one node."""

    def _limits_left(self) -> dict[str, Range]:
        """The model's limits, with the fixed nodes moved to the right-hand side."""
        formulation, limits = self.model.formulation, dict(self.model.limits)
        for key, count in self.dive.held.items():
            low, high = limits[formulation.piece_rows[key]]
            limits[formulation.piece_rows[key]] = Range(low + count, high + count)
        for name, nodes in zip(formulation.node_rows, self.dive.open_nodes, strict=True):
            if nodes:
                # The row's slack stands for the empty configuration.
                limits[name] = Range(-math.inf, nodes)
            else:
                del limits[name]
        return limits

    def add(self, columns: Iterable[Column]) -> int:
        """Adds the columns that are new, each cut down to what is still wanted. Returns how many that is."""
        formulation, entries = self.model.formulation, []
        for state, pieces in in_time(columns):
            if self.dive.open_nodes[state]:
                node_type = formulation.groups[state].node_type
                counts = {p: min(n, self._wanted[p, p.domain(node_type)]) for p, n in Counter(pieces).items()}
                column = state, tuple(piece for piece, count in counts.items() for _ in range(count))
                if column[1] and column not in self.columns:
                    self.columns[column] = None
                    entries.append(formulation.column(state, counts))
        if entries:
            self.lp.add(entries)
        return len(entries)

    def most_promising(self, vertex: Vertex) -> list[int]:
        """The places of the columns, from the nearest to being of use to the furthest."""
        return list(np.argsort(-vertex.reduced_costs[self._first :], kind="stable").tolist())

    def prune(self, vertex: Vertex, keep: int) -> None:
        """Drops the columns that are furthest from being of use."""
        costs, columns = vertex.reduced_costs[self._first :], list(self.columns)
        worst = sorted(place for place in self.most_promising(vertex)[keep:] if costs[place] < -1e-9)
        for place in worst:
            del self.columns[columns[place]]
        self.lp.remove([self._first + place for place in worst])

    def piece_prices(self, vertex: Vertex) -> Floats:
        """For each open state and piece, the dual price of that piece there."""
        return np.maximum(vertex.duals[self._piece_rows], 0)

    def node_prices(self, vertex: Vertex) -> Floats:
        """For each open state, the dual price of a node."""
        return vertex.duals[self._node_rows]

    def worth_of_requests(self, vertex: Vertex) -> float:
        """The Lagrangian bound at the vertex's prices, but for the worth of what the nodes hold."""
        prices, total = {}, 0.0
        for (name, limits), dual in zip(self._limits.items(), vertex.duals.tolist(), strict=True):
            limit = limits.high if dual > 0 else limits.low
            # A price of the wrong sign is the solver's tolerance. The `nodes` rows are not relaxed.
            prices[name] = dual if math.isfinite(limit) and family_of(name) != "nodes" else 0.0
            total += prices[name] and prices[name] * limit
        served = zip(self.model.costs, self.model.served_columns, self.dive.servable.values(), strict=True)
        for worth, column, most in served:
            total += most * max(0, worth - sum(prices[name] * weight for name, weight in column.items()))
        return total

    def in_use(self, vertex: Vertex) -> list[tuple[Column, float]]:
        """The columns that the vertex uses, each with its number of nodes."""
        values = vertex.values[self._first :].tolist()
        return [(column, value) for column, value in zip(self.columns, values, strict=False) if value > 1e-6]

    def shortfall(self, vertex: Vertex) -> float:
        """By how much the vertex misses the minimums."""
        return float(vertex.values[len(self.dive.servable) : self._first].sum())

    def served(self, vertex: Vertex) -> dict[ClassInDomain, float]:
        """How many requests of each class the vertex serves in each domain."""
        return dict(zip(self.dive.servable, vertex.values.tolist(), strict=False))
