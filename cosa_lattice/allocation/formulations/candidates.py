"""The part of a batch that is worth modelling."""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.batch.pieces import Demand, Piece, RequestClass, times_covered
from cosa_lattice.allocation.batch.roles import NO_ROLE
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.formulations.objectives import Goal
from cosa_lattice.allocation.formulations.solution import ClassInDomain, PieceInDomain, pieces_for
from cosa_lattice.allocation.node.device_state import NOTHING, DeviceNeed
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
        self.settled: dict[int, int] = {}
        """By class, how many are taken of those that a model leaves as they are."""
        self.stand_ins: dict[Piece, Piece | None] = {}

    def of_classes(self, classes: Collection[RequestClass], served: Sequence[int]) -> Candidates:
        """Some of the classes, which share no piece with the others. Of the others, so many stay served."""
        part = copy.copy(self)
        part.servable = {key: most for key, most in self.servable.items() if key[0] in classes}
        part.wanted = pieces_for(part.servable)
        kept = {piece for piece, _ in part.wanted}
        columns = [place for place, piece in enumerate(self.pieces) if piece in kept]
        part.pieces, part.copies = [self.pieces[place] for place in columns], self.copies[:, columns]
        part.settled = {
            c.index: served[c.index] for c in self.batch.classes if served[c.index] and c not in classes
        }
        return part

    def with_moves_relaxed(self) -> Candidates:
        """A relaxation, in which work that moves needs only its devices, of any node that takes work."""
        batch, part = self.batch, copy.copy(self)
        moving = {piece for c in batch.classes if c.action == "move" for piece in c.demand.counts}
        moving -= {piece for demand in batch.demands for piece in demand.counts}
        plain: dict[DeviceNeed, Piece] = {}
        part.stand_ins, copies = {}, dict(zip(self.pieces, self.copies.T, strict=True))
        for piece in (each for each in self.pieces if each in moving):
            own = copies.pop(piece)
            if piece.need is not NOTHING and piece.need not in plain:
                index, none = len(batch.pieces) + len(plain), (0,) * len(piece.resources)
                plain[piece.need] = replace(piece, index=index, resources=none, within=None, role=NO_ROLE)
            if stand_in := part.stand_ins.setdefault(piece, plain.get(piece.need)):
                copies[stand_in] = np.minimum(copies.get(stand_in, 0) + own, self.free.by_need(piece.need))
        part.wanted = Counter()
        for (piece, domain), most in self.wanted.items():
            if key := part.modelled(piece, domain):
                part.wanted[key] += most
        part.pieces, part.copies = list(copies), np.array(list(copies.values())).T
        return part

    def modelled(self, piece: Piece, domain: str | None) -> PieceInDomain | None:
        """What a model puts on nodes for a piece: the piece, a stand-in, or nothing."""
        if piece not in self.stand_ins:
            return piece, domain
        return (stand_in, None) if (stand_in := self.stand_ins[piece]) else None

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
