"""A batch in which nothing ties the devices of a node together is solved with each device as a node.

A device has few configurations where a node of eight has millions.
"""

from __future__ import annotations

import copy
import itertools

from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.indexed import Assignment, Batch, NodeState, NodeType, PiecePlacement
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.node.device_state import DeviceChoice, hardware_of
from cosa_lattice.allocation.node.topology import full


def devices_are_independent(batch: Batch) -> bool:
    needs = {piece.need for piece in batch.pieces}
    single = all(
        need.is_part or (need.size == 1 and not any(h.is_shaped(need) for h in batch.hardware))
        for need in needs
    )
    return single and not batch.resource_units and any(len(state.devices) > 1 for state in batch.states)


class DevicesAsNodes:
    """`order` keeps the heights of the real cluster, over a batch whose sites are single devices."""

    def __init__(self, order: RequestOrder) -> None:
        whole = order.batch
        node_types = {
            k: NodeType(hardware_of(full(1), k.hardware.mig, whole.unit), k.model, k.labels)
            for k in whole.node_types
        }
        self._homes = [
            (node, device) for node, state in enumerate(whole.states) for device in range(len(state.devices))
        ]
        self._first = list(itertools.accumulate((len(state.devices) for state in whole.states), initial=0))
        self.order = copy.copy(order)
        self.order.batch = batch = copy.copy(whole)
        batch.states = [
            NodeState(node_types[state.node_type], (room,), ())
            for state in whole.states
            for room in state.devices
        ]
        batch.empty_states = [NodeState(state.node_type, (whole.unit,), ()) for state in batch.states]
        batch.node_types = list(node_types.values())
        batch.hardware = list(dict.fromkeys(node_type.hardware for node_type in batch.node_types))
        self.order.now = FreeCapacity(batch.states)

    def split(self, assignment: Assignment) -> Assignment:
        return [
            placed
            and [
                PiecePlacement(self._first[node] + choice.devices[0], DeviceChoice((0,), choice.offset))
                for node, choice in placed
            ]
            for placed in assignment
        ]

    def join(self, assignment: Assignment) -> Assignment:
        return [
            placed
            and [
                PiecePlacement(self._homes[i][0], DeviceChoice((self._homes[i][1],), choice.offset))
                for i, choice in placed
            ]
            for placed in assignment
        ]
