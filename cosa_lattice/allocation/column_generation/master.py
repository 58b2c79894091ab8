"""The configuration model as a linear program, over the configurations that are known so far."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.objectives import GoalMinimum
from cosa_lattice.allocation.formulations.solution import ClassInDomain, Configuration, PieceInDomain
from cosa_lattice.milp.growing import GrowingLp, Vertex

Column = tuple[int, Configuration]
"""A site, and what one node of it holds."""


@dataclass(frozen=True)
class MasterObjective:
    """The worth of one request of each class, and floors whose shortfall costs `penalty` a unit."""

    worth: Mapping[int, float]
    minimums: Sequence[GoalMinimum]
    penalty: float


@dataclass
class DiveState:
    """What is still open once some nodes have been given their configurations."""

    nodes: list[int]
    servable: dict[ClassInDomain, int]
    fixed: Counter[Column] = field(default_factory=Counter)
    supplied: Counter[PieceInDomain] = field(default_factory=Counter)

    def fix(self, column: Column, count: int, supply: Mapping[PieceInDomain, int]) -> None:
        self.nodes[column[0]] -= count
        self.fixed[column] += count
        self.supplied.update(supply)

    def wanted(self) -> Counter[PieceInDomain]:
        wanted_pieces: Counter[PieceInDomain] = Counter()
        for (request_class, domain), most in self.servable.items():
            for piece, count in request_class.demand.counts.items():
                wanted_pieces[piece, domain] += count * most
        return wanted_pieces - self.supplied


class Master:
    """A row for each need, site, class with several domains, and floor. Seats are the first columns."""

    def __init__(self, candidates: Candidates, objective: MasterObjective, dive: DiveState) -> None:
        self.candidates, self.dive, self.wanted = candidates, dive, dive.wanted()
        self.rows = {key: row for row, key in enumerate(candidates.wanted_pieces)}
        self.states = np.array(dive.nodes).nonzero()[0]
        self._site_rows = {state: len(self.rows) + place for place, state in enumerate(self.states.tolist())}
        limits = [float(dive.supplied[key]) for key in self.rows] + [dive.nodes[s] for s in self.states]
        servable = [
            {self.rows[p, domain]: float(n) for p, n in c.demand.counts.items()}
            for c, domain in dive.servable
        ]
        shortfalls = self._add_side_rows(objective, limits, servable)
        self.lp = GrowingLp(limits)
        self.lp.add(
            servable,
            [objective.worth.get(c.index, 0.0) for c, _ in dive.servable],
            list(dive.servable.values()),
        )
        if shortfalls:
            self.lp.add(shortfalls, [-objective.penalty] * len(shortfalls))
        self._seats = [
            (objective.worth.get(c.index, 0.0), column)
            for (c, _), column in zip(dive.servable, servable, strict=True)
        ]
        self._limits = limits
        self.first = len(servable) + len(shortfalls)
        self.columns: dict[Column, None] = {}
        by_type = {
            node_type: [
                self.rows.get((p, p.domain(node_type)), 0) if p.accepts(node_type) else 0
                for p in candidates.pieces
            ]
            for node_type in candidates.batch.node_types
        }
        rows = [by_type[candidates.free.states[state].node_type] for state in self.states]
        self._piece_rows = np.array(rows, dtype=np.intp).reshape(len(self.states), len(candidates.pieces))
        wanted = np.array([self.wanted[key] for key in self.rows], dtype=float)
        self.most = np.minimum(candidates.copies[self.states], wanted[self._piece_rows])
        """By open site and piece."""

    def _add_side_rows(
        self, objective: MasterObjective, limits: list[float], servable: list[dict[int, float]]
    ) -> list[dict[int, float]]:
        once: dict[int, int] = {}
        by_class: dict[int, list[dict[int, float]]] = {}
        for (request_class, domain), column in zip(self.dive.servable, servable, strict=True):
            by_class.setdefault(request_class.index, []).append(column)
            if domain is not None:
                if request_class.index not in once:
                    once[request_class.index] = len(limits)
                    limits.append(self.candidates.most[request_class.index])
                column[once[request_class.index]] = 1
        shortfalls = []
        for floor in objective.minimums:
            scale = max(floor.goal.weights.values(), default=1)
            for index, weight in floor.goal.weights.items():
                for column in by_class.get(index, ()) if weight / scale > 1e-8 else ():
                    column[len(limits)] = -weight / scale
            shortfalls.append({len(limits): -1.0})
            limits.append(-floor.least / scale)
        return shortfalls

    def add(self, columns: Iterable[Column]) -> int:
        """Adds the new ones, each cut down to what is still wanted. Returns how many that is."""
        entries = []
        for state, pieces in columns:
            if state in self._site_rows:
                node_type = self.candidates.free.states[state].node_type
                counts = {p: min(n, self.wanted[p, p.domain(node_type)]) for p, n in Counter(pieces).items()}
                column = state, tuple(piece for piece, count in counts.items() for _ in range(count))
                if column[1] and column not in self.columns:
                    self.columns[column] = None
                    entry = {self.rows[p, p.domain(node_type)]: -float(n) for p, n in counts.items() if n}
                    entries.append({**entry, self._site_rows[state]: 1.0})
        if entries:
            self.lp.add(entries)
        return len(entries)

    def prune(self, vertex: Vertex, keep: int) -> None:
        """Drops the columns that are furthest from being of use."""
        costs = vertex.reduced_costs[self.first :]
        worst = np.sort(np.argsort(-costs, kind="stable")[keep:])
        worst = worst[costs[worst] < -1e-9]
        columns = list(self.columns)
        for index in worst.tolist():
            del self.columns[columns[index]]
        self.lp.remove((worst + self.first).tolist())

    def piece_prices(self, duals: Floats) -> Floats:
        return np.maximum(duals[self._piece_rows], 0)

    def site_prices(self, duals: Floats) -> Floats:
        return duals[len(self.rows) : len(self.rows) + len(self.states)]

    def worth_of_requests(self, duals: Floats) -> float:
        """The Lagrangian bound at these prices, but for the worth of what the nodes hold."""
        side = len(self.rows) + len(self.states)
        gains = (worth - sum(duals[row] * n for row, n in column.items()) for worth, column in self._seats)
        total = sum(
            max(gain, 0) * most for gain, most in zip(gains, self.dive.servable.values(), strict=True)
        )
        return float(total + duals[side:] @ np.array(self._limits[side:]))

    def in_use(self, vertex: Vertex) -> list[tuple[Column, float]]:
        values = vertex.values[self.first :].tolist()
        return [(column, value) for column, value in zip(self.columns, values, strict=False) if value > 1e-6]

    def shortfall(self, vertex: Vertex) -> float:
        return float(vertex.values[len(self.dive.servable) : self.first].sum())

    def served(self, vertex: Vertex) -> dict[ClassInDomain, float]:
        return dict(zip(self.dive.servable, vertex.values.tolist(), strict=False))
