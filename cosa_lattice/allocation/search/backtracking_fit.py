"""A fit that goes back on its choices of nodes, so that a refusal is not put down to a rule in error."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cosa_lattice.allocation.batch.pieces import Demand, Piece, PiecePlacement
from cosa_lattice.allocation.search.fits import TightFit
from cosa_lattice.allocation.time_limit import check_time

TRIES = 64
"""The places that are tried for the pieces of one option, once the greedy fit has failed."""


class BacktrackingFit(TightFit):
    """A tight fit whose `would_take` tries other nodes for a piece, if its rules bar the later pieces."""

    _tries_left = 0

    def would_take(self, option: int) -> bool:
        """Whether an option fits as things stand, with no regard to its gang. Nothing is changed."""
        self._tries_left = TRIES
        return super().would_take(option)

    def _jointly(self, demand: Demand, nodes: list[int]) -> list[PiecePlacement] | None:
        placed = super()._jointly(demand, nodes)
        if placed or not 1 < demand.piece_count <= self._tries_left:
            return placed
        pieces = demand.pieces
        placed = self._depth_first(pieces, nodes, [], spread_at_once=True)
        if not placed and pieces[0].role.spreads:
            # Two spreads can both hold in the end, though each order of the pieces breaks one on the way.
            self._tries_left = TRIES
            placed = self._depth_first(pieces, nodes, [], spread_at_once=False)
        return placed

    def _depth_first(
        self, pieces: Sequence[Piece], nodes: list[int], placed: list[PiecePlacement], spread_at_once: bool
    ) -> list[PiecePlacement] | None:
        """A place for each of `pieces`, of which the first are `placed` already."""
        counts = self.nodes.counts
        if len(placed) == len(pieces):
            used = [each.node for each in placed]
            return placed if spread_at_once or counts.is_spread(pieces[0].role, used) else None
        piece, mark = pieces[len(placed)], self.nodes.mark()
        masks = self.nodes.worth_trying(piece), counts.allowed(piece.role, spread_at_once), self._only
        candidates = np.all([mask for mask in masks if mask is not None], axis=0)
        for place in candidates[nodes].nonzero()[0].tolist():
            check_time()
            if not self._tries_left:
                break
            self._tries_left -= 1
            if found := self._try(piece, nodes[place]):
                more = [*placed, self.nodes.put(piece, found)]
                if whole := self._depth_first(pieces, nodes, more, spread_at_once):
                    return whole
                self.nodes.undo(mark)
        return None
