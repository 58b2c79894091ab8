"""A packing whose nodes may be overloaded, and what each change would do to its penalty."""

from __future__ import annotations

import itertools

import numpy as np

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.local_search.movable import WAITING, Movable, Numbers
from cosa_lattice.allocation.local_search.rules import Conflicts, HardRules

DECAY = 0.002
"""The part of its rise that every weight loses when one is raised."""
REMOVAL = 0.5
"""The cost of leaving out a piece that only later goals count, so that a move is preferred."""


class Packing:
    """The node of each movable piece.

    A node's penalty is the weighted sum of its conflicts and of each amount that is overdrawn there. Only a
    packing with no penalty is a plan. `slack` is what is left above each minimum and below each limit.
    """

    def __init__(self, movable: Movable) -> None:
        self.movable, self.rules, self._conflicts = movable, HardRules(movable), Conflicts(movable)
        self.nodes: Numbers = np.full(len(movable.pieces), WAITING)
        self.slack = movable.slack - movable.worth[movable.start != WAITING].sum(axis=0)
        self.free = movable.room.copy()
        self._taken = np.zeros(len(movable.batch.options_of), dtype=np.intp)
        self._taken[list(itertools.compress(movable.batch.owner_of, movable.fixed))] = 1
        self._placeable = np.asarray(movable.masks.any(axis=1))[movable.mask_of]
        self._weights, self._conflict_weights = np.ones_like(self.free), np.ones(len(self.free))
        for piece, node in enumerate(movable.start.tolist()):
            self.put(piece, node)

    def put(self, piece: int, node: int) -> None:
        """Takes a piece to a node, or with `WAITING` out of the plan."""
        m = self.movable
        for place, count in ((int(self.nodes[piece]), -1), (node, 1)):
            if place != WAITING:
                self.free[place] -= count * m.amounts[piece]
                self._conflicts.add(piece, place, count)
                self.rules.add(piece, place, count)
                self._taken[m.owners[piece]] += count
                self.slack += count * m.worth[piece]
        self.nodes[piece] = node

    def waiting(self) -> Mask:
        """The pieces that could enter the plan, since no other option of their owner is in it."""
        return np.asarray((self._taken[self.movable.owners] == 0) & self._placeable)

    def culprits(self, node: int) -> Numbers:
        """The pieces of a node that add to its penalty."""
        held = (self.nodes == node).nonzero()[0]
        overdrawn = self.movable.amounts[held][:, self.free[node] < 0].any(axis=1)
        return np.asarray(held[overdrawn | (self._conflicts.of(held, node) > 0)])

    def raise_weights(self, node: int, culprits: Numbers) -> None:
        """Makes what is wrong with a node cost more."""
        self._weights[node, self.free[node] < 0] += 1
        self._conflict_weights[node] += self._conflicts.of(culprits, node).any()
        for weights in (self._weights, self._conflict_weights):
            weights += DECAY * (1 - weights)

    def arrivals(self, pieces: Numbers) -> Floats:
        """For each piece and each node, the penalty that it would add there."""
        m, conflicts = self.movable, self._conflicts
        costs = _change(self.free, -m.amounts[pieces, None], self._weights)
        costs += self._conflict_weights * conflicts.on_node[:, conflicts.kind[pieces]].T
        return np.where(m.masks[m.mask_of[pieces]], costs, np.inf)

    def departures(self, pieces: Numbers, node: int) -> Floats:
        """For each piece of a node, the change in penalty if it left."""
        costs = _change(self.free[node], self.movable.amounts[pieces], self._weights[node])
        return np.asarray(costs - self._conflict_weights[node] * self._conflicts.of(pieces, node))

    def swaps(self, pieces: Numbers, node: int, partners: Numbers) -> Floats:
        """For each piece of a node and each partner, the change in penalty if they changed places."""
        m, conflicts, there = self.movable, self._conflicts, self.nodes[partners]
        kinds, their_kinds = conflicts.kind[pieces, None], conflicts.kind[partners]
        freed, mutual = m.amounts[pieces, None] - m.amounts[partners], conflicts.between[kinds, their_kinds]
        here = _change(self.free[node], freed, self._weights[node]) + self._conflict_weights[node] * (
            conflicts.on_node[node, their_kinds] - mutual - conflicts.of(pieces, node)[:, None]
        )
        away = _change(self.free[there], -freed, self._weights[there]) + self._conflict_weights[there] * (
            conflicts.on_node[there, kinds] - mutual - conflicts.of(partners, there)
        )
        away[~m.masks[m.mask_of[pieces, None], there]] = np.inf
        away[:, there == WAITING] = self.replacements(pieces, partners[there == WAITING])
        away[m.mask_of[pieces, None] == m.mask_of[partners]] = np.inf  # equal pieces: nothing would change
        return np.asarray(here + away)

    def removals(self, pieces: Numbers) -> Floats:
        """For each piece: `REMOVAL` if the plan may do without it, or else infinity."""
        m = self.movable
        return np.where(m.optional[pieces] & (self.slack >= m.worth[pieces]).all(axis=1), REMOVAL, np.inf)

    def replacements(self, pieces: Numbers, waiting: Numbers) -> Floats:
        """For each piece and each that waits: 0 if the plan may have that one instead, or else infinity."""
        m, owners = self.movable, self.movable.owners[waiting]
        allowed = m.optional[pieces, None] & ((self._taken[owners] == 0) | (owners == m.owners[pieces, None]))
        allowed &= (self.slack + m.worth[waiting] >= m.worth[pieces, None]).all(axis=2)
        return np.where(allowed, 0, np.inf)


def _change(free: Floats, freed: Floats, weights: Floats) -> Floats:
    """The change in the weighted sum of what is overdrawn. Amounts are on the last axis."""
    return np.asarray(np.einsum("...r,...r->...", np.minimum(free, 0) - np.minimum(free + freed, 0), weights))
