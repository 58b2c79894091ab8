"""Turns a method's answer into a checked plan, with its reasons and figures."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment, Demand, PiecePlacement
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.formulations.objectives import measure
from cosa_lattice.allocation.node.device_numbers import placement_of
from cosa_lattice.allocation.node.device_state import DeviceNeed, DeviceState, Hardware
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.plan.check import check
from cosa_lattice.allocation.plan.refusals import Refusals
from cosa_lattice.allocation.results import ClassTotal, Decision, Method, Plan, Policy, Summary
from cosa_lattice.allocation.search.answer import Answer
from cosa_lattice.allocation.search.greedy import states_after
from cosa_lattice.allocation.time_limit import (
    OutOfTime,
    check_time,
    in_time,
    share_of,
    time_limited,
    what_stopped,
)
from cosa_lattice.stopping import Deadline, SearchLimit

EXPLAIN_UNTIL = 0.9
"""The seconds from the start until which a plan may be explained, however short the time limit is."""
LEAST_TO_EXPLAIN = 0.15
"""The seconds that the reasons, and then the stranded capacity, get after a search that used all the time."""


def build_plan(
    order: RequestOrder, answer: Answer, fifo: Assignment, method: Method, policy: Policy, deadline: Deadline
) -> Plan:
    """The plan of an answer, beside FIFO's. Raises IllegalPlan if the checker fails either.

    Only the check of the answer heeds the running phase. Reasons and stranded capacity get the time left.
    """
    batch = order.batch
    own = _CheckedAssignment(order, answer.assignment)
    with time_limited(math.inf, grace=math.inf):
        baseline = own if answer.assignment is fifo else _CheckedAssignment(order, fifo)
        worth = measure(policy, order)
        reasons = Refusals(order, list(compress(batch.requests, own.placements)), own.after, own.usages)
    with time_limited(share_of(deadline, 2 / 3, EXPLAIN_UNTIL, LEAST_TO_EXPLAIN)):
        refusals = {c: reasons.of(c) for c in batch.classes if own.served[c.index] < len(c.members)}
    with time_limited(share_of(deadline, 1, EXPLAIN_UNTIL, LEAST_TO_EXPLAIN)):
        summary = own.summary(worth)
        fifo_summary = summary if baseline is own else baseline.summary(worth)
    cut_short = {
        "the order of requests, so heights may be too low": order.cut_short,
        "the reasons for refusals": reasons.cut_short,
        "the count of stranded capacity, so it may be too low": own.cut_short or baseline.cut_short,
    }
    notes = [f"{what_stopped().capitalize()} cut short {what}." for what, was in cut_short.items() if was]
    never = {c for c, (cause, _) in refusals.items() if cause == "never_fits"}
    heights = [None if c in never else order.height(c.demand) for c in batch.classes]
    decisions = tuple(
        Decision(request, heights[c.index], given, *(() if given else refusals[c]))
        for request, c, given in zip(batch.requests, batch.class_of, own.placements, strict=True)
    )
    classes = tuple(
        ClassTotal(
            c.demand.example.label,
            c.priority,
            heights[c.index],
            len(c.members),
            own.served[c.index],
            baseline.served[c.index],
            refusals[c][1] if c in refusals else None,
        )
        for c in batch.classes
    )
    return Plan(
        method=method,
        policy=policy,
        status=answer.status,
        bound=None if answer.bound is None else _number(answer.bound),
        summary=summary,
        fifo=fifo_summary,
        seconds=deadline.elapsed,
        requests=decisions,
        fifo_placements=baseline.placements,
        classes=classes,
        cluster=batch.cluster,
        found_by=answer.found_by,
        bounded_by=answer.bounded_by,
        heights_cut_short=order.cut_short,
        notes=(*notes, *answer.notes),
        warnings=answer.warnings,
    )


def _number(value: Quantity) -> float:
    return value.numerator if value.denominator == 1 else float(value)


class _CheckedAssignment:
    """An assignment that has passed the checker, with its placements and figures."""

    def __init__(self, order: RequestOrder, assignment: Assignment) -> None:
        self.order, self.batch, self.cut_short = order, order.batch, False
        batch = order.batch
        self.placements = placements_of(batch, assignment)
        self.usages = check(batch.cluster, batch.requests, self.placements, batch.side_constraints)
        self.served = batch.served_by_class(assignment)
        self.after = FreeCapacity(states_after(batch, assignment))

    def summary(self, worth: Sequence[Quantity]) -> Summary:
        """Its figures, where one request of each class adds `worth` to the policy's measure."""
        batch, free = self.batch, _room(self.after)
        return Summary(
            served=sum(self.served),
            refused=len(batch.requests) - sum(self.served),
            objective_value=_number(
                sum(value * count for value, count in zip(worth, self.served, strict=True))
            ),
            capacity=sum(node.devices for node in batch.cluster.nodes),
            capacity_used=_number(_room(self.order.now) - free),
            capacity_free=_number(free),
            capacity_stranded=_number(self._stranded()),
        )

    def _stranded(self) -> Fraction:
        """What no term of the batch can use, as far as that is known when time runs out."""
        stranded = Fraction(0)
        try:
            for room in self._stranded_by_state():
                stranded += room
        except OutOfTime:
            self.cut_short = True
        return stranded

    def _stranded_by_state(self) -> Iterator[Fraction]:
        free = self.after
        usable: dict[DeviceNeed, NDArray[np.bool_]] = {}
        for piece in self.batch.pieces:
            usable[piece.need] = usable.get(piece.need, False) | (free.copies(piece) > 0)
        for index, ((node_type, devices, _), nodes) in enumerate(zip(free.states, free.nodes, strict=True)):
            if any(devices):
                check_time()
                needs = [need for need, states in usable.items() if states[index]]
                hardware = node_type.hardware
                yield hardware.room(_out_of_reach(hardware, devices, needs)) * len(nodes)


def _out_of_reach(hardware: Hardware, devices: DeviceState, needs: list[DeviceNeed]) -> list[int]:
    """The states of the devices that no placement of any of `needs` touches."""
    left = {device for device, room in enumerate(devices) if room}
    for need in in_time(needs):
        if not left:
            break
        if need.is_part:
            left = {device for device in left if not hardware.positions(devices[device], need)}
        elif hardware.is_shaped(need):
            try:
                for choice, _ in hardware.moves(devices, need):
                    left.difference_update(choice.devices)
                    if not left:
                        break
            except SearchLimit:  # a placement that was not found may touch any free device
                left.difference_update(hardware.free(devices))
        elif need.size:
            left.difference_update(hardware.free(devices))
    return [devices[device] for device in left]


def _room(free: FreeCapacity) -> Fraction:
    return sum((room * len(nodes) for room, nodes in zip(free.rooms, free.nodes, strict=True)), Fraction(0))


def placements_of(batch: Batch, assignment: Assignment) -> tuple[tuple[Placement, ...], ...]:
    """For each request, what an assignment gives it, in node names and device numbers."""
    pairs = zip(batch.class_of, assignment, strict=True)
    return tuple(_placements(batch, c.demand, placed) if placed else () for c, placed in pairs)


def _placements(batch: Batch, demand: Demand, placed: Sequence[PiecePlacement]) -> tuple[Placement, ...]:
    request = demand.example
    found: dict[tuple[int, int, int], Placement] = {}
    previous = None
    for (part, index), (node, choice) in zip(demand.numbered_pieces(), placed, strict=True):
        check_time()
        if earlier := found.get((part, index, node)):
            found[part, index, node] = replace(
                earlier, devices=tuple(sorted(earlier.devices + choice.devices))
            )
        else:
            resources = {} if part == previous else request.resources
            found[part, index, node] = placement_of(
                batch.cluster.nodes[node].name, demand.term(index), choice, resources, index, part
            )
        previous = part
    return tuple(found.values())
