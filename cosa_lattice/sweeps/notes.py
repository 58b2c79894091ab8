"""The notes and warnings that follow from varying a key, such as energies that do not follow a capacity."""

from __future__ import annotations

from collections.abc import Callable

from cosa_lattice.formats.common.accelerator_defaults import note_defaults
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level
from cosa_lattice.sweeps.grid import LANES, Grid, VariedKey


def explain(grid: Grid, of_inputs: Remarks, remarks: Remarks) -> None:
    """Adds what follows from the grid to `remarks`, with those of the inputs' own that still hold."""
    before, first = _defaults(grid.base), _defaults(grid.design(next(iter(grid))))
    # An ONNX model notes each size that it is read with.
    varied_sizes = tuple({f": {name}={size}." for sizes in grid.settings for name, size in sizes.items()})
    for note in of_inputs.notes:
        if note not in before.notes and not note.endswith(varied_sizes):
            remarks.note(note)
    for note in first.notes:
        remarks.note(note if note in before.notes else f"In the first design: {note}")
    for warning in of_inputs.warnings:
        if warning not in before.warnings:
            remarks.warn(warning)
    # A level's figures follow its own capacity alone, so they are farthest out at one end or the other.
    ends = {values: grid.design(values) for values in (_end(grid, min), _end(grid, max))}
    for design in ends.values():
        for warning in _defaults(design).warnings:
            remarks.warn(warning)
    has_area = any(design.area_mm2 is not None for design in ends.values())
    for place, variation in enumerate(grid.variations):
        if variation.is_dim or variation.key == LANES:
            continue
        index = grid.base.index(variation.level)
        level = grid.base.levels[index]
        if variation.key == "capacity":
            priced = {values[place]: design.priced.levels[index] for values, design in ends.items()}
            _warn_of_fixed(level, remarks)
            _explain_prices(level, priced, remarks)
        elif variation.key == "fanout":
            _explain_row(level, variation, remarks)
        elif has_area:
            remarks.note(f"A bandwidth costs no area and leaks nothing, so more {variation.name} is free.")


def _defaults(design: Accelerator) -> Remarks:
    remarks = Remarks()
    note_defaults(design, remarks)
    return remarks


def _end(grid: Grid, pick: Callable[..., str]) -> tuple[str, ...]:
    """The values of the first design, with the least or the largest of each capacity."""
    return tuple(
        pick(each.values, key=each.values.__getitem__)
        if each.key == "capacity" and not each.is_dim
        else each.texts[0]
        for each in grid.variations
    )


def _warn_of_fixed(level: Level, remarks: Remarks) -> None:
    energies = {"read": level.read_pj, "write": level.write_pj, "update": level.update_pj}
    if fixed := [kind for kind, pj in energies.items() if pj is not None]:
        remarks.warn(
            f"{level.name} has fixed energies ({', '.join(fixed)}), so they did not follow its capacity, and "
            "a larger one costs no more for an access; leave them out, or the Accelergy table that gives "
            "them, for energies that do follow it"
        )
    for key, effect in (("area_um2", "takes no more area"), ("leak_pj", "leaks no more")):
        if getattr(level, key):
            remarks.warn(
                f"{level.name} has a fixed {key}, so a larger one {effect}; leave that out, or the Accelergy "
                "table that gives it, and give it macros or a technology"
            )


def _explain_prices(level: Level, priced: dict[str, Level], remarks: Remarks) -> None:
    """Says how a level's energy follows its capacity. `priced` has the level at its least and its largest."""
    if None not in (level.read_pj, level.write_pj):
        return
    if level.dram and not level.macros:
        remarks.note(f"{level.name} is DRAM, whose default energy does not depend on its capacity.")
    elif all((each.read_pj, each.write_pj) == (level.read_pj, level.write_pj) for each in priced.values()):
        ends = (f"{each.default_pj:.4g} pJ at {text}" for text, each in priced.items())
        remarks.note(f"The default energy of {level.name} follows its capacity: {', '.join(ends)}.")
    else:
        kind, at = ("read", 0) if level.read_pj is None else ("write", 1)
        ends = (f"{each.access_pj[at]:.4g} pJ at {text}" for text, each in priced.items())
        remarks.note(f"The energy of a {kind} of {level.name} follows its capacity: {', '.join(ends)}.")


def _explain_row(level: Level, fanouts: VariedKey, remarks: Remarks) -> None:
    bare = next((text for text in fanouts.values if "x" not in text.lower()), None)
    if bare and level.fanout[1] > 1:
        mesh = "x".join(map(str, level.fanout))
        remarks.note(f"{level.name} has a {mesh} mesh, and a fanout of {bare} means {bare}x1.")
