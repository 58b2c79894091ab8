"""Where each part of an accelerator has its energy, its area and its leakage from."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from cosa_lattice.scheduling.data.accelerator import Accelerator, Level, Mac, VectorUnit

OWN, MACRO, DEFAULT = "own", "macro", "Timeloop"
_LEVEL_KEYS = ("read_pj", "write_pj", "area_um2", "leak_pj")
_UNIT_KEYS = ("energy_pj", "area_um2", "leak_pj")


class PricedPart(NamedTuple):
    """A level, the MAC or the vector unit, with all its figures.

    Attributes:
        part: It as `Accelerator.priced` has it.
        instances: Its copies, or its lanes.
        sources: By key, `OWN`, `MACRO`, the technology's name or `DEFAULT`. A figure that it lacks is absent.
        is_on_chip: Whether it takes room on the chip, as DRAM and a pure fan-out do not.
    """

    part: Level | Mac | VectorUnit
    instances: int
    sources: dict[str, str]
    is_on_chip: bool


def priced_parts(design: Accelerator) -> Iterator[PricedPart]:
    """Each of `Accelerator.parts`, with the sources of its figures."""
    given: list[Level | Mac | VectorUnit | None] = [*design.levels, design.mac, design.vector]
    for index, (own, (part, instances)) in enumerate(zip(given, design.parts, strict=False)):
        is_empty = isinstance(part, Level) and part.capacity_bits == 0
        macro = own.macro if isinstance(own, Level) else None
        ranked = ((OWN, own), (MACRO, macro), (design.technology, part))
        sources = {}
        for key in _LEVEL_KEYS if isinstance(part, Level) else _UNIT_KEYS:
            has_default = key not in ("area_um2", "leak_pj") and not (
                is_empty or isinstance(part, VectorUnit)
            )
            found = (name for name, holder in ranked if getattr(holder, key, None) is not None)
            if source := next(found, DEFAULT if has_default else None):
                sources[key] = source
        is_dram = isinstance(part, Level) and design.is_off_chip(index)
        yield PricedPart(part, instances, sources, not (is_empty or is_dram))
