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
    floors: Sequence[GoalMinimum]
    penalty: float


@dataclass
class DiveState:
    """What is still open once some nodes have been given their configurations."""

    nodes: list[int]
    seats: dict[ClassInDomain, int]
    fixed: Counter[Column] = field(default_factory=Counter)
    supplied: Counter[PieceInDomain] = field(default_factory=Counter)

    def fix(self, column: Column, count: int, supply: Mapping[PieceInDomain, int]) -> None:
        self.nodes[column[0]] -= count
        self.fixed[column] += count
        self.supplied.update(supply)

    def wanted(self) -> Counter[PieceInDomain]:
        needs: Counter[PieceInDomain] = Counter()
        for (request_class, domain), most in self.seats.items():
            for piece, count in request_class.demand.counts.items():
                needs[piece, domain] += count * most
        return needs - self.supplied


class Master:
    """A row for each need, site, class with several domains, and floor. Seats are the first columns."""

    def __init__(self, scope: Candidates, aim: MasterObjective, remainder: DiveState) -> None:
        self.scope, self.remainder, self.wanted = scope, remainder, remainder.wanted()
        self.rows = {need: row for row, need in enumerate(scope.needs)}
        self.sites = np.array(remainder.nodes).nonzero()[0]
        self._site_rows = {site: len(self.rows) + place for place, site in enumerate(self.sites.tolist())}
        limits = [float(remainder.supplied[need]) for need in self.rows] + [
            remainder.nodes[s] for s in self.sites
        ]
        seats = [
            {self.rows[p, domain]: float(n) for p, n in c.demand.counts.items()}
            for c, domain in remainder.seats
        ]
        shortfalls = self._add_side_rows(aim, limits, seats)
        self.lp = GrowingLp(limits)
        self.lp.add(
            seats, [aim.worth.get(c.index, 0.0) for c, _ in remainder.seats], list(remainder.seats.values())
        )
        if shortfalls:
            self.lp.add(shortfalls, [-aim.penalty] * len(shortfalls))
        self._seats = [
            (aim.worth.get(c.index, 0.0), column)
            for (c, _), column in zip(remainder.seats, seats, strict=True)
        ]
        self._limits = limits
        self.first = len(seats) + len(shortfalls)
        self.columns: dict[Column, None] = {}
        by_kind = {
            kind: [self.rows.get((p, p.domain(kind)), 0) if p.accepts(kind) else 0 for p in scope.pieces]
            for kind in scope.batch.kinds
        }
        rows = [by_kind[scope.survey.sites[site].kind] for site in self.sites]
        self._piece_rows = np.array(rows, dtype=np.intp).reshape(len(self.sites), len(scope.pieces))
        wanted = np.array([self.wanted[need] for need in self.rows], dtype=float)
        self.most = np.minimum(scope.copies[self.sites], wanted[self._piece_rows])
        """By open site and piece."""

    def _add_side_rows(
        self, aim: MasterObjective, limits: list[float], seats: list[dict[int, float]]
    ) -> list[dict[int, float]]:
        once: dict[int, int] = {}
        by_class: dict[int, list[dict[int, float]]] = {}
        for (request_class, domain), column in zip(self.remainder.seats, seats, strict=True):
            by_class.setdefault(request_class.index, []).append(column)
            if domain is not None:
                if request_class.index not in once:
                    once[request_class.index] = len(limits)
                    limits.append(self.scope.most[request_class.index])
                column[once[request_class.index]] = 1
        shortfalls = []
        for floor in aim.floors:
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
        for site, pieces in columns:
            if site in self._site_rows:
                kind = self.scope.survey.sites[site].kind
                counts = {p: min(n, self.wanted[p, p.domain(kind)]) for p, n in Counter(pieces).items()}
                column = site, tuple(piece for piece, count in counts.items() for _ in range(count))
                if column[1] and column not in self.columns:
                    self.columns[column] = None
                    entry = {self.rows[p, p.domain(kind)]: -float(n) for p, n in counts.items() if n}
                    entries.append({**entry, self._site_rows[site]: 1.0})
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
        return duals[len(self.rows) : len(self.rows) + len(self.sites)]

    def worth_of_requests(self, duals: Floats) -> float:
        """The Lagrangian bound at these prices, but for the worth of what the nodes hold."""
        side = len(self.rows) + len(self.sites)
        gains = (worth - sum(duals[row] * n for row, n in column.items()) for worth, column in self._seats)
        total = sum(
            max(gain, 0) * most for gain, most in zip(gains, self.remainder.seats.values(), strict=True)
        )
        return float(total + duals[side:] @ np.array(self._limits[side:]))

    def in_use(self, vertex: Vertex) -> list[tuple[Column, float]]:
        values = vertex.values[self.first :].tolist()
        return [(column, value) for column, value in zip(self.columns, values, strict=False) if value > 1e-6]

    def shortfall(self, vertex: Vertex) -> float:
        return float(vertex.values[len(self.remainder.seats) : self.first].sum())

    def served(self, vertex: Vertex) -> dict[ClassInDomain, float]:
        return dict(zip(self.remainder.seats, vertex.values.tolist(), strict=False))
