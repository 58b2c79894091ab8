"""A plan's figures: how much it serves, and the capacity that it uses, leaves and strands."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.free_capacity import FreeCapacity
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.node.device_state import DeviceNeed, DeviceState, Hardware
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.plan.checked import CheckedAssignment
from cosa_lattice.allocation.results import Summary
from cosa_lattice.allocation.time_limit import OutOfTime, check_time, in_time
from cosa_lattice.stopping import SearchLimit


def summary_of(batch: Batch, plan: CheckedAssignment, worth: Sequence[Quantity]) -> tuple[Summary, bool]:
    """A plan's figures, where each class adds `worth` to the policy's measure; and whether time ran out."""
    stranded, cut_short = Fraction(0), False
    try:
        for room in _stranded_by_state(batch, plan.barred_after):
            stranded += room
    except OutOfTime:
        cut_short = True
    served, free = sum(map(bool, plan.placements)), _room(plan.after)
    summary = Summary(
        served=served,
        refused=len(batch.requests) - served,
        objective_value=as_number(
            sum(value * count for value, count in zip(worth, plan.served, strict=True))
        ),
        capacity=sum(node.devices for node in batch.cluster.nodes),
        capacity_used=as_number(_room(plan.before) - free),
        capacity_free=as_number(free),
        capacity_stranded=as_number(stranded),
    )
    return summary, cut_short


def as_number(value: Quantity) -> float:
    """An exact amount as a result gives it."""
    return value.numerator if value.denominator == 1 else float(value)


def _stranded_by_state(batch: Batch, free: FreeCapacity) -> Iterator[Fraction]:
    """What no term of the batch's requests can use."""
    usable: dict[DeviceNeed, Mask] = {}
    for piece in dict.fromkeys(piece for demand in batch.demands for piece in demand.counts):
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
