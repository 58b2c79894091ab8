"""Gives each resource one name and one unit across all inputs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import TypeVar

from cosa_lattice.allocation.batch.cluster import Work
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.quantities import named_unit
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import did_you_mean, normal_key

Holder = TypeVar("Holder", Node, Request, Placement)

_UNITS: dict[str, tuple[str, int | Fraction]] = {
    "cpus": ("cpu", 1),
    "cpu_milli": ("cpu", Fraction(1, 1000)),
    "memory_mib": ("memory", 2**20),
    "memory_gib": ("memory", 2**30),
}


def _resource_names(holders: Iterable[Node | Request | Placement]) -> dict[str, None]:
    return {name: None for holder in holders for name in holder.resources}


def _mem_is_in_bytes(holders: Iterable[Node | Request | Placement]) -> bool:
    """Whether Slurm's `mem` can count as `memory`. With no unit, Slurm would mean mebibytes."""
    named = (holder.resources for holder in holders if "mem" in holder.resources)
    return all(each["mem"] >= 2**24 and "memory" not in each for each in named)


def resource_conversions(
    nodes: list[Node], running: list[Work], requests: list[Request], remarks: Remarks
) -> dict[str, tuple[str, Fraction]]:
    """For a resource that inputs spell in several ways, the nodes' spelling and the factor to it."""
    placements = [placement for work in running for placement in work.placements]
    first: dict[str, tuple[str, int | Fraction]] = {}
    conversions = {}
    units = _UNITS | ({"mem": ("memory", 1)} if _mem_is_in_bytes([*nodes, *placements, *requests]) else {})
    for name in _resource_names([*nodes, *placements, *requests]):
        meaning, unit = units.get(normal_key(name), (normal_key(name), 1))
        proper, proper_unit = first.setdefault(meaning, (name, unit))
        if name != proper:
            factor = Fraction(unit) / proper_unit
            conversions[name] = proper, factor
            remarks.note(
                f"The resource {name} is counted as {proper}{'' if factor == 1 else f', times {factor}'}."
            )
    return conversions


def with_converted_resources(holder: Holder, conversions: Mapping[str, tuple[str, Fraction]]) -> Holder:
    """A node, request or placement with its resources renamed and scaled by `conversions`."""
    resources: dict[str, int | Fraction] = {}
    for name, amount in holder.resources.items():
        proper, factor = conversions.get(name, (name, 1))
        if proper in resources:
            raise InputError(
                f"the resource {proper} is given twice; keep one", getattr(holder, "origin", None)
            )
        resources[proper] = amount * factor
    return replace(holder, resources=resources)


def refuse_mixed_units(nodes: list[Node], requests: list[Request]) -> None:
    """Refuses a resource such as `memory_gib` that a node gives in bytes, and a request in the named unit."""
    in_bytes = {
        name: node
        for node in reversed(nodes)
        for name, amount in node.resources.items()
        if (unit := named_unit(name)) and unit >= 10**6 and amount >= 2**32
    }
    for name, node in in_bytes.items():
        if request := next((each for each in requests if 0 < each.resources.get(name, 0) < 2**24), None):
            raise InputError(
                f"node {node.name} seems to give {name} in bytes, and request {request.name} does not; "
                f"divide it by {named_unit(name):,} in the nodes and in their running work",
                node.origin,
            )


def warn_of_absent_resources(nodes: list[Node], requests: list[Request], remarks: Remarks) -> None:
    """Warns of each resource that a request asks for and no node has."""
    known = _resource_names(nodes)
    absent = {
        name: each.origin for each in reversed(requests) for name in each.resources if name not in known
    }
    for name, origin in absent.items():
        problem = f"no node has the resource {name}, so requests for it are refused."
        remarks.warn(problem + did_you_mean(name, known), origin)
