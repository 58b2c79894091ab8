"""Methods that place one request at a time and never go back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from cosa_lattice.allocation.batch.eligibility import NodeSet
from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import (
    Assignment,
    Demand,
    NodeState,
    Piece,
    PiecePlacement,
    covers,
    minus,
)
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.node.device_state import DeviceChoice, DeviceState, lowest
from cosa_lattice.allocation.node.packing import tightest
from cosa_lattice.allocation.time_limit import SECONDS_TO_CHECK_A_PIECE, OutOfTime, check_time, seconds_left
from cosa_lattice.stopping import Deadline, SearchLimit

NODES_TRIED_SINGLY = 24
MANY_PIECES = 64
"""Past this many, and the number of nodes, it is quicker to count room for pieces than to try them."""
SECONDS_OVER = 0.2
"""By how much the check of the pieces that are placed may outlast the running phase."""
Cursors = dict[Piece, int]


def fifo(batch: Batch) -> Assignment:
    """The `fifo` method: input order within each priority, the first node that fits, its lowest devices."""
    return FirstFit(batch).fill(queue(batch))


def ranked(batch: Batch, order: RequestOrder) -> Assignment:
    """The `ranked` method: as `fifo`, greatest height first."""
    return FirstFit(batch).fill(by_height(order))


def by_height(order: RequestOrder) -> list[int]:
    """Requests by priority, and then greatest height first."""
    return queue(order.batch, [order.height(c.demand) or 0 for c in order.batch.classes])


def best_fit(batch: Batch) -> Assignment:
    """Best fit, in input order within each priority."""
    return BestFit(batch).fill(queue(batch))


def queue(batch: Batch, scores: Sequence[float] | None = None) -> list[int]:
    """Requests by priority, then by the score of their class, highest first, then in input order."""
    ranks = [(-c.priority, -scores[c.index] if scores else 0) for c in batch.classes]
    return sorted(range(len(batch.requests)), key=lambda request: ranks[batch.class_of[request].index])


def states_after(batch: Batch, assignment: Assignment) -> list[NodeState]:
    """Each node's state once an assignment is running."""
    states = list(batch.states)
    for request_class, placed in zip(batch.class_of, assignment, strict=True):
        if placed:
            _take(states, request_class.demand, placed)
    return states


def _take(states: list[NodeState], demand: Demand, placed: Sequence[PiecePlacement]) -> None:
    for piece, (node, choice) in zip(demand.pieces, placed, strict=True):
        check_time()
        node_type, devices, resources = states[node]
        after = node_type.hardware.after(devices, piece.need, choice)
        states[node] = NodeState(node_type, after, minus(resources, piece.resources))


class FirstFit:
    """Gives each piece the lowest devices of the first node that fits.

    Nodes only fill up, so a node that failed a piece, or a domain a request, is not tried again. It is
    `cut_short` if time ran out before every request was tried.
    """

    choose_devices = staticmethod(lowest)

    def __init__(self, batch: Batch, assignment: Assignment | None = None) -> None:
        self.batch, self.cut_short, self._pieces_placed = batch, False, 0
        self.assignment: Assignment = list(assignment) if assignment else [None] * len(batch.requests)
        self.states = states_after(batch, self.assignment)
        self._side_left = batch.side_left(self.assignment)
        self._cursors: dict[tuple[str | None, int], Cursors] = {}
        self._first_domain: dict[Demand, int] = {}
        self._domains: dict[str | None, list[list[int]]] = {None: [list(range(len(self.states)))]}
        self._free = np.zeros((len(batch.resource_units) + 2, len(self.states)))
        self._stale = set(range(len(self.states)))
        self._accepted: dict[NodeSet, NDArray[np.bool_]] = {}

    def fill(self, requests: Iterable[int], deadline: Deadline | None = None) -> Assignment:
        """Serves each of `requests` that still fits, in turn, and returns the assignment."""
        try:
            for turn, request in enumerate(requests):
                if deadline and turn % 16 == 0 and deadline.passed:
                    raise OutOfTime
                request_class = self.batch.class_of[request]
                if self.assignment[request] is None and covers(self._side_left, request_class.side_weights):
                    self.assignment[request] = placed = self._serve(request_class.demand)
                    if placed:
                        self._side_left = minus(self._side_left, request_class.side_weights)
                        self._pieces_placed += len(placed)
        except OutOfTime:
            self.cut_short = True
        return self.assignment

    def _serve(self, demand: Demand) -> list[PiecePlacement] | None:
        domains = self._nodes_by_domain(demand.within)
        first = self._first_domain.get(demand, 0)
        if first == len(domains) or self._is_too_large(demand):
            return None
        for index in range(first, len(domains)):
            cursors = self._cursors.setdefault((demand.within, index), {})
            nodes = domains[index]
            if placed := self._in_turn(demand, nodes, cursors) or self._jointly(demand, nodes):
                return placed
            self._first_domain[demand] = index + 1
        return None

    def _is_too_large(self, demand: Demand) -> bool:
        """Whether counting rules out all its pieces, or there is no time to check so many more."""
        pieces = demand.piece_count
        if pieces > max(MANY_PIECES, len(self.states)) and not FreeCapacity(self.states).most(demand):
            self._first_domain[demand] = len(self._nodes_by_domain(demand.within))
            return True
        late = (self._pieces_placed + pieces) * SECONDS_TO_CHECK_A_PIECE > seconds_left() + SECONDS_OVER
        self.cut_short |= late
        return late

    def _nodes_by_domain(self, within: str | None) -> list[list[int]]:
        if within not in self._domains:
            found: dict[str, list[int]] = {}
            for node, state in enumerate(self.states):
                if within in state.node_type.labels:
                    found.setdefault(state.node_type.labels[str(within)], []).append(node)
            self._domains[within] = list(found.values())
        return self._domains[within]

    def _in_turn(self, demand: Demand, nodes: list[int], cursors: Cursors) -> list[PiecePlacement] | None:
        before: dict[int, NodeState] = {}
        moved = {piece: cursors.get(piece, 0) for piece in demand.counts}
        placed = []
        for piece in demand.pieces:
            check_time()
            found = self._find(piece, nodes, moved)
            if found is None:
                for node, state in before.items():
                    self.states[node] = state
                self._stale.update(before)
                return None
            node, choice, devices = found
            state = self.states[node]
            before.setdefault(node, state)
            self.states[node] = NodeState(state.node_type, devices, minus(state.resources, piece.resources))
            self._stale.add(node)
            placed.append(PiecePlacement(node, choice))
        cursors.update(moved)
        return placed

    def _jointly(self, demand: Demand, nodes: list[int]) -> list[PiecePlacement] | None:
        """Searches for all pieces at once: a request's earlier pieces may have blocked its later ones."""
        if demand.piece_count > 1 and self._has_devices_for(demand, nodes):
            with suppress(SearchLimit):
                if found := FreeCapacity([self.states[node] for node in nodes]).serve(demand):
                    placed = [PiecePlacement(nodes[node], choice) for node, choice in found]
                    _take(self.states, demand, placed)
                    self._stale.update(node for node, _ in placed)
                    return placed
        return None

    def _has_devices_for(self, demand: Demand, nodes: list[int]) -> bool:
        """A quick test that spares most searches: whole devices, counted in blocks of each size."""
        free = [self.states[node].devices.count(self.batch.unit) for node in nodes]
        return all(
            sum(piece.need.size // size * count for piece, count in demand.counts.items())
            <= sum(devices // size for devices in free)
            for size in {1, *(piece.need.size or 1 for piece in demand.counts)}
        )

    def _find(
        self, piece: Piece, nodes: list[int], cursors: Cursors
    ) -> tuple[int, DeviceChoice, DeviceState] | None:
        start = cursors[piece]
        end = min(len(nodes), start + NODES_TRIED_SINGLY)
        for place in range(start, end):
            if found := self._try(piece, nodes[place]):
                cursors[piece] = place
                return found
        if end < len(nodes):
            for place in self._candidates(piece, nodes)[end:].nonzero()[0].tolist():
                if found := self._try(piece, nodes[end + place]):
                    cursors[piece] = end + place
                    return found
        return None

    def _try(self, piece: Piece, node: int) -> tuple[int, DeviceChoice, DeviceState] | None:
        node_type, devices, resources = self.states[node]
        if covers(resources, piece.resources) and piece.accepts(node_type):
            move = self.choose_devices(node_type.hardware, devices, piece.need)
            return move and (node, *move)
        return None

    def _candidates(self, piece: Piece, nodes: list[int]) -> NDArray[np.bool_]:
        """Which of `nodes` are worth trying."""
        unit = self.batch.unit
        for node in self._stale:
            _, devices, resources = self.states[node]
            self._free[:, node] = (*resources, devices.count(unit), max((0, *devices)) / unit)
        self._stale.clear()
        if (key := piece.eligible) not in self._accepted:
            self._accepted[key] = np.array([piece.accepts(state.node_type) for state in self.states])
        part = slice(None) if len(nodes) == len(self.states) else np.array(nodes)
        worth = self._accepted[key][part]
        for row, required in enumerate((*piece.resources, piece.need.size, piece.need.units / unit)):
            if required:
                worth = worth & (self._free[row, part] >= float(required))
        return worth


class TightFit(FirstFit):
    """Gives each piece the first node that fits, and the devices there that break up the least."""

    choose_devices = staticmethod(tightest)


class BestFit(TightFit):
    """Gives each piece the node that has the least free, and the devices there that break up the least."""

    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        largest = np.array([state.resources for state in batch.empty_states], dtype=float).max(axis=0)
        devices = max(len(hardware.empty) for hardware in batch.hardware)
        self._weights = 1 / np.maximum([*largest, devices, 100 * devices], 1)

    def _find(
        self, piece: Piece, nodes: list[int], cursors: Cursors
    ) -> tuple[int, DeviceChoice, DeviceState] | None:
        places = self._candidates(piece, nodes).nonzero()[0]
        chosen = places if len(nodes) == len(self.states) else np.array(nodes)[places]
        free = self._weights @ self._free[:, chosen]
        if len(free) and (found := self._try(piece, int(chosen[free.argmin()]))):
            return found
        tried = (self._try(piece, node) for node in chosen[free.argsort(kind="stable")].tolist())
        return next(filter(None, tried), None)
