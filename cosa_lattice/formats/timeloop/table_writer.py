"""Writes a priced design's energies, leaks and areas as Accelergy's tables."""

from __future__ import annotations

from collections.abc import Iterator

from cosa_lattice.formats.timeloop.energy import LEAK, EnergyTable
from cosa_lattice.formats.timeloop.mapping_writer import Entry
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level, Mac

_VERSION = 0.3


def needs_table(level: Level) -> bool:
    """A level's own keys give only one energy for all accesses, and no leak."""
    return len(set(level.access_pj)) > 1 or bool(level.leak_pj)


def tables_of(accelerator: Accelerator) -> Entry:
    """The root keys `ERT` and `ART`, each if it has something to hold."""
    mac = accelerator.mac
    parts: list[Level | Mac] = [*accelerator.levels, mac]
    areas = [{"name": each.name, "area": float(each.area_um2)} for each in parts if each.area_um2 is not None]
    energies: EnergyTable = {}
    for level in filter(needs_table, accelerator.levels):
        energies[level.name] = dict(zip(("read", "write", "random_update"), level.access_pj, strict=True))
        energies[level.name] |= {LEAK: level.leak_pj} if level.leak_pj else {}
    # timeloop-model stops at an `energy` key with a fraction, and reads an ART only beside an ERT.
    if mac.energy_pj is not None or (areas and not energies):
        energies[mac.name] = {"mac_random": mac.operation_pj}
    actions = [
        {"name": name, "actions": [{"name": key, "energy": float(pj)} for key, pj in own.items()]}
        for name, own in energies.items()
    ]
    tables = {"ERT": actions, "ART": areas}
    return {key: {"version": _VERSION, "tables": entries} for key, entries in tables.items() if entries}


def hardware_notes(accelerator: Accelerator) -> Iterator[str]:
    """What a design has that timeloop-model does not count."""
    if names := [level.name for level in accelerator.levels if not level.overlap]:
        yield f"timeloop-model overlaps the transfers of {', '.join(names)} with compute, and counts no stall"
    if any(level.leak_pj for level in accelerator.levels):
        yield "timeloop-model v3.0.3 counts no leakage; later versions count that of the levels"
    if accelerator.mac.leak_pj:
        yield "timeloop-model counts no leakage of the MACs"
    if accelerator.vector:
        yield "timeloop-model has no vector unit, and counts neither its area, its leakage nor its layers"
