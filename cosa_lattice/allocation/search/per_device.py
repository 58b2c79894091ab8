"""A batch in which nothing ties the devices of a node together is solved with each device as a node.

A device has few configurations where a node of eight has millions.
"""

from __future__ import annotations

import copy
import itertools
from dataclasses import replace

import numpy as np

from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment, NodeState, PiecePlacement
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.node.device_state import DeviceChoice, hardware_of
from cosa_lattice.allocation.node.topology import full
from cosa_lattice.allocation.time_limit import in_time

PER_DEVICE = "per device"


def devices_are_independent(batch: Batch) -> bool:
    """Whether each piece takes one device or part of one, and no resource, and some node has several."""
    needs = {piece.need for piece in batch.pieces}
    single = all(
        need.is_part or (need.size == 1 and not any(each.is_shaped(need) for each in batch.hardware))
        for need in needs
    )
    tied = batch.resource_units or batch.rules or batch.residents
    return single and not tied and any(len(state.devices) > 1 for state in batch.states)


class DevicesAsNodes:
    """A batch with a node for each device. `order` has that batch, and the heights of the real cluster."""

    def __init__(self, order: RequestOrder) -> None:
        real = order.batch
        types = {
            each: replace(each, hardware=hardware_of(full(1), each.hardware.mig, real.unit))
            for each in real.node_types
        }
        sizes = [len(state.devices) for state in real.states]
        self._homes = [(node, device) for node, size in in_time(enumerate(sizes)) for device in range(size)]
        self._first = list(itertools.accumulate(sizes, initial=0))
        self.order = copy.copy(order)
        self.order.batch = batch = copy.copy(real)
        batch.states = [
            NodeState(types[state.node_type], (room,), ())
            for state in in_time(real.states)
            for room in state.devices
        ]
        batch.empty_states = [NodeState(state.node_type, (real.unit,), ()) for state in in_time(batch.states)]
        batch.real_nodes, batch.known_to_accept = np.array([node for node, _ in self._homes]), {}
        batch.node_types = list(types.values())
        batch.hardware = list(dict.fromkeys(each.hardware for each in batch.node_types))
        self.order.now = FreeCapacity(batch.states)

    def split(self, assignment: Assignment) -> Assignment:
        """An assignment to real nodes, as one to devices."""

        def on_device(node: int, choice: DeviceChoice) -> PiecePlacement:
            return PiecePlacement(self._first[node] + choice.devices[0], DeviceChoice((0,), choice.offset))

        return [placed and [on_device(*each) for each in placed] for placed in assignment]

    def join(self, assignment: Assignment) -> Assignment:
        """An assignment to devices, as one to real nodes."""

        def on_node(number: int, choice: DeviceChoice) -> PiecePlacement:
            node, device = self._homes[number]
            return PiecePlacement(node, DeviceChoice((device,), choice.offset))

        return [placed and [on_node(*each) for each in placed] for placed in assignment]
