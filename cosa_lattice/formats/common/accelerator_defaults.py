"""Notes on the figures that an accelerator leaves out."""

from __future__ import annotations

from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.scheduling.data.accelerator import Accelerator


def note_defaults(accelerator: Accelerator, remarks: Remarks) -> None:
    """Notes what is assumed for each energy, bandwidth and capacity that a design leaves out."""
    energies = [
        f"{level.name} {level.default_pj:.4g} pJ"
        for level in accelerator.levels
        if None in (level.read_pj, level.write_pj) and level.capacity_bits != 0
    ]
    if accelerator.mac.energy_pj is None:
        energies.append(f"{accelerator.mac.name} {accelerator.mac.operation_pj:.4g} pJ")
    if energies:
        remarks.note(f"No energies given, so Timeloop's defaults are assumed: {', '.join(energies)}.")
    if names := [
        level.name for level in accelerator.levels if not level.bandwidths and level.capacity_bits != 0
    ]:
        remarks.note(f"No bandwidth for {', '.join(names)}: assumed unlimited.")
    if names := [level.name for level in accelerator.levels[1:] if level.capacity_bits is None]:
        remarks.note(f"No capacity for {', '.join(names)}: assumed unlimited.")
