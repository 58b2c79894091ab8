"""The part of a batch that is worth modelling."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

import numpy as np

from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.batch.indexed import Demand, Piece
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.formulations.solution import ClassInDomain, PieceInDomain


class Candidates:
    """The requests that the cluster, as it stands, might serve."""

    def __init__(self, order: RequestOrder) -> None:
        self.order, self.batch, self.free = order, order.batch, order.now
        most = {demand: self._most(demand) for demand in self.batch.demands}
        self.servable: dict[ClassInDomain, int] = {
            (c, domain): min(times, len(c.members))
            for c in self.batch.classes
            for domain, times in most[c.demand].items()
        }
        """The most requests of a class that each domain could serve."""
        self.most = [min(len(c.members), sum(most[c.demand].values())) for c in self.batch.classes]
        self.wanted_pieces: Counter[PieceInDomain] = Counter()
        for (request_class, domain), times in self.servable.items():
            for piece, count in request_class.demand.counts.items():
                self.wanted_pieces[piece, domain] += count * times
        self.pieces: list[Piece] = sorted(
            {piece for piece, _ in self.wanted_pieces}, key=lambda piece: piece.index
        )

    def _most(self, demand: Demand) -> dict[str | None, int]:
        hopeless = demand not in self.order.place or (
            len(demand.counts) > 1 and self.free.serves(demand) is False
        )
        return {} if hopeless else self.free.most(demand)

    @cached_property
    def wanted(self) -> Floats:
        """For each site and piece, how many are needed in that site's domain."""
        by_type = {
            node_type: [
                self.wanted_pieces[piece, piece.domain(node_type)] if piece.accepts(node_type) else 0
                for piece in self.pieces
            ]
            for node_type in self.batch.node_types
        }
        return np.array([by_type[state.node_type] for state in self.free.states], dtype=float)

    @cached_property
    def copies(self) -> Floats:
        """For each site and piece, an upper bound on the useful copies in one node."""
        held = np.array([self.free.copies(piece) for piece in self.pieces]).reshape(self.wanted.shape[::-1])
        return np.asarray(np.minimum(held.T, self.wanted))
