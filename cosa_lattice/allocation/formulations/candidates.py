"""The part of a batch that is worth modelling."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

import numpy as np

from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.batch.pieces import Demand, Piece, times_covered
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.formulations.objectives import Goal
from cosa_lattice.allocation.formulations.solution import ClassInDomain, PieceInDomain, pieces_for
from cosa_lattice.allocation.time_limit import in_time


class Candidates:
    """The requests that the cluster, as it stands, might serve, with upper bounds from counting."""

    def __init__(self, order: RequestOrder) -> None:
        self.order, self.batch, self.free = order, order.batch, order.now
        batch = self.batch
        fitting = {demand: self._most(demand) for demand in dict.fromkeys(c.demand for c in batch.classes)}
        allowed = [times_covered(batch.side_limits, c.side_weights, len(c.members)) for c in batch.classes]
        self.servable: dict[ClassInDomain, int] = {
            (c, domain): min(times, allowed[c.index])
            for c in in_time(batch.classes)
            for domain, times in fitting[c.demand].items()
            if allowed[c.index]
        }
        """The most requests of a class that each domain could serve."""
        self.most = [min(allowed[c.index], sum(fitting[c.demand].values())) for c in batch.classes]
        """The most requests of each class that could be served."""
        self.wanted: Counter[PieceInDomain] = pieces_for(self.servable)
        """The most of each piece that each domain could be asked for."""
        self.pieces: list[Piece] = sorted({piece for piece, _ in self.wanted}, key=lambda piece: piece.index)

    def _most(self, demand: Demand) -> dict[str | None, int]:
        hopeless = demand in self.order.never_fit or (
            len(demand.counts) > 1 and not demand.first_piece.role.stays and self.free.serves(demand) is False
        )
        return {} if hopeless else self.free.most(demand)

    def counted_bound(self, goal: Goal) -> int:
        """The most that a goal could reach, if each request could be served whenever it fits alone."""
        classes, total = self.batch.classes, 0
        for first in {classes[index].siblings[0] for index in goal.weights}:
            left = len(first.members)
            for weight, index in sorted(
                ((goal.weights.get(c.index, 0), c.index) for c in first.siblings), reverse=True
            ):
                times = min(left, self.most[index])
                total, left = total + max(weight, 0) * times, left - times
        return total

    @cached_property
    def copies(self) -> Floats:
        """For each node state and piece, an upper bound on the useful copies in one node."""
        by_type = {
            each: [self.wanted[p, p.domain(each)] if p.accepts(each) else 0 for p in self.pieces]
            for each in in_time(self.batch.node_types)
        }
        rows = {each: np.array(row, dtype=float) for each, row in in_time(by_type.items())}
        wanted = np.array([rows[state.node_type] for state in self.free.states])
        held = np.array([self.free.copies(piece) for piece in self.pieces]).reshape(wanted.shape[::-1])
        return np.asarray(np.minimum(held.T, wanted))
