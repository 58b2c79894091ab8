"""The cluster at one time, now or to come, while jobs are tried on it."""

from __future__ import annotations

from collections.abc import MutableMapping
from typing import NamedTuple

import numpy as np

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.free_capacity import PLENTY, Floats
from cosa_lattice.allocation.batch.pieces import NodeState, Piece, PiecePlacement, covers, minus
from cosa_lattice.allocation.batch.roles import NO_ROLE, PairRule, Role
from cosa_lattice.allocation.batch.rule_counts import RuleCounts
from cosa_lattice.allocation.node.device_state import DeviceChoice
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.replay.engine.job_types import (
    LARGEST_SHARE,
    ROUNDED_DOWN,
    Charges,
    Holding,
    JobTypes,
    free_vector,
)


class Mark(NamedTuple):
    """A point to which a snapshot can go back."""

    pieces: int
    charges: int


class Snapshot:
    """Each node's state, the counts of the rules between pieces, and what is left of the queues' amounts.

    `free` has a column for each node. If `rules` are given, no others are counted.
    """

    def __init__(
        self,
        types: JobTypes,
        states: MutableMapping[int, NodeState],
        free: Floats,
        left: list[Quantity],
        rules: list[PairRule] | None = None,
    ) -> None:
        self.types, self.states, self.free, self.left, self._rules = types, states, free, left, rules
        self.counts = RuleCounts(types.rules if rules is None else rules)
        self.ended: set[int] = set()
        """Of a time to come: the jobs that run now and will have ended, if that matters."""
        self._pieces: list[tuple[Role, int, NodeState]] = []
        self._charges: list[Charges] = []

    def set_state(self, node: int, state: NodeState) -> None:
        """Gives a node a state, with no way back."""
        self.states[node], self.free[:, node] = state, free_vector(state)

    def put(self, piece: Piece, node: int, choice: DeviceChoice, role: Role | None = None) -> PiecePlacement:
        """Puts a piece on devices that have room for it. A `role` takes the place of its own."""
        self._pieces.append((role or piece.role, node, self.states[node]))
        self.set_state(node, with_piece(self.states[node], piece, choice))
        self.count(role or piece.role, node)
        return PiecePlacement(node, choice)

    def charge(self, charges: Charges) -> None:
        """Takes some amounts of the queues."""
        if charges:
            self._charges.append(charges)
            add_charges(self.left, charges, -1)

    def add(self, holding: Holding, role: Role | None = None) -> None:
        """Puts on all that a job holds."""
        for piece, (node, choice) in zip(holding.pieces, holding.places, strict=True):
            self.put(piece, node, choice, role)
        self.charge(holding.charges)

    def take(self, holding: Holding, only: Mask | None = None) -> bool:
        """Puts on all that a job holds if that is free, on `only` some nodes, and breaks no rule."""
        mark = self.mark()
        for piece, (node, choice) in zip(holding.pieces, holding.places, strict=True):
            node_type, devices, resources = self.states[node]
            is_free = covers(resources, piece.resources) and node_type.hardware.allows(
                devices, piece.need, choice
            )
            if not (is_free and self.permitted(piece)[node] and (only is None or only[node])):
                break
            self.put(piece, node, choice)
        else:
            if self.is_within_limits(holding.charges):
                self.charge(holding.charges)
                return True
        self.undo(mark)
        return False

    def count(self, role: Role, node: int, pieces: int = 1) -> None:
        """Counts pieces on a node towards the rules of their role."""
        if role is NO_ROLE or not (role.holds or role.matches):
            return
        if self._rules is not None:
            holds, matches = (tuple(r for r in own if r in self._rules) for own in (role.holds, role.matches))
            role = Role(holds, matches, stays=role.stays, spreads=role.spreads)
        self.counts.add(role, node, pieces)

    def mark(self) -> Mark:
        """The point to which `undo` can go back."""
        return Mark(len(self._pieces), len(self._charges))

    def undo(self, mark: Mark) -> None:
        """Takes off all that was put and charged since `mark`."""
        while len(self._pieces) > mark.pieces:
            role, node, state = self._pieces.pop()
            self.set_state(node, state)
            self.count(role, node, -1)
        while len(self._charges) > mark.charges:
            add_charges(self.left, self._charges.pop())

    def keep(self) -> None:
        """Forgets the way back."""
        self._pieces.clear()
        self._charges.clear()

    def is_within_limits(self, charges: Charges) -> bool:
        """Whether some charges would pass no queue's limit."""
        first_quota = self.types.first_quota
        return all(amount <= self.left[row] for row, amount in charges.items() if row < first_quota)

    def permitted(self, piece: Piece) -> Mask:
        """The nodes on which one more piece would break no rule."""
        accepting = self.types.accepting(piece)
        allowed = None if piece.role is NO_ROLE else self.counts.allowed(piece.role)
        return accepting if allowed is None else accepting & allowed

    def worth_trying(self, piece: Piece, withheld: Floats | None = None) -> Mask:
        """The permitted nodes that have enough free in all, besides what is `withheld`."""
        free = self.free if withheld is None else self.free - withheld * ROUNDED_DOWN
        enough = (free >= self.types.vector(piece)[:, None]).all(axis=0)
        return np.asarray(enough & self.permitted(piece))


def with_piece(state: NodeState, piece: Piece, choice: DeviceChoice) -> NodeState:
    """A node's state once a piece has taken some of its devices."""
    node_type, devices, resources = state
    devices = node_type.hardware.after(devices, piece.need, choice) if choice.devices else devices
    return NodeState(node_type, devices, minus(resources, piece.resources))


def add_charges(left: list[Quantity], charges: Charges, times: int = 1) -> None:
    """Adds some charges to what is left of the queues' amounts."""
    for row, amount in charges.items():
        left[row] += amount * times


def copies(free: Floats, vector: Floats) -> Floats:
    """An upper bound on the pieces that fit in each place. The first axis of `free` is that of `vector`."""
    needed = vector[:LARGEST_SHARE].nonzero()[0]
    amounts = vector[needed].reshape(-1, *[1] * (free.ndim - 1))
    most = np.floor((free[needed] / amounts).min(axis=0, initial=PLENTY))
    return np.asarray(most * (free[LARGEST_SHARE] >= vector[LARGEST_SHARE]))
