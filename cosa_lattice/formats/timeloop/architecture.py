"""An `arch` or `architecture` section as an `Accelerator`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.tree import errors_at
from cosa_lattice.formats.timeloop.attributes import Component
from cosa_lattice.formats.timeloop.clock import clock_of
from cosa_lattice.formats.timeloop.components import level_of, mac_of, mesh_of, vector_of
from cosa_lattice.formats.timeloop.constraints import ConstraintTranslator
from cosa_lattice.formats.timeloop.directives import Directive, section_directives
from cosa_lattice.formats.timeloop.fields import timeloop_fields
from cosa_lattice.formats.timeloop.hierarchy import Hierarchy, hierarchy_of
from cosa_lattice.formats.timeloop.leakage import with_gates
from cosa_lattice.formats.timeloop.unused_attributes import (
    report_not_inherited,
    report_spellings,
    report_unused,
)
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level
from cosa_lattice.scheduling.data.constraints import Constraint, KeepOnly
from cosa_lattice.scheduling.data.workload import Workload

_KEYS = ("arithmetic", "storage", "subtree", "local", "nodes", "attributes", "constraints", "version", "name")


def accelerator_of(
    section: Any,
    origin: Origin,
    variables: dict[str, Any],
    layers: Sequence[Workload],
    root_directives: Sequence[Directive],
    remarks: Remarks,
) -> Accelerator:
    """The hardware, with the constraints that are written inside the section."""
    architecture = timeloop_fields(section, "the architecture", origin, _KEYS)
    hierarchy = hierarchy_of(architecture, variables, remarks)
    if len(hierarchy.compute) != 1 or not hierarchy.storage:
        raise InputError(
            f"the architecture has {len(hierarchy.storage)} storage and {len(hierarchy.compute)} compute "
            "components; give at least one of class DRAM, SRAM, regfile or storage, and exactly one MAC",
            origin,
        )
    (mac,) = hierarchy.compute
    for component in (*hierarchy.storage, mac):
        report_unused(component, hierarchy.flat, remarks)
        report_spellings(component, component is mac, remarks)
    report_not_inherited((*hierarchy.storage, mac), mac, remarks)
    if "constraints" in architecture:
        inline = architecture.entries["constraints"]
        hierarchy.directives += section_directives(inline, architecture.at("constraints"), remarks)
    levels = tuple(_levels(hierarchy, remarks))
    translator = ConstraintTranslator([level.name for level in levels], layers, remarks)
    constraints = tuple(dict.fromkeys(_constraints(hierarchy, levels, translator, root_directives)))
    name = architecture.text("name", Path(origin.file).stem)
    hz = clock_of((*hierarchy.storage, mac), remarks)
    with errors_at(origin):
        unit = mac_of(mac, remarks)
        # Only our own exports give a sum a width.
        narrow, vector = unit.sum_bits is None, vector_of(mac)
        design = Accelerator(
            name, levels, unit, constraints, span_mesh=False, narrow_sums=narrow, clock_hz=hz, vector=vector
        )
    return with_gates(design, hierarchy.storage, remarks)


def _levels(hierarchy: Hierarchy, remarks: Remarks) -> Iterator[Level]:
    outermost = hierarchy.storage[0]
    if (copies := math.prod(mesh_of(outermost))) > 1:
        problem = f"{outermost.name} has {copies} instances; as in Timeloop, a mapping uses only one of them"
        remarks.warn(problem, outermost.origin)
    for outer, inner in pairwise([*hierarchy.storage, *hierarchy.compute]):
        yield level_of(outer, _fanout(outer, inner), outer is outermost, remarks)


def _fanout(outer: Component, inner: Component) -> tuple[int, int]:
    (outer_x, outer_y), (inner_x, inner_y) = mesh_of(outer), mesh_of(inner)
    if inner_x * inner_y % (outer_x * outer_y):
        raise InputError(
            f"{outer.name} has {outer_x * outer_y} instances, above {inner_x * inner_y} of {inner.name}; "
            "the inner number must be a multiple of the outer",
            outer.origin,
        )
    if inner_x % outer_x or inner_y % outer_y:
        raise InputError(
            f"{outer.name} is a {outer_x} x {outer_y} mesh, above {inner_x} x {inner_y} of {inner.name}; "
            "set meshX so that each inner side is a multiple of the outer",
            inner.origin,
        )
    return inner_x // outer_x, inner_y // outer_y


def _constraints(
    hierarchy: Hierarchy,
    levels: Sequence[Level],
    translator: ConstraintTranslator,
    root_directives: Sequence[Directive],
) -> Iterator[Constraint]:
    yield from translator.constraints(hierarchy.directives)
    for branches in hierarchy.parallels:
        yield from translator.parallel_constraints(branches, root_directives)
    for component, level in zip(hierarchy.storage, levels, strict=True):
        if level.capacity_bits == 0:
            yield KeepOnly(level.name, (), origin=component.origin)
        if component.kind == "dummy_storage":
            yield from translator.no_temporal_loops(level.name, component.origin)
