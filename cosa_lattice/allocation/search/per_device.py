"""A batch in which nothing ties the devices of a node together is solved with each device as a node.

A device has few configurations where a node of eight has millions.
"""

from __future__ import annotations

import copy
import itertools

from cosa_lattice.allocation.batch.free_capacity import Survey
from cosa_lattice.allocation.batch.indexed import Batch, Draft, Grant, Kind, Site
from cosa_lattice.allocation.birkhoff.request_order import Order
from cosa_lattice.allocation.node.device_state import Spot, hardware_of
from cosa_lattice.allocation.node.topology import full


def comes_apart(batch: Batch) -> bool:
    asks = {piece.ask for piece in batch.pieces}
    single = all(
        ask.is_part or (ask.size == 1 and not any(h.is_shaped(ask) for h in batch.hardware)) for ask in asks
    )
    return single and not batch.steps and any(len(site.state) > 1 for site in batch.sites)


class Apart:
    """`order` keeps the heights of the real cluster, over a batch whose sites are single devices."""

    def __init__(self, order: Order) -> None:
        whole = order.batch
        kinds = {
            k: Kind(hardware_of(full(1), k.hardware.mig, whole.unit), k.model, k.labels) for k in whole.kinds
        }
        self._homes = [
            (node, device) for node, site in enumerate(whole.sites) for device in range(len(site.state))
        ]
        self._first = list(itertools.accumulate((len(site.state) for site in whole.sites), initial=0))
        self.order = copy.copy(order)
        self.order.batch = batch = copy.copy(whole)
        batch.sites = [Site(kinds[site.kind], (room,), ()) for site in whole.sites for room in site.state]
        batch.empty_sites = [Site(site.kind, (whole.unit,), ()) for site in batch.sites]
        batch.kinds = list(kinds.values())
        batch.hardware = list(dict.fromkeys(kind.hardware for kind in batch.kinds))
        self.order.now = Survey(batch.sites)

    def split(self, draft: Draft) -> Draft:
        return [
            grants
            and [Grant(self._first[node] + spot.devices[0], Spot((0,), spot.offset)) for node, spot in grants]
            for grants in draft
        ]

    def join(self, draft: Draft) -> Draft:
        return [
            grants
            and [Grant(self._homes[i][0], Spot((self._homes[i][1],), spot.offset)) for i, spot in grants]
            for grants in draft
        ]
