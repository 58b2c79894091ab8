"""Rounds the pool model's linear optimum: a greedy fit of what it serves, in the pools that it chose."""

from __future__ import annotations

from collections import Counter

import numpy as np
from numpy.typing import NDArray

from cosa_lattice.allocation.batch.filling import Found, placed_pieces
from cosa_lattice.allocation.batch.pieces import Assignment, Piece, RequestClass
from cosa_lattice.allocation.batch.roles import Role
from cosa_lattice.allocation.formulations.objectives import Goal
from cosa_lattice.allocation.formulations.pool_model import PoolModel
from cosa_lattice.allocation.node.packing import tightest
from cosa_lattice.allocation.search.fits import BestFit, Cursors
from cosa_lattice.allocation.search.greedy import in_goal_order
from cosa_lattice.allocation.search.repair import legal_part
from cosa_lattice.milp.formulation import Values, family_of
from cosa_lattice.milp.rows import RowsByName
from cosa_lattice.stopping import Deadline

URGENCY = 6
"""A request of a higher priority goes as early as one this many times its size, so that it finds room."""
HEAD_START = 1000
"""What it is worth to the linear program, beside one of the priority in hand."""
WASTE = 0.02
"""The part of each pool's resources that is left out of the linear program, since no fit uses them all."""


def rounded(model: PoolModel, goal: Goal, plan: Assignment, deadline: Deadline) -> Assignment:
    """A legal assignment near the linear optimum of `model` for a goal. The model is of no use afterwards.

    Of `plan` it keeps the requests of higher priorities that have rules, since a greedy fit may lose those.
    """
    batch, priority = model.batch, goal.priority or 0
    higher = [c for c in batch.classes if c.priority > priority]
    rules = {rule for c in higher for rule in _role(c).holds if rule.kind != "away"}
    kept = {c for c in higher if _role(c).holds or c.gang is not None}
    kept.update(c for c in batch.classes if not rules.isdisjoint(_role(c).matches))
    start = legal_part(
        batch, [placed if c in kept else None for c, placed in zip(batch.class_of, plan, strict=True)]
    )
    pool_of = np.zeros(len(batch.states), dtype=np.intp)
    for p, pool in enumerate(model.pools):
        pool_of[[node for state in pool.counts for node in model.candidates.free.nodes[state]]] = p
    placed = Counter((piece, int(pool_of[node])) for _, piece, (node, _) in placed_pieces(batch, start))
    objective = model.total(goal) + model.weighted_served({c.index: HEAD_START for c in higher})
    values = _with_waste(model, placed).maximise(objective, deadline, relax=True).values
    fit = _GuidedFit(model, values, start, pool_of, placed)
    sizes = [fit.size(c) for c in batch.classes]

    def turn(option: int) -> tuple[float, ...]:
        c = batch.class_of[option]
        return -c.demand.first_piece.need.size, -sizes[c.index] * (URGENCY if c.priority > priority else 1)

    served = [sum(values.get(y.name, 0) for y in each) for each in model.served_of_class]
    chosen: list[int] = []
    for c in batch.classes:
        # The classes of one request's options share their members, so each takes the next ones.
        first = sum(int(served[each.index] + 0.01) for each in c.siblings[: c.siblings.index(c)])
        chosen += c.members[first : first + int(served[c.index] + 0.01)]
    fit.fill(sorted(chosen, key=turn), deadline, by_priority=False)
    return BestFit(batch, fit.assignment).fill(in_goal_order(batch, [-size for size in sizes]), deadline)


def _with_waste(model: PoolModel, placed: Counter[tuple[Piece, int]]) -> PoolModel:
    """The model with some pieces in their pools, less room for the others, and no minimum for any goal."""
    for (piece, p), count in placed.items():
        model.holds[model.pools[p]][piece].lowBound = count
    rows = RowsByName(model.problem)
    for name, row in list(rows.items()):
        if family_of(name) == "earlier_goal":
            del rows[name]
        elif family_of(name) == "resources":
            room, taken = -row.constant, sum((h.lowBound or 0) * amount for h, amount in row.items())
            row.changeRHS(room - WASTE * (room - taken))
    return model


def _role(c: RequestClass) -> Role:
    return c.demand.first_piece.role


class _GuidedFit(BestFit):
    """Gives each piece a pool that the solution gives it, and the node there that stays best balanced.

    That is the node whose scarcest resource, beside what the pool still has to take of it, is left largest.
    """

    def __init__(
        self,
        model: PoolModel,
        values: Values,
        start: Assignment,
        pool_of: NDArray[np.intp],
        placed: Counter[tuple[Piece, int]],
    ) -> None:
        super().__init__(model.batch, start)
        self._pool_of, pieces = pool_of, model.batch.pieces
        self._amounts = {p: np.array([*p.resources, p.need.size], dtype=float) for p in pieces}
        self._due = {piece: np.zeros(len(model.pools)) for piece in pieces}
        for p, pool in enumerate(model.pools):
            for piece, h in model.holds[pool].items():
                self._due[piece][p] = values.get(h.name, 0) - placed[piece, p]
        self._load = np.array(list(self._amounts.values())).T @ np.array(list(self._due.values())).clip(0)
        self._scale = 1 / np.maximum(self._load.sum(axis=1), 1)

    def size(self, c: RequestClass) -> float:
        """The fractions that one request takes of all that is to be placed, summed over the resources."""
        return sum(
            float(self._amounts[piece] @ self._scale) * count for piece, count in c.demand.counts.items()
        )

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
