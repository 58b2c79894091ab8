"""The last tie-break: the same requests are served, but more whole nodes, and then whole racks, stay free."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import numpy as np

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.filling import Filling
from cosa_lattice.allocation.batch.free_capacity import Floats, FreeCapacity
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment, NodeState
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.search.fits import BestFit
from cosa_lattice.allocation.search.repair import legal_part
from cosa_lattice.allocation.time_limit import OutOfTime, in_time
from cosa_lattice.stopping import IterationLimit, SearchLimit

WORK = 20_000
"""The nodes and options that all tries together may look at."""
_RACK = re.compile(r"(?<![a-z])racks?(?![a-z])", re.IGNORECASE)


def with_whole_nodes_free(order: RequestOrder, assignment: Assignment, keeps_heights: bool) -> Assignment:
    """An assignment that takes the same options. With `keeps_heights`, the states left are no lower."""
    tidier = _Tidier(order, assignment, keeps_heights)
    with suppress(OutOfTime, SearchLimit):
        tidier.run()
    return tidier.assignment


def rack_labels(batch: Batch) -> list[str]:
    """The node labels that name a rack, or that a gang is held within."""
    asked = (*batch.requests, *(work.request for work in batch.cluster.running))
    within = {label for r in asked if r for label in (r.within, r.member_of and r.member_of.within)}
    labels = {label for node in batch.cluster.nodes for label in node.labels}
    return sorted(label for label in labels if label in within or _RACK.search(label))


class _Tidier:
    """A node is `idle` if all its devices are free before the batch; with no devices, all its resources."""

    def __init__(self, order: RequestOrder, assignment: Assignment, keeps_heights: bool) -> None:
        self.assignment, self._order, self._keeps_heights = assignment, order, keeps_heights
        self._batch = batch = order.batch
        pairs = zip(batch.states, batch.empty_states, strict=True)
        self._idle = np.array(
            [now[1] == empty[1] and bool(now[1] or now[2] == empty[2]) for now, empty in pairs]
        )
        for option in (o for c in batch.classes if c.action == "stay" for o in c.members if assignment[o]):
            self._idle[
                [
                    node
                    for node, choice in batch.home(option)
                    if choice.devices or not batch.states[node].devices
                ]
            ] = False
        self._racks: list[np.ndarray] = []

    def run(self) -> None:
        batch, labels = self._batch, rack_labels(self._batch)
        work, cost = IterationLimit(WORK), len(batch.states) + len(self.assignment)
        if not (labels or cost <= WORK) or not (self._idle & ~self._whole(self.assignment)).any():
            return
        for label in labels:
            numbers: dict[str | None, int] = {None: 0}
            self._racks.append(
                np.array([numbers.setdefault(n.labels.get(label), len(numbers)) for n in batch.cluster.nodes])
            )
        if self._racks:
            self._offer(self._on_equal_nodes())
        for emptied, targets in self._tries(work) if cost <= WORK else ():
            work.take(cost)
            self._offer(self._emptied(emptied, targets))

    def _started(self, assignment: Assignment) -> Iterator[tuple[int, list[int]]]:
        for option, placed in enumerate(assignment):
            if placed and self._batch.class_of[option].action != "stay":
                yield option, [node for node, _ in placed]

    def _nodes_used(self, assignment: Assignment) -> list[int]:
        """The node of each piece that starts or moves."""
        if self._batch.residents:
            return [node for _, nodes in self._started(assignment) for node in nodes]
        return [node for placed in assignment if placed for node, _ in placed]

    def _whole(self, assignment: Assignment) -> Mask:
        whole = self._idle.copy()
        whole[self._nodes_used(assignment)] = False
        return whole

    def _in_whole_racks(self, whole: Mask) -> list[Mask]:
        """For each label, the nodes of its domains in which all nodes are `whole`."""
        return [(racks > 0) & ~np.isin(racks, racks[~whole]) for racks in self._racks]

    def _score(self, assignment: Assignment) -> tuple[int, int]:
        whole = self._whole(assignment)
        free = zip(self._racks, self._in_whole_racks(whole), strict=True)
        return int(whole.sum()), sum(len(set(racks[nodes].tolist())) for racks, nodes in free)

    def _offer(self, assignment: Assignment | None) -> None:
        if assignment and self._score(assignment) > self._score(self.assignment):
            lower = self._keeps_heights and self._heights(assignment) < self._heights(self.assignment)
            if not lower and legal_part(self._batch, assignment) == assignment:
                self.assignment = assignment

    def _heights(self, assignment: Assignment) -> int:
        states = Counter(Filling(self._batch, assignment).states)
        return sum(
            self._order.state_height(node_type, [devices], resources, IterationLimit(10**9))[0] ** 2 * count
            for (node_type, devices, resources), count in states.items()
        )

    def _on_equal_nodes(self) -> Assignment:
        """What idle nodes hold, on equal nodes of the racks that are in use anyway, and then rack by rack."""
        batch, opened = self._batch, self._idle & ~self._whole(self.assignment)
        equal: dict[NodeState, list[int]] = {}
        for node in self._idle.nonzero()[0].tolist():
            if not batch.states[node].node_type.residents:
                equal.setdefault(batch.states[node], []).append(node)
        whole, new = self._idle.copy(), dict[int, int]()
        for nodes in in_time(nodes for nodes in equal.values() if opened[nodes].any()):
            keys = [racks[nodes] for racks in self._racks]
            keys.append(np.sum(self._in_whole_racks(whole), axis=0)[nodes])
            used = [node for node in nodes if opened[node]]
            new.update(zip(used, (nodes[place] for place in np.lexsort(keys).tolist()), strict=False))
            whole[[new[node] for node in used]] = False
        return [
            placed and [each._replace(node=new.get(each.node, each.node)) for each in placed]
            for placed in self.assignment
        ]

    def _tries(self, work: IterationLimit) -> Iterator[tuple[Mask, Mask]]:
        """Each node, and then each rack, that only this batch uses, with nodes that might take its work."""
        count = len(self._idle)
        for racks, is_node in ((np.arange(1, count + 1), True), *((each, False) for each in self._racks)):
            loads = np.bincount(racks[self._nodes_used(self.assignment)], minlength=racks.max() + 1)
            loads[[0, *racks[~self._idle]]] = 0
            spare = None
            for rack in loads.argsort(kind="stable")[(loads == 0).sum() :].tolist():
                if spare is None or spare[0] is not self.assignment:
                    spare = (
                        self.assignment,
                        self._whole(self.assignment),
                        self._room(Filling(self._batch, self.assignment).states),
                    )
                work.take(1 + count // 200)
                _, whole, room = spare
                emptied = racks == rack
                targets = ~emptied & (~whole if is_node else np.isin(racks, racks[~whole]) | (racks == 0))
                if (
                    not whole[emptied].all()
                    and (room[targets].sum(axis=0) >= (self._before - room)[emptied].sum(axis=0)).all()
                ):
                    yield emptied, targets

    @cached_property
    def _before(self) -> Floats:
        return self._room(self._batch.states)

    def _room(self, states: list[NodeState]) -> Floats:
        free = FreeCapacity(states)
        return np.column_stack([np.array(free.rooms, dtype=float), free.resources])[free.state_of_node]

    def _emptied(self, emptied: Mask, targets: Mask) -> Assignment | None:
        """The assignment with the options that use some nodes fitted again on others, the largest first."""
        batch, rest = self._batch, list(self.assignment)
        left = set(emptied.nonzero()[0].tolist())
        options = [option for option, nodes in self._started(rest) if not left.isdisjoint(nodes)]
        for option in options:
            rest[option] = None
        fit = BestFit(batch, rest, only=targets)
        fit.take(sorted(options, key=lambda option: -batch.devices(batch.class_of[option].demand)))
        return fit.assignment if all(fit.assignment[option] for option in options) else None
