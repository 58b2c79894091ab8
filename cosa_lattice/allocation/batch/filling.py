"""The nodes of a cluster while pieces are put on them, one at a time and with a way back."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache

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
from cosa_lattice.allocation.time_limit import check_time, in_time

MOST_KEPT_STATES = 256
"""For each piece, how many node states are remembered."""
MOST_KEPT_LAYOUTS = 2048
KNOWN_STATES_PER_TRY = 16
"""About how many remembered states can be passed in the time that it takes to try a new one."""
Found = tuple[int, DeviceChoice, DeviceState]
"""A node, a piece's devices there, and the state of the node's devices afterwards."""
_Step = tuple[DeviceChoice, NodeState] | tuple[()]
"""A piece's devices on a node, and that node afterwards. It is empty if the piece does not fit."""
Chooser = Callable[[Hardware, DeviceState, DeviceNeed], tuple[DeviceChoice, DeviceState] | None]


def placed_pieces(batch: Batch, assignment: Assignment) -> Iterator[tuple[int, Piece, PiecePlacement]]:
    """Each piece of an assignment, with its option and its place."""
    for option, placed in enumerate(assignment):
        if placed:
            for piece, place in zip(batch.class_of[option].demand.pieces, placed, strict=True):
                check_time()
                yield option, piece, place


def layouts_of(batch: Batch, assignment: Assignment) -> dict[int, list[tuple[Piece, DeviceChoice]]]:
    """The pieces that an assignment puts on each node, with their devices."""
    layouts: defaultdict[int, list[tuple[Piece, DeviceChoice]]] = defaultdict(list)
    for c, placed in zip(batch.class_of, assignment, strict=True):
        if placed and len(placed) == 1:
            node, choice = placed[0]
            layouts[node].append((c.demand.first_piece, choice))
        elif placed:
            for piece, (node, choice) in in_time(zip(c.demand.pieces, placed, strict=True)):
                layouts[node].append((piece, choice))
    return dict(layouts)


def _holding(state: NodeState, *layout: tuple[Piece, DeviceChoice]) -> NodeState:
    node_type, devices, resources = state
    rooms, take = list(devices), node_type.hardware.take
    for piece, choice in layout:
        take(rooms, piece.need, choice)
    if resources:
        taken = zip(*[piece.resources for piece, _ in layout], strict=True)
        resources = tuple(map(operator.sub, resources, map(sum, taken)))
    return NodeState(node_type, tuple(rooms), resources)


class Filling:
    """Each node's state, and the counts of the rules, with an assignment running."""

    def __init__(self, batch: Batch, assignment: Assignment) -> None:
        self.batch, self.states, self.counts = batch, list(batch.states), RuleCounts(batch.rules)
        self.free = np.zeros((len(batch.resource_units) + 2, len(self.states)))
        """As of the last `worth_trying`, by node: each resource, whole devices, and the most of one."""
        self._stale = set(range(len(self.states)))
        self._log: list[tuple[Piece, int, NodeState]] = []
        self._too_full: defaultdict[tuple[Piece, Chooser], set[NodeState]] = defaultdict(set)
        self._steps: defaultdict[tuple[Piece, Chooser], dict[NodeState, _Step]] = defaultdict(dict)
        if any(assignment):
            self._start_with(assignment)

    def _start_with(self, assignment: Assignment) -> None:
        holding = lru_cache(MOST_KEPT_LAYOUTS)(_holding)
        has_roles = any(piece.role is not NO_ROLE for piece in self.batch.pieces)
        for node, layout in layouts_of(self.batch, assignment).items():
            check_time()
            self.states[node] = holding(self.states[node], *layout)
            for piece, _ in layout if has_roles else ():
                if piece.role is not NO_ROLE:
                    self.counts.add(piece.role, node)

    def put(self, piece: Piece, found: Found) -> PiecePlacement:
        """Puts a piece where it was found to fit."""
        node, choice, devices = found
        state = self.states[node]
        self._log.append((piece, node, state))
        resources = state.resources and minus(state.resources, piece.resources)
        self.states[node] = NodeState(state.node_type, devices, resources)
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
        if (not resources or covers(resources, piece.resources)) and piece.accepts(node_type):
            move = choose(node_type.hardware, devices, piece.need)
            return move and (node, *move)
        return None

    def first(
        self, piece: Piece, nodes: Sequence[int], places: Iterable[int], choose: Chooser
    ) -> tuple[int, Found] | None:
        """The first of some places in `nodes` for which `chosen` finds devices, and what it finds."""
        states, too_full = self.states, self._too_full[piece, choose]
        for place in places:
            if (state := states[nodes[place]]) not in too_full:
                if found := self.chosen(piece, nodes[place], choose):
                    return place, found
                if len(too_full) < MOST_KEPT_STATES:
                    too_full.add(state)
        return None

    def put_on_first(self, piece: Piece, start: int, tries: int, choose: Chooser) -> PiecePlacement | int:
        """Puts a piece with no role on the first node from `start` that holds it.

        If `tries` states that are new to it do not, it returns the node at which the search should go on.
        """
        states, steps = self.states, self._steps[piece, choose]
        end = min(len(states), start + KNOWN_STATES_PER_TRY * tries)
        for node in range(start, end):
            if (step := steps.get(state := states[node])) is None:
                if (tries := tries - 1) < 0:
                    return node
                step = ()
                if found := self.chosen(piece, node, choose):
                    left = state.resources and minus(state.resources, piece.resources)
                    step = found[1], NodeState(state.node_type, found[2], left)
                if len(steps) < MOST_KEPT_STATES:
                    steps[state] = step
            if step:
                self._log.append((piece, node, state))
                choice, states[node] = step
                self._stale.add(node)
                return PiecePlacement(node, choice)
        return end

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
        if stale := list(self._stale):
            free = [
                (*resources, devices.count(unit), max((0, *devices)) / unit)
                for _, devices, resources in map(self.states.__getitem__, stale)
            ]
            self.free.T[stale] = free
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
