"""The notes and warnings that follow from varying a key, such as energies that do not follow a capacity."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from cosa_lattice.formats.common.accelerator_defaults import note_defaults
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.scheduling.data.accelerator import Level
from cosa_lattice.sweeps.grid import LANES, Grid, VariedKey


def explain(grid: Grid, input_notes: Iterable[str], remarks: Remarks) -> None:
    """Adds what follows from the grid to `remarks`, with those of the inputs' notes that still hold."""
    before, after = Remarks(), Remarks()
    note_defaults(grid.base, before)
    note_defaults(grid.design(next(iter(grid))), after)
    for note in input_notes:
        if note not in before.notes:
            remarks.note(note)
    for note in after.notes:
        remarks.note(note if note in before.notes else f"In the first design: {note}")
    for variation in grid.variations:
        if variation.is_dim or variation.key == LANES:
            continue
        level = grid.base.levels[grid.base.index(variation.level)]
        if variation.key == "capacity":
            _explain_energy(level, variation, remarks)
        elif variation.key == "fanout" and level.fanout[1] > 1:
            _explain_row(level, variation, remarks)


def _explain_energy(level: Level, capacity: VariedKey, remarks: Remarks) -> None:
    energies = {"read": level.read_pj, "write": level.write_pj, "update": level.update_pj}
    if fixed := [kind for kind, pj in energies.items() if pj is not None]:
        remarks.warn(
            f"{level.name} has fixed energies ({', '.join(fixed)}), so they did not follow its capacity, and "
            "a larger one costs no more for an access; leave them out for defaults that do follow it"
        )
    if None not in (level.read_pj, level.write_pj):
        return
    if level.dram:
        remarks.note(f"{level.name} is DRAM, whose default energy does not depend on its capacity.")
        return
    by_size = sorted(capacity.values, key=capacity.values.__getitem__)
    ends = (
        f"{replace(level, capacity_bits=capacity.values[text]).default_pj:.4g} pJ at {text}"
        for text in dict.fromkeys((by_size[0], by_size[-1]))
    )
    remarks.note(f"The default energy of {level.name} follows its capacity: {', '.join(ends)}.")


def _explain_row(level: Level, fanouts: VariedKey, remarks: Remarks) -> None:
    if bare := next((text for text in fanouts.values if "x" not in text.lower()), None):
        mesh = "x".join(map(str, level.fanout))
        remarks.note(f"{level.name} has a {mesh} mesh, and a fanout of {bare} means {bare}x1.")
