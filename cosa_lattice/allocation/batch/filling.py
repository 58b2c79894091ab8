"""The nodes of a cluster while pieces are put on them, one at a time and with a way back."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment, NodeState, Piece, PiecePlacement, covers, minus
from cosa_lattice.allocation.batch.roles import NO_ROLE
from cosa_lattice.allocation.batch.rule_counts import RuleCounts
from cosa_lattice.allocation.node.device_state import DeviceChoice, DeviceNeed, DeviceState, Hardware
from cosa_lattice.allocation.node.packing import tightest
from cosa_lattice.allocation.time_limit import check_time

Found = tuple[int, DeviceChoice, DeviceState]
"""A node, a piece's devices there, and the state of the node's devices afterwards."""
Chooser = Callable[[Hardware, DeviceState, DeviceNeed], tuple[DeviceChoice, DeviceState] | None]


def placed_pieces(batch: Batch, assignment: Assignment) -> Iterator[tuple[int, Piece, PiecePlacement]]:
    """Each piece of an assignment, with its option and its place."""
    for option, placed in enumerate(assignment):
        if placed:
            for piece, place in zip(batch.class_of[option].demand.pieces, placed, strict=True):
                check_time()
                yield option, piece, place


class Filling:
    """Each node's state, and the counts of the rules, with an assignment running."""

    def __init__(self, batch: Batch, assignment: Assignment) -> None:
        self.batch, self.states, self.counts = batch, list(batch.states), RuleCounts(batch.rules)
        self.free = np.zeros((len(batch.resource_units) + 2, len(self.states)))
        """As of the last `worth_trying`, by node: each resource, whole devices, and the most of one."""
        self._stale = set(range(len(self.states)))
        self._log: list[tuple[Piece, int, NodeState]] = []
        for _, piece, (node, choice) in placed_pieces(batch, assignment):
            node_type, devices, _ = self.states[node]
            self.put(piece, (node, choice, node_type.hardware.after(devices, piece.need, choice)))
        self._log.clear()

    def put(self, piece: Piece, found: Found) -> PiecePlacement:
        """Puts a piece where it was found to fit."""
        node, choice, devices = found
        state = self.states[node]
        self._log.append((piece, node, state))
        self.states[node] = NodeState(state.node_type, devices, minus(state.resources, piece.resources))
        self._stale.add(node)
        if piece.role is not NO_ROLE:
            self.counts.add(piece.role, node)
        return PiecePlacement(node, choice)

    def mark(self) -> int:
        """The point to which `undo` can go back."""
        return len(self._log)

    def undo(self, mark: int) -> None:
        """Takes off the pieces that were put since `mark`."""
        while len(self._log) > mark:
            piece, node, self.states[node] = self._log.pop()
            self._stale.add(node)
            self.counts.add(piece.role, node, -1)

    def chosen(self, piece: Piece, node: int, choose: Chooser) -> Found | None:
        """The devices that `choose` gives a piece on a node, if it fits there. Rules between pieces aside."""
        node_type, devices, resources = self.states[node]
        if covers(resources, piece.resources) and piece.accepts(node_type):
            move = choose(node_type.hardware, devices, piece.need)
            return move and (node, *move)
        return None

    def at(self, piece: Piece, node: int, choice: DeviceChoice) -> Found | None:
        """A piece on the devices of `choice`, if it fits there. Rules between pieces aside."""
        node_type, devices, resources = self.states[node]
        hardware = node_type.hardware
        if covers(resources, piece.resources) and hardware.allows(devices, piece.need, choice):
            return node, choice, hardware.after(devices, piece.need, choice)
        return None

    def fullest(self, piece: Piece, nodes: NDArray[np.intp]) -> Found | None:
        """The tightest place on the fullest of some nodes, which `worth_trying` has just passed."""
        free = self._weights @ self.free[:, nodes]
        if len(free) and (found := self.chosen(piece, int(nodes[free.argmin()]), tightest)):
            return found
        tried = (self.chosen(piece, node, tightest) for node in nodes[free.argsort(kind="stable")].tolist())
        return next(filter(None, tried), None)

    def obeys(self, piece: Piece, node: int) -> bool:
        """Whether one more piece on a node breaks no rule between pieces."""
        allowed = self.counts.allowed(piece.role)
        return allowed is None or bool(allowed[node])

    def worth_trying(self, piece: Piece) -> Mask:
        """The nodes that accept a piece, and have enough free in all."""
        unit = self.batch.unit
        for node in self._stale:
            _, devices, resources = self.states[node]
            self.free[:, node] = (*resources, devices.count(unit), max((0, *devices)) / unit)
        self._stale.clear()
        worth = self.batch.accepting(piece)
        for row, required in enumerate((*piece.resources, piece.need.size, piece.need.units / unit)):
            if required:
                worth = worth & (self.free[row] >= float(required))
        return worth

    @cached_property
    def _weights(self) -> Floats:
        largest = np.array([state.resources for state in self.batch.empty_states], dtype=float).max(axis=0)
        devices = max(len(hardware.empty) for hardware in self.batch.hardware)
        return np.asarray(1 / np.maximum([*largest, devices, 100 * devices], 1))
