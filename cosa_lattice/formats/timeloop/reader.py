"""Timeloop's sections, gathered from all the documents of one call, as Timeloop gathers them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import normal_key
from cosa_lattice.formats.common.tree import LocatedDict, errors_at
from cosa_lattice.formats.timeloop.architecture import accelerator_of
from cosa_lattice.formats.timeloop.area import area_table, with_areas
from cosa_lattice.formats.timeloop.constraints import ConstraintTranslator
from cosa_lattice.formats.timeloop.directives import Directive, section_directives
from cosa_lattice.formats.timeloop.energy import check_table, energy_table, with_energies
from cosa_lattice.formats.timeloop.fields import sections_under, with_standard_keys
from cosa_lattice.formats.timeloop.keys import (
    ARCHITECTURE_KEYS,
    AREA_KEYS,
    CONSTRAINT_KEYS,
    EARLIER_DESIGN_KEY,
    EXTRA_FORMAT,
    EXTRA_KEY,
)
from cosa_lattice.formats.timeloop.leakage import with_leaks, without_idle_gates
from cosa_lattice.formats.timeloop.mapping import mapping_of
from cosa_lattice.formats.timeloop.problem import workload_of
from cosa_lattice.formats.timeloop.problem_shapes import shape_of
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.constraints import Constraint
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.workload import Workload

_ONE = "give one, or name its file beside the folder"
_Table = TypeVar("_Table")


def read_layers(
    documents: Sequence[LocatedDict], count_of: Callable[[LocatedDict], int], remarks: Remarks
) -> tuple[Workload, ...]:
    """One layer for each `problem`. `count_of` says how often a document's layer occurs, which may be 0."""
    _report_unused(documents, remarks)
    shapes = {}
    for section, origin in sections_under(documents, "shape"):
        shape = shape_of(section, origin)
        shapes.update({normal_key(shape.name): shape, normal_key(Path(origin.file).stem): shape})
    layers = []
    for document in documents:
        if "problem" in document and (count := count_of(document)):
            origin = document.at("problem")
            name = _extra(document).text("layer", Path(origin.file).stem)
            layer = workload_of(document["problem"], origin, name, shapes, remarks)
            layers.append(replace(layer, count=count))
    return tuple(layers)


def read_accelerator(
    documents: Sequence[LocatedDict], remarks: Remarks, layers: Sequence[Workload] = ()
) -> Accelerator | None:
    """The one architecture, with Accelergy's tables and the constraints inside it."""
    found = list(sections_under(documents, *ARCHITECTURE_KEYS))
    if not found:
        return None
    for section, origin in found[1:]:
        if section != found[0][0]:
            raise InputError(f"this is a second accelerator, after that of {found[0][1]}; give one", origin)
    variables: dict[str, Any] = {}
    for section, origin in sections_under(documents, "variables"):
        variables.update(with_standard_keys(Fields(section, "variables", origin).entries, {}))
    accelerator = accelerator_of(*found[0], variables, layers, _root_directives(documents, remarks), remarks)
    return without_idle_gates(apply_tables(documents, accelerator, remarks, native=False))


def apply_tables(
    documents: Sequence[LocatedDict], accelerator: Accelerator, remarks: Remarks, native: bool = True
) -> Accelerator:
    """The accelerator with the energies and leaks of the one ERT and the areas of the one ART, if any."""
    if ert := _the_table(documents, ("ERT",), energy_table):
        check_table(*next(sections_under(documents, "ERT")), accelerator, remarks)
        _check_earlier_design(documents, "ERT", ert[1], accelerator, remarks)
        accelerator = with_energies(with_leaks(accelerator, *ert, native, remarks), *ert, remarks)
    if art := _the_table(documents, AREA_KEYS, area_table):
        _check_earlier_design(documents, "ART", art[1], accelerator, remarks)
        accelerator = with_areas(accelerator, *art, native, remarks)
    return accelerator


def _the_table(
    documents: Sequence[LocatedDict], keys: tuple[str, ...], read: Callable[[Any, Origin], _Table]
) -> tuple[_Table, Origin] | None:
    tables = [(read(section, origin), origin) for section, origin in sections_under(documents, *keys)]
    for table, origin in tables[1:]:
        if table != tables[0][0]:
            raise InputError(f"this {keys[0]} differs from that of {tables[0][1]}; {_ONE}", origin)
    return tables[0] if tables else None


def read_constraints(
    documents: Sequence[LocatedDict], accelerator: Accelerator, layers: Sequence[Workload], remarks: Remarks
) -> tuple[Constraint, ...]:
    """The constraints under every root key that holds any, but for those that `accelerator` has."""
    translator = ConstraintTranslator([level.name for level in accelerator.levels], layers, remarks)
    found = dict.fromkeys(translator.constraints(_root_directives(documents, remarks)))
    known = set(accelerator.constraints)
    return tuple(constraint for constraint in found if constraint not in known)


def read_mapping(
    documents: Sequence[LocatedDict], accelerator: Accelerator, layer: Workload, remarks: Remarks
) -> Mapping | None:
    """The one mapping among the documents; None if there is none."""
    found = list(sections_under(documents, "mapping"))
    for section, origin in found[1:]:
        if section != found[0][0]:
            raise InputError(f"this is a second mapping, after that of {found[0][1]}; {_ONE}", origin)
    if not found:
        return None
    with errors_at(found[0][1]):
        return mapping_of(list(section_directives(*found[0], remarks)), accelerator, layer, remarks)


def _root_directives(documents: Sequence[LocatedDict], remarks: Remarks) -> list[Directive]:
    found = sections_under(documents, *CONSTRAINT_KEYS)
    return [each for section, origin in found for each in section_directives(section, origin, remarks)]


def _check_earlier_design(
    documents: Sequence[LocatedDict], what: str, table: Origin, accelerator: Accelerator, remarks: Remarks
) -> None:
    """Warns where the dump beside a table shows that a level has been resized since Timeloop ran."""
    sizes = {level.name: (level.capacity_bits, level.word_bits, level.block) for level in accelerator.levels}
    for section, origin in sections_under(documents, EARLIER_DESIGN_KEY):
        if Path(origin.file).parent != Path(table.file).parent:
            continue
        with suppress(InputError):  # the dump is not in use, so its faults do not matter
            for level in accelerator_of(section, origin, {}, (), (), Remarks()).levels:
                size = level.capacity_bits, level.word_bits, level.block
                if sizes.get(level.name, size) != size:
                    problem = f"the {what} was made when {level.name} had another size or width"
                    remarks.warn(f"{problem}, as the dump beside it shows; make it again", table)


def _extra(document: LocatedDict) -> Fields:
    extra = Fields(
        document.get(EXTRA_KEY) or LocatedDict((), document.origin), EXTRA_KEY, document.at(EXTRA_KEY)
    )
    if extra.integer("format", EXTRA_FORMAT) > EXTRA_FORMAT:
        raise InputError("a newer cosa-lattice wrote this file; upgrade to read it", extra.at("format"))
    return extra


def _report_unused(documents: Sequence[LocatedDict], remarks: Remarks) -> None:
    for key, topic in (("sparse_optimizations", "sparsity"), ("layout", "data layout")):
        for section, origin in sections_under(documents, key):
            if not isinstance(section, LocatedDict) or any(
                section[name] for name in section.keys() - {"version"}
            ):
                remarks.warn(f"{key} is ignored: {topic} is not modelled", origin)
    if any(sections_under(documents, "mapper")):
        remarks.note("the `mapper` section is not used; the objective and limits come from the options")
    if any(sections_under(documents, "components", "compound_components")):
        remarks.note("Accelergy's component classes are not used; their energies come only from an ERT")
