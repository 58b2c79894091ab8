"""One accelerator, its layers and a mapping, from native and Timeloop inputs in any mix."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from cosa_lattice import limits
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.accelerator_defaults import note_defaults
from cosa_lattice.formats.common.fields import listed, one_of
from cosa_lattice.formats.common.layers import check_limits
from cosa_lattice.formats.common.tree import placed
from cosa_lattice.formats.loading import constraint_names
from cosa_lattice.formats.loading.sections import Gathered
from cosa_lattice.formats.native import accelerator as native_accelerator
from cosa_lattice.formats.native import constraints as native_constraints
from cosa_lattice.formats.native import layer as native_layer
from cosa_lattice.formats.native import mapping as native_mapping
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.constraints import Constraint
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.workload import Workload


def layers(found: Gathered) -> tuple[Workload, ...]:
    read: list[Workload] = []
    for part in found.parts["layers"]:
        with placed(part.origin):
            if isinstance(part.value, Workload):
                read.append(check_limits(part.value))
            elif isinstance(part.value, tuple):  # the rows of a table, already read
                read += part.value
            else:
                read += native_layer.read(listed(part.value, "layers", part.origin), found.remarks)
            limits.check(len(read), limits.LAYERS, "layers")
    if found.timeloop:
        from cosa_lattice.formats.timeloop.reader import read_layers

        counts = {Path(file).stem: n for file, n in found.occurrences.items()}
        for layer in read_layers(found.timeloop, found.remarks, bool(read)):
            read.append(check_limits(replace(layer, count=layer.count * counts.get(layer.name, 1))))
    return tuple(read)


def picked(workloads: tuple[Workload, ...], names: Collection[str]) -> tuple[Workload, ...]:
    """The layers of these names, or all if there are no names."""
    chosen = {one_of(name, dict.fromkeys(layer.name for layer in workloads), "layer") for name in names}
    return tuple(layer for layer in workloads if layer.name in chosen or not names)


def accelerator(found: Gathered, workloads: tuple[Workload, ...]) -> Accelerator | None:
    design = _design(found, workloads)
    if design is None:
        if found.parts["constraints"]:
            raise InputError("constraints need an accelerator; add one", found.parts["constraints"][0].origin)
        return None
    limits.check(len(design.levels), limits.LEVELS, "levels")
    design = replace(design, constraints=(*design.constraints, *_constraints(found, design, workloads)))
    note_defaults(design, found.remarks)
    if workloads:
        with placed(next((part.origin for part in found.parts["accelerator"]), None)):
            return constraint_names.matched(design, workloads, found.remarks)
    return design


def _design(found: Gathered, workloads: tuple[Workload, ...]) -> Accelerator | None:
    parts = found.parts["accelerator"]
    designs = [
        part.value
        if isinstance(part.value, Accelerator)
        else native_accelerator.read(part.value, part.origin, found.remarks)
        for part in parts
    ]
    if found.timeloop:
        from cosa_lattice.formats.timeloop.reader import apply_energy_table, read_accelerator

        if design := read_accelerator(found.timeloop, found.remarks, workloads):
            designs.append(design)
        elif designs and any("ERT" in document for document in found.timeloop):
            designs[0] = apply_energy_table(found.timeloop, designs[0], found.remarks)
    if len(designs) > 1:
        problem = f"two accelerators are given, {designs[0].name} and {designs[1].name}; give one"
        raise InputError(problem, parts[-1].origin)
    return designs[0] if designs else None


def _constraints(
    found: Gathered, design: Accelerator, workloads: tuple[Workload, ...]
) -> Iterator[Constraint]:
    levels = [level.name for level in design.levels]
    for part in found.parts["constraints"]:
        if isinstance(part.value, Constraint):
            yield part.value
        else:
            for entry, origin in listed(part.value, "constraints", part.origin).located():
                yield from native_constraints.read_entry(entry, origin, levels)
    if found.timeloop:
        from cosa_lattice.formats.timeloop.reader import read_constraints

        yield from read_constraints(found.timeloop, design, workloads, found.remarks)


def mapping(found: Gathered, design: Accelerator | None, workloads: tuple[Workload, ...]) -> Mapping | None:
    parts = found.parts["mapping"]
    origins = [part.origin for part in parts] + [
        each.at("mapping") for each in found.timeloop if each.get("mapping")
    ]
    if not origins:
        return None
    if parts and len(origins) > 1:
        raise InputError(f"a second mapping, after that of {origins[0]}; give one", origins[1])
    if parts and isinstance(parts[0].value, InputError):
        raise parts[0].value
    if parts and isinstance(parts[0].value, Mapping):
        return parts[0].value
    if design is None:
        raise InputError("a mapping needs its accelerator; add it to the inputs", origins[0])
    if len({layer.shape for layer in workloads}) != 1:
        raise InputError(
            f"a mapping is for one layer, and {len(workloads)} are given; give its own", origins[0]
        )
    if parts:
        return native_mapping.read(listed(parts[0].value, "mapping", origins[0]), design, workloads[0])
    from cosa_lattice.formats.timeloop.reader import read_mapping

    return read_mapping(found.timeloop, design, workloads[0], found.remarks)
