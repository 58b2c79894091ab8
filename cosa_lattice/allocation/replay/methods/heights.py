"""Birkhoff heights for a replay: of its requests, and of the states that a node can be left in."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.indexed import quiet_batch
from cosa_lattice.allocation.batch.request import Request, demand_key
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.node.device_state import DeviceState, Hardware, without
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.allocation.node.terms import Term
from cosa_lattice.allocation.replay.engine.job_types import JobType, JobTypes
from cosa_lattice.stopping import IterationLimit

MOST_RANKED = 2_000
"""Past this many distinct requests, heights are those of their devices alone."""


def request_heights(types: JobTypes) -> dict[JobType, int]:
    """The height of each type of job, as `rank` gives it for the whole trace; 0 if it can never fit."""
    asked = {each: _what_it_needs(each.example) for each in types.all if each.alternatives}
    if len(set(map(demand_key, asked.values()))) > MOST_RANKED:
        asked = {each: Request(r.name, r.need, gang=r.gang, any_of=r.any_of) for each, r in asked.items()}
    distinct: dict[Hashable, Request] = {demand_key(request): request for request in asked.values()}
    order = _order(types.nodes, list(distinct.values()))
    classes = (order.batch.class_of[options[0]] for options in order.batch.options_of)
    heights = {key: order.class_heights[c.index] or 0 for key, c in zip(distinct, classes, strict=True)}
    return {each: heights[demand_key(request)] for each, request in asked.items()}


def _what_it_needs(request: Request) -> Request:
    """A request without what has no part in the order: its queue, and its rules about other work."""
    return replace(request, queue=None, member_of=None, near=(), away_from=(), spread=(), copy_of=None)


class StateHeights:
    """The heights of the states of nodes, among GROUP, ARRAY and the trace's own terms of whole devices."""

    def __init__(self, types: JobTypes) -> None:
        needs = (each.demand.example.need for job_type in types.all for each in job_type.alternatives)
        terms = dict.fromkeys(replace(t, models=()) for need in needs for t in need if isinstance(t, Term))
        self._requests = [Request(str(number), (term,)) for number, term in enumerate(terms)]
        self._orders: dict[Hardware, RequestOrder] = {}
        self._heights: dict[tuple[Hardware, DeviceState, tuple[int, ...]], int] = {}

    def of(self, hardware: Hardware, free: DeviceState, taken: tuple[int, ...]) -> int:
        """The height of a node once some devices are `taken`. `free` has 1 for each wholly free one."""
        if (key := (hardware, free, taken)) not in self._heights:
            if hardware not in self._orders:
                node = Node("node", len(free), topology=hardware.topology)
                self._orders[hardware] = _order([node], self._requests)
            order, no_limit = self._orders[hardware], IterationLimit(math.inf)
            node_type = order.batch.empty_states[0].node_type
            self._heights[key], _ = order.state_height(node_type, [without(free, taken)], (), no_limit)
        return self._heights[key]


def _order(nodes: Sequence[Node], requests: Sequence[Request]) -> RequestOrder:
    return RequestOrder(quiet_batch(Cluster(tuple(nodes)), requests))
