"""Rounds the pool model's linear optimum: a greedy fit that serves what it serves, in the pools that it chose."""

from __future__ import annotations

from collections import Counter

import numpy as np

from cosa_lattice.allocation.batch.pieces import Assignment, Piece, RequestClass
from cosa_lattice.allocation.batch.roles import Role
from cosa_lattice.allocation.formulations.pool_model import PoolModel
from cosa_lattice.allocation.node.packing import tightest
from cosa_lattice.allocation.search.filling import Found, placed_pieces
from cosa_lattice.allocation.search.fits import BestFit, Cursors
from cosa_lattice.allocation.search.greedy import queue
from cosa_lattice.allocation.search.repair import legal_part
from cosa_lattice.milp.formulation import Values
from cosa_lattice.stopping import Deadline

URGENCY = 6
"""A request of a higher priority goes as early as one this many times its size, so that it finds room."""


def rounded(model: PoolModel, values: Values, plan: Assignment, priority: int, deadline: Deadline) -> Assignment:
    """A legal assignment near the solution `values`.

    Of `plan` it keeps the requests above `priority` that depend on others, since a greedy fit may lose those.
    """
    batch = model.batch
    needed = {r for c in batch.classes if c.priority > priority for r in _role(c).holds if r.kind != "away"}
    kept = {c for c in batch.classes if not needed.isdisjoint((*_role(c).holds, *_role(c).matches))}
    start = legal_part(batch, [placed if c in kept else None for c, placed in zip(batch.class_of, plan, strict=True)])
    fit = _GuidedFit(model, values, start)
    served = [sum(values.get(y.name, 0) for y in each) for each in model.served_of_class]
    sizes = [fit.size(c) for c in batch.classes]
    chosen = [option for c in batch.classes for option in c.members[: int(served[c.index] + 0.01)]]

    def turn(option: int) -> tuple[float, ...]:
        c = batch.class_of[option]
        return -c.demand.first_piece.need.size, -sizes[c.index] * (URGENCY if c.priority > priority else 1)

    fit.fill(sorted(chosen, key=turn), deadline, by_priority=False)
    return BestFit(batch, fit.assignment).fill(queue(batch, [-size for size in sizes]), deadline)


def _role(c: RequestClass) -> Role:
    return c.demand.first_piece.role


class _GuidedFit(BestFit):
    """Gives each piece a pool that the solution gives it, and the node there that stays best balanced.

    That is the node whose scarcest resource, beside what the pool still has to take of it, is left largest.
    """

    def __init__(self, model: PoolModel, values: Values, assignment: Assignment) -> None:
        batch, free = model.batch, model.candidates.free
        super().__init__(batch, assignment)
        self._pool_of = np.zeros(len(batch.states), dtype=np.intp)
        self._amounts = {p: np.array([*p.resources, p.need.size], dtype=float) for p in batch.pieces}
        self._due = {piece: np.zeros(len(model.pools)) for piece in batch.pieces}
        for p, pool in enumerate(model.pools):
            self._pool_of[[node for state in pool.counts for node in free.nodes[state]]] = p
            for piece, h in model.holds[pool].items():
                self._due[piece][p] = values.get(h.name, 0)
        for (piece, node), count in Counter((p, n) for _, p, (n, _) in placed_pieces(batch, assignment)).items():
            self._due[piece][self._pool_of[node]] -= count
        self._load = sum(np.outer(self._amounts[piece], due.clip(0)) for piece, due in self._due.items())
        self._scale = 1 / np.maximum(np.asarray(self._load).sum(axis=1), 1)

    def size(self, c: RequestClass) -> float:
        """The fractions that one request takes of all that is to be placed, summed over the resources."""
        return sum(float(self._amounts[piece] @ self._scale) * count for piece, count in c.demand.counts.items())

    def _find(self, piece: Piece, nodes: list[int], cursors: Cursors) -> Found | None:
        chosen = np.array(nodes)[self._candidates(piece, nodes)]
        pools, amounts = self._pool_of[chosen], self._amounts[piece]
        used = amounts > 0
        left = self.nodes.free[: len(amounts)][used][:, chosen] - amounts[used, None]
        balance = (left / np.maximum(self._load[used][:, pools], 1)).min(axis=0, initial=1)
        due = self._due[piece][pools]
        for node in chosen[np.lexsort((-balance, -due.clip(0, 0.5)))].tolist():
            if found := self.nodes.chosen(piece, node, tightest):
                self._due[piece][self._pool_of[node]] -= 1
                self._load[:, self._pool_of[node]] -= amounts
                return found
        return None
