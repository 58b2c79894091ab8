"""One accelerator and a mapping, from native and Timeloop inputs in any mix."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cosa_lattice import limits
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.accelerator_defaults import note_defaults
from cosa_lattice.formats.common.fields import list_under
from cosa_lattice.formats.common.tree import errors_at
from cosa_lattice.formats.loading import constraint_names
from cosa_lattice.formats.loading.bits import with_sums
from cosa_lattice.formats.loading.process import require_own_clock, with_process
from cosa_lattice.formats.loading.sections import Sections
from cosa_lattice.formats.loading.widths import remark_on_widths
from cosa_lattice.formats.native import accelerator as native_accelerator
from cosa_lattice.formats.native import constraints as native_constraints
from cosa_lattice.formats.native import mapping as native_mapping
from cosa_lattice.formats.native.keys import BEST_FILE
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.constraints import Constraint
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.workload import Workload


def leave_out_generated(sections: Sections) -> None:
    """Takes from `sections` what Timeloop or an export wrote, wherever another input supplies the same."""
    if sections.timeloop:
        from cosa_lattice.formats.timeloop.generated import without_superseded

        native = {key for key, given in sections.native.items() if given}
        sections.timeloop = without_superseded(
            sections.timeloop, native, sections.was_found, sections.remarks
        )


def accelerator(sections: Sections, workloads: tuple[Workload, ...]) -> Accelerator | None:
    """The one accelerator with the constraints of all inputs; None if there is none."""
    design = with_sums(_design(sections, workloads), sections.bits, sections.remarks)
    if design is None:
        if sections.native["constraints"]:
            raise InputError(
                "constraints need an accelerator; add one", sections.native["constraints"][0].origin
            )
        return None
    limits.check(len(design.levels), limits.LEVELS, "levels")
    design = replace(design, constraints=(*design.constraints, *_constraints(sections, design, workloads)))
    design = with_process(design, sections.technology, sections.clock_hz, sections.remarks)
    note_defaults(design, sections.remarks)
    if workloads:
        with errors_at(next((section.origin for section in sections.native["accelerator"]), None)):
            design = constraint_names.with_layer_names(design, workloads, sections.remarks)
            remark_on_widths(design, workloads, sections.remarks)
    return design


def _design(sections: Sections, workloads: tuple[Workload, ...]) -> Accelerator | None:
    of_timeloop = None
    if sections.timeloop:
        from cosa_lattice.formats.timeloop.reader import read_accelerator

        of_timeloop = read_accelerator(sections.timeloop, sections.remarks, workloads)
    _leave_out_superseded(sections, of_timeloop is not None)
    native = sections.native["accelerator"]
    for section in native:
        if isinstance(section.value, Accelerator):
            require_own_clock(section.value, sections.clock_hz)
    designs = [
        section.value
        if isinstance(section.value, Accelerator)
        else native_accelerator.read(section.value, section.origin, sections.remarks, sections.clock_hz)
        for section in native
    ]
    if of_timeloop:
        designs.append(of_timeloop)
    elif sections.timeloop and designs:
        from cosa_lattice.formats.timeloop.reader import apply_tables

        designs[0] = apply_tables(sections.timeloop, designs[0], sections.remarks)
    if len(designs) > 1:
        problem = f"two accelerators are given, {designs[0].name} and {designs[1].name}; give one"
        raise InputError(problem, native[-1].origin)
    return designs[0] if designs else None


def _leave_out_superseded(sections: Sections, has_timeloop_design: bool) -> None:
    """Chooses between an answer of `design` and another accelerator.

    The answer takes the place of one in a file that was named for its layers. Otherwise, if only a folder led
    to the answer, it gives way.
    """
    given = sections.native["accelerator"]
    answers = [each for each in given if Path(each.origin.file).name == BEST_FILE]
    with_layers = {
        each.origin.file for each in sections.native["layers"] if not sections.was_found(each.origin)
    }
    for other in [each for each in given if each not in answers and each.origin.file in with_layers]:
        if answers and not isinstance(other.value, Accelerator):
            given.remove(other)
            sections.remarks.note(
                f"{answers[0].origin.file} takes the place of the accelerator in {other.origin.file}."
            )
    found = [each for each in answers if sections.was_found(each.origin)]
    if has_timeloop_design or len(found) < len(given):
        for answer in found:
            given.remove(answer)
            sections.remarks.note(f"{answer.origin.file} is left out, as another accelerator is given.")


def _constraints(
    sections: Sections, design: Accelerator, workloads: tuple[Workload, ...]
) -> Iterator[Constraint]:
    levels = [level.name for level in design.levels]
    for section in sections.native["constraints"]:
        if isinstance(section.value, Constraint):
            yield section.value
        else:
            for entry, origin in list_under(section.value, "constraints", section.origin).located():
                yield from native_constraints.read_entry(entry, origin, levels)
    if sections.timeloop:
        from cosa_lattice.formats.timeloop.reader import read_constraints

        yield from read_constraints(sections.timeloop, design, workloads, sections.remarks)


def mapping(
    sections: Sections, design: Accelerator | None, workloads: tuple[Workload, ...]
) -> Mapping | None:
    """The one mapping, read against its accelerator and layer; None if there is none."""
    native = sections.native["mapping"]
    origins = [section.origin for section in native] + [
        each.at("mapping") for each in sections.timeloop if each.get("mapping")
    ]
    if not origins:
        return None
    if native and len(origins) > 1:
        raise InputError(f"a second mapping, after that of {origins[0]}; give one", origins[1])
    if native and isinstance(native[0].value, InputError):
        raise native[0].value
    if native and isinstance(native[0].value, Mapping):
        return native[0].value
    if design is None:
        raise InputError("a mapping needs its accelerator; add it to the inputs", origins[0])
    if len({layer.shape for layer in workloads}) != 1:
        raise InputError(
            f"a mapping is for one layer, and {len(workloads)} are given; give its own", origins[0]
        )
    if native:
        return native_mapping.read(list_under(native[0].value, "mapping", origins[0]), design, workloads[0])
    from cosa_lattice.formats.timeloop.reader import read_mapping

    return read_mapping(sections.timeloop, design, workloads[0], sections.remarks)
