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
    asks = {piece.ask for piece in batch.pieces}
    single = all(
        ask.is_part or (ask.size == 1 and not any(h.is_shaped(ask) for h in batch.hardware)) for ask in asks
    )
    return single and not batch.steps and any(len(site.state) > 1 for site in batch.sites)


class DevicesAsNodes:
    """`order` keeps the heights of the real cluster, over a batch whose sites are single devices."""

    def __init__(self, order: RequestOrder) -> None:
        whole = order.batch
        kinds = {
            k: NodeType(hardware_of(full(1), k.hardware.mig, whole.unit), k.model, k.labels)
            for k in whole.kinds
        }
        self._homes = [
            (node, device) for node, site in enumerate(whole.sites) for device in range(len(site.state))
        ]
        self._first = list(itertools.accumulate((len(site.state) for site in whole.sites), initial=0))
        self.order = copy.copy(order)
        self.order.batch = batch = copy.copy(whole)
        batch.sites = [
            NodeState(kinds[site.kind], (room,), ()) for site in whole.sites for room in site.state
        ]
        batch.empty_sites = [NodeState(site.kind, (whole.unit,), ()) for site in batch.sites]
        batch.kinds = list(kinds.values())
        batch.hardware = list(dict.fromkeys(kind.hardware for kind in batch.kinds))
        self.order.now = FreeCapacity(batch.sites)

    def split(self, draft: Assignment) -> Assignment:
        return [
            grants
            and [
                PiecePlacement(self._first[node] + spot.devices[0], DeviceChoice((0,), spot.offset))
                for node, spot in grants
            ]
            for grants in draft
        ]

    def join(self, draft: Assignment) -> Assignment:
        return [
            grants
            and [
                PiecePlacement(self._homes[i][0], DeviceChoice((self._homes[i][1],), spot.offset))
                for i, spot in grants
            ]
            for grants in draft
        ]
