"""`--technology` and `--clock`, which replace the accelerator's own."""

from __future__ import annotations

from dataclasses import replace

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.rates import clock_hz, clock_text
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.technology import technology_name


def checked_process(technology: object, clock: object) -> tuple[str | None, float | None]:
    """The name of the technology and the clock in Hz, of those that are given."""
    return (
        None if technology is None else technology_name(technology),
        None if clock is None else clock_hz(clock),
    )


def require_own_clock(design: Accelerator, hz: float | None) -> None:
    """Refuses another clock for a design that no longer knows which bandwidths were given a second."""
    if hz and design.clock_hz not in (None, hz) and any(level.bandwidths for level in design.levels):
        raise InputError(
            f"{design.name} is already read at {clock_text(design.clock_hz or hz)}, with its bandwidths in "
            "words a cycle; give the clock together with its file, or replace its clock_hz to keep those"
        )


def with_process(
    design: Accelerator, technology: str | None, hz: float | None, remarks: Remarks
) -> Accelerator:
    """The design with the technology and the clock that the user set, if any."""
    if hz and design.clock_hz and hz != design.clock_hz:
        remarks.note(
            f"The clock is {clock_text(hz)}, in place of {clock_text(design.clock_hz)}. "
            "Bandwidths that are given in words a cycle stay so, and scale with it."
        )
        own = replace(design, technology=None)
        if leaking := [part.name for part, _ in own.parts if part.leak_pj]:
            remarks.warn(
                f"the leak_pj of {', '.join(leaking)} is for a cycle at {clock_text(design.clock_hz)}, and "
                f"is unchanged at {clock_text(hz)}; for the same power, multiply it by "
                f"{design.clock_hz / hz:.4g}"
            )
    return replace(design, technology=technology or design.technology, clock_hz=hz or design.clock_hz)
