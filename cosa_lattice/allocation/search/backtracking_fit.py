"""A fit that goes back on its choices of nodes, so that a refusal is not put down to a rule in error."""

from __future__ import annotations

from collections.abc import Sequence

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
        return self._depth_first(list(demand.pieces), nodes)

    def _depth_first(self, pieces: Sequence[Piece], nodes: list[int]) -> list[PiecePlacement] | None:
        if not pieces:
            return []
        piece, mark = pieces[0], self.nodes.mark()
        for place in self._candidates(piece, nodes).nonzero()[0].tolist():
            check_time()
            if not self._tries_left:
                break
            self._tries_left -= 1
            if found := self._try(piece, nodes[place]):
                first = self.nodes.put(piece, found)
                if (others := self._depth_first(pieces[1:], nodes)) is not None:
                    return [first, *others]
                self.nodes.undo(mark)
        return None
