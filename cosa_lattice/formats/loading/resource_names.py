"""Gives each resource one name and one unit across all inputs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import TypeVar

from cosa_lattice.allocation.batch.queues import DEVICES, Queue
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.dump import Dump
from cosa_lattice.formats.common.quantities import named_unit
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import did_you_mean, normal_key

Holder = TypeVar("Holder", Node, Request, Placement)
_Amounts = Mapping[str, Quantity]
_Conversions = Mapping[str, tuple[str, Fraction]]

_UNITS: dict[str, tuple[str, int | Fraction]] = {
    "cpus": ("cpu", 1),
    "cpu_milli": ("cpu", Fraction(1, 1000)),
    "memory_mib": ("memory", 2**20),
    "memory_gib": ("memory", 2**30),
}


def unify_resources(parts: Dump, remarks: Remarks) -> None:
    """Gives `parts` the nodes' name and unit for each resource, and warns of those that no node has."""
    if conversions := _conversions(parts, remarks):
        parts.nodes = [_converted_holder(node, conversions) for node in parts.nodes]
        parts.requests = [_converted_holder(request, conversions) for request in parts.requests]
        parts.running = [
            replace(work, placements=tuple(_converted_holder(each, conversions) for each in work.placements))
            for work in parts.running
        ]
        parts.reservations = [
            replace(
                each,
                request=_converted_holder(each.request, conversions),
                placements=tuple(_converted_holder(held, conversions) for held in each.placements),
            )
            for each in parts.reservations
        ]
        parts.queues = [_converted_queue(queue, conversions) for queue in parts.queues]
    _refuse_mixed_units(parts)
    _warn_of_absent_resources(parts, remarks)


def counted_resources(nodes: Iterable[Node]) -> set[str]:
    """The resources that some nodes have, with `cpu` and `memory` for their other spellings."""
    amounts = [node.resources for node in nodes]
    units = _units(amounts)
    return {units.get(key, (key, 1))[0] for key in map(normal_key, _names(amounts))}


def _units(amounts: Iterable[_Amounts]) -> dict[str, tuple[str, int | Fraction]]:
    return _UNITS | ({"mem": ("memory", 1)} if _mem_is_in_bytes(amounts) else {})


def _names(amounts: Iterable[_Amounts]) -> dict[str, None]:
    return {name: None for each in amounts for name in each}


def _resources_of(queue: Queue) -> list[_Amounts]:
    return [
        {name: amount for name, amount in each.items() if name != DEVICES}
        for each in (queue.quota, queue.limit)
    ]


def _mem_is_in_bytes(amounts: Iterable[_Amounts]) -> bool:
    """Whether Slurm's `mem` can count as `memory`. With no unit, Slurm would mean mebibytes."""
    return all(each["mem"] >= 2**24 and "memory" not in each for each in amounts if "mem" in each)


def _conversions(parts: Dump, remarks: Remarks) -> _Conversions:
    """For a resource that inputs spell in several ways, the nodes' spelling and the factor to it."""
    placements = (placement for work in parts.running for placement in work.placements)
    holders: list[Node | Placement | Request] = [*parts.nodes, *placements, *parts.requests]
    holders += (each.request for each in parts.reservations)
    amounts = [each.resources for each in holders]
    amounts += (each for queue in parts.queues for each in _resources_of(queue))
    first: dict[str, tuple[str, int | Fraction]] = {}
    conversions = {}
    units = _units(amounts)
    for name in _names(amounts):
        key = name if "/" in name else normal_key(name)  # a scheduler matches such a name to the letter
        meaning, unit = units.get(key, (key, 1))
        proper, proper_unit = first.setdefault(meaning, (name, unit))
        if name != proper:
            factor = Fraction(unit) / proper_unit
            conversions[name] = proper, factor
            remarks.note(
                f"The resource {name} is counted as {proper}{'' if factor == 1 else f', times {factor}'}."
            )
    return conversions


def _converted(amounts: _Amounts, conversions: _Conversions, origin: Origin | None) -> _Amounts:
    converted: dict[str, Quantity] = {}
    for name, amount in amounts.items():
        proper, factor = conversions.get(name, (name, 1))
        if proper in converted:
            raise InputError(f"the resource {proper} is given twice; keep one", origin)
        converted[proper] = amount * factor
    return converted


def _converted_holder(holder: Holder, conversions: _Conversions) -> Holder:
    origin = getattr(holder, "origin", None)
    return replace(holder, resources=_converted(holder.resources, conversions, origin))


def _converted_queue(queue: Queue, conversions: _Conversions) -> Queue:
    quota, limit = (_converted(each, conversions, queue.origin) for each in (queue.quota, queue.limit))
    return replace(queue, quota=quota, limit=limit)


def _refuse_mixed_units(parts: Dump) -> None:
    """Refuses a resource such as `memory_gib` that a node gives in bytes, and others in the named unit."""
    in_bytes = {
        name: node
        for node in reversed(parts.nodes)
        for name, amount in node.resources.items()
        if (unit := named_unit(name)) and unit >= 10**6 and amount >= 2**32
    }
    for name, node in in_bytes.items():
        users = [(f"request {each.name}", each.resources) for each in parts.requests]
        users += ((f"queue {queue.name}", each) for queue in parts.queues for each in _resources_of(queue))
        if user := next((user for user, amounts in users if 0 < amounts.get(name, 0) < 2**24), None):
            raise InputError(
                f"node {node.name} seems to give {name} in bytes, and {user} does not; "
                f"divide it by {named_unit(name):,} in the nodes and in their running work",
                node.origin,
            )


def _warn_of_absent_resources(parts: Dump, remarks: Remarks) -> None:
    known = _names(node.resources for node in parts.nodes)
    absent = {
        name: each.origin for each in reversed(parts.requests) for name in each.resources if name not in known
    }
    # A replay leaves such a column of a table unread.
    tables = remarks.trace.tables
    others = (each for each in parts.requests if not (each.origin and each.origin.file in tables))
    refused_in_replay = _names(each.resources for each in others)
    for name, origin in absent.items():
        problem = f"no node has the resource {name}, so requests for it are refused."
        remarks.warn(problem + did_you_mean(name, known), origin, batch_only=name not in refused_in_replay)
    uncounted = {
        name: queue
        for queue in reversed(parts.queues)
        for name in _names(_resources_of(queue))
        if name not in known
    }
    for name, queue in uncounted.items():
        problem = f"no node has the resource {name}, so queue {queue.name} counts none of it."
        advice = f" Did you mean {DEVICES}?" if "gpu" in name.lower() else ""
        remarks.warn(problem + (advice or did_you_mean(name, [DEVICES, *known])), queue.origin)
