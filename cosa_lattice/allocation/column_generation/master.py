"""The master problem: the configuration model as a linear program, over the configurations known so far."""

from __future__ import annotations

import copy
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.column_generation.columns import Columns, Numbers
from cosa_lattice.allocation.column_generation.substitution import Substitution
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.configuration_model import ConfigurationModel
from cosa_lattice.allocation.formulations.configuration_set import Column, ConfigurationSet
from cosa_lattice.allocation.formulations.objectives import GoalMinimum
from cosa_lattice.allocation.formulations.solution import ClassInDomain, PieceInDomain, pieces_for
from cosa_lattice.allocation.time_limit import in_time
from cosa_lattice.milp.changes import Range, Snapshot
from cosa_lattice.milp.formulation import family_of
from cosa_lattice.milp.growing import GrowingLp, Vertex

NO_ROW = -1


class MasterModel:
    """The rows of the configuration model before it has any configuration, read once from its PuLP problem.

    One request of each class is worth `worth`. The minimums are soft, since the first columns may not reach
    them: falling short by the weightiest request costs `penalty`. Each of `substitutions` is a column that
    takes a place from one piece and gives it to another. The goal `is_fine` if it counts small parts of a
    request, as the devices of shares do.
    """

    def __init__(
        self,
        candidates: Candidates,
        worth: Mapping[int, float],
        minimums: Sequence[GoalMinimum],
        penalty: float,
        substitutions: Sequence[Substitution] = (),
        is_fine: bool = False,
    ) -> None:
        self.candidates, self.penalty, self.substitutions = candidates, penalty, substitutions
        self.is_fine = is_fine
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
        self.substitution_columns = [
            {model.piece_rows[larger, None]: 1.0, model.piece_rows[smaller, None]: -1.0}
            for larger, smaller in substitutions
        ]
        self._number_rows()

    def with_worth(self, worth: Mapping[int, float], penalty: float) -> MasterModel:
        """The same rows with other costs."""
        other = copy.copy(self)
        other.costs = [worth.get(c.index, 0.0) for c, _ in self.formulation.served]
        other.penalty = penalty
        return other

    def _number_rows(self) -> None:
        """Nodes are of one *kind* if they accept the same pieces, and count them in the same rows."""
        candidates, number = self.candidates, {name: number for number, name in enumerate(self.limits)}
        self.node_rows = np.array([number[name] for name in self.formulation.node_rows], dtype=np.intp)
        self.row_of = {key: number[name] for key, name in self.formulation.piece_rows.items()}
        kinds: dict[tuple[int, ...], int] = {}
        kind_of_type = {}
        for each in in_time(candidates.batch.node_types):
            rows = [
                self.row_of.get((p, p.domain(each)), NO_ROW) if p.accepts(each) else NO_ROW
                for p in candidates.pieces
            ]
            kind_of_type[each] = kinds.setdefault((*rows, NO_ROW), len(kinds))
        self.kinds = np.array([kind_of_type[state.node_type] for state in candidates.free.states])
        self.piece_rows = np.array(list(kinds), dtype=np.intp)
        """For each kind of node, the row of each piece, and then none for `NO_PIECE`."""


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

    def copy(self) -> DiveState:
        """An equal state, from which another dive can go on."""
        return DiveState(list(self.open_nodes), dict(self.servable), self.fixed.copy(), self.held.copy())

    def fix(self, column: Column, count: int, pieces: Mapping[PieceInDomain, int]) -> None:
        """Gives a configuration to `count` nodes, which then hold `pieces` in all."""
        self.open_nodes[column[0]] -= count
        self.fixed[column] += count
        self.held.update(pieces)

    def wanted(self, substituted: Mapping[Substitution, int]) -> Counter[PieceInDomain]:
        """The pieces that the open nodes could still be asked for, also as places for smaller ones."""
        wanted = pieces_for(self.servable)
        for (larger, _), times in substituted.items():
            wanted[larger, None] += times
        return wanted - self.held


class Master:
    """The master problem for the open nodes of a dive.

    Its columns: served, shortfalls, substitutions, and then the configurations, which are `columns`.
    """

    def __init__(self, model: MasterModel, dive: DiveState) -> None:
        self.model, self.dive = model, dive
        self._limits = self._limits_left()
        self.lp = lp = GrowingLp(self._limits)
        lp.add(model.served_columns, model.costs, list(dive.servable.values()))
        lp.add(model.shortfalls, [-model.penalty] * len(model.shortfalls))
        lp.add(model.substitution_columns)
        self._substitutions = len(model.served_columns) + len(model.shortfalls)
        self._first = self._substitutions + len(model.substitutions)
        self.columns = Columns.of(model.candidates)
        self._known: set[tuple[int, ...]] = set()
        self._is_dropped = np.zeros(0, dtype=bool)
        self._count_what_is_open()

    def under(self, model: MasterModel) -> Master:
        """A master with the costs of `model`, and the columns and basis that this one has before a dive."""
        other = Master(model, self.dive)
        other.add(self.columns, cut=False)
        other.lp.start_from(self.lp)
        return other

    def _limits_left(self) -> dict[str, Range]:
        """The model's limits, with the fixed nodes moved to the right-hand side."""
        formulation, limits = self.model.formulation, dict(self.model.limits)
        for key, count in self.dive.held.items():
            low, high = limits[formulation.piece_rows[key]]
            limits[formulation.piece_rows[key]] = Range(low + count, high + count)
        # The row's slack stands for the empty configuration.
        at_most = {nodes: Range(-math.inf, nodes) for nodes in set(self.dive.open_nodes)}
        limits.update(zip(formulation.node_rows, map(at_most.__getitem__, self.dive.open_nodes), strict=True))
        return limits

    def _count_what_is_open(self) -> None:
        model = self.model
        self._is_open = np.array(self.dive.open_nodes) > 0
        self.states = self._is_open.nonzero()[0]
        """The node states that have open nodes."""
        self._wanted = self._by_row(self.dive.wanted({}))
        self._piece_rows = model.piece_rows[model.kinds[self.states], :-1]
        self.most = np.minimum(model.candidates.copies[self.states], self._wanted[self._piece_rows])
        """For each open state and piece, the most copies that are of use in one node."""

    def _by_row(self, pieces: Counter[PieceInDomain]) -> Floats:
        counts = np.zeros(len(self._limits) + 1)
        counts[[self.model.row_of[key] for key in pieces]] = list(pieces.values())
        return counts

    def _rows_of(self, columns: Columns) -> Numbers:
        return np.asarray(self.model.piece_rows[self.model.kinds[columns.states, None], columns.pieces])

    def add(self, columns: Columns, cut: bool = True) -> int:
        """Adds the columns that are new, each `cut` down to what is still wanted. Returns how many."""
        columns = columns[self._is_open[columns.states]]
        if cut:
            columns = columns.without(columns.beyond(self._wanted[self._rows_of(columns)]))
        new = {key: place for place, key in enumerate(columns.keys()) if key[1:] and key not in self._known}
        if new:
            self._known.update(new)
            columns = columns[np.array(list(new.values()))]
            self.lp.add_sparse(*self._matrix(columns))
            self.columns = Columns.joined([self.columns, columns])
            self._is_dropped = np.append(self._is_dropped, np.zeros(len(columns), dtype=bool))
        return len(new)

    def _matrix(self, columns: Columns) -> tuple[Numbers, Numbers, Numbers]:
        """A column has 1 in the `nodes` row of its state, and minus its copies in the row of each piece."""
        rows, count = (
            np.column_stack([self._rows_of(columns), self.model.node_rows[columns.states]]),
            len(self._limits),
        )
        cells, copies = np.unique(
            (np.arange(len(columns))[:, None] * count + rows)[rows != NO_ROW], return_counts=True
        )
        column, row = np.divmod(cells, count)
        values = np.where(row == self.model.node_rows[columns.states[column]], 1, -copies)
        return np.searchsorted(column, np.arange(len(columns))), row, values

    def follow_dive(self, substituted: Mapping[Substitution, int], earlier: Columns | None = None) -> None:
        """Takes in the state of `dive`, and cuts the columns down to what is wanted or `substituted`.

        `earlier` are columns to take back, where the dive has gone back a step.
        """
        basic = self.lp.basic() - self._first
        before, self._limits = self._limits, self._limits_left()
        for row, (old, new) in enumerate(zip(before.values(), self._limits.values(), strict=True)):
            if old != new:
                self.lp.limit_row(row, new)
        self.lp.limit_columns(np.arange(len(self.dive.servable)), np.array(list(self.dive.servable.values())))
        self._count_what_is_open()
        columns, of_use = self.columns, self._by_row(self.dive.wanted(substituted))
        stale = columns.beyond(of_use[self._rows_of(columns)]).any(axis=1) | ~self._is_open[columns.states]
        stale &= ~self._is_dropped
        self._drop(stale, basic[basic >= 0])
        again = columns[stale] if earlier is None else Columns.joined([columns[stale], earlier])
        self.add(again.without(again.beyond(of_use[self._rows_of(again)])), cut=False)

    def _drop(self, columns: Numbers, basic: Numbers) -> None:
        """Removes some columns. The `basic` ones are only held at 0 for now, so that the basis is kept."""
        self._known.difference_update(self.columns[columns].keys())
        self._is_dropped |= columns
        held = basic[self._is_dropped[basic]]
        self.lp.limit_columns(self._first + np.sort(held), np.zeros(len(held)))
        gone = self._is_dropped.copy()
        gone[held] = False
        self._remove(gone)

    def _remove(self, columns: Numbers) -> None:
        self.lp.remove(self._first + columns.nonzero()[0])
        self.columns, self._is_dropped = self.columns[~columns], self._is_dropped[~columns]

    def most_promising(self, vertex: Vertex) -> Numbers:
        """The places of the columns, from the nearest to being of use to the furthest."""
        costs = vertex.reduced_costs[self._first :] + (vertex.values[self._first :] > 0)
        return np.argsort(-costs, kind="stable")

    def prune(self, vertex: Vertex, keep: int) -> Vertex:
        """Removes the columns that are furthest from being of use, and returns the vertex without them."""
        worst = vertex.reduced_costs[self._first :] < -1e-9
        worst[self.most_promising(vertex)[:keep]] = False
        self._known.difference_update(self.columns[worst & ~self._is_dropped].keys())
        self._remove(worst)
        kept = np.append(np.ones(self._first, dtype=bool), ~worst)
        return replace(vertex, values=vertex.values[kept], reduced_costs=vertex.reduced_costs[kept])

    def _row_prices(self, vertex: Vertex) -> Floats:
        return np.append(np.maximum(vertex.duals, 0), 0)

    def piece_prices(self, vertex: Vertex) -> Floats:
        """For each open state and piece, the dual price of that piece there."""
        return self._row_prices(vertex)[self._piece_rows]

    def prices_by_kind(self, vertex: Vertex) -> Iterator[tuple[Numbers, Floats]]:
        """The open states of each kind of node, with the dual price of each piece there."""
        kinds, prices = self.model.kinds[self.states], self._row_prices(vertex)
        for kind in sorted(set(kinds.tolist())):
            yield self.states[kinds == kind], prices[self.model.piece_rows[kind, :-1]]

    def node_price(self, vertex: Vertex, state: int) -> float:
        """The dual price of one node in a state: the worth of its best column so far."""
        return float(vertex.duals[self.model.node_rows[state]])

    def gains(self, vertex: Vertex, columns: Columns) -> Floats:
        """By how much the pieces of each column are worth more than its node."""
        worth = self._row_prices(vertex)[self._rows_of(columns)].sum(axis=1)
        return np.asarray(worth - vertex.duals[self.model.node_rows[columns.states]])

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
        values = vertex.values[self._first :]
        places = np.flatnonzero(values > 1e-6)
        return list(
            zip(self.columns[places].listed(self.model.candidates), values[places].tolist(), strict=True)
        )

    def substituted(self, vertex: Vertex) -> dict[Substitution, int]:
        """How often the vertex makes each substitution that it makes at all, rounded up."""
        times = np.ceil(vertex.values[self._substitutions : self._first] - 1e-6)
        return {
            self.model.substitutions[each]: int(times[each]) for each in np.flatnonzero(times > 0).tolist()
        }

    def shortfall(self, vertex: Vertex) -> float:
        """By how much the vertex misses the minimums."""
        return float(vertex.values[len(self.dive.servable) : self._substitutions].sum())

    def served(self, vertex: Vertex) -> dict[ClassInDomain, float]:
        """How many requests of each class the vertex serves in each domain."""
        return dict(zip(self.dive.servable, vertex.values.tolist(), strict=False))
