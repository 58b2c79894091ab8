"""Notes on the figures that an accelerator leaves out, and warnings where those that stand in mislead."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cosa_lattice.formats.common.figure_sources import DEFAULT, PricedPart, priced_parts
from cosa_lattice.formats.common.quantities import size_text
from cosa_lattice.formats.common.rates import clock_text
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.scheduling.data import technology as tables
from cosa_lattice.scheduling.data.accelerator import MACRO_FIGURES, Accelerator, Level

# Timeloop's line runs through 0.5 and 100 KiB. From here on it is over ten times CACTI at 22 nm and 128 bits.
_FAR_OUT_BITS = 8 * 2**20


def note_defaults(accelerator: Accelerator, remarks: Remarks) -> None:
    """Adds all the notes and warnings on how a design is priced, and on the limits that it leaves out."""
    parts = list(priced_parts(accelerator))
    for note in (*_assumed_figures(accelerator, parts), *_assumed_limits(accelerator)):
        remarks.note(note)
    for index, (level, priced) in enumerate(zip(accelerator.levels, parts, strict=False)):
        if priced.is_on_chip:
            for warning in _doubts_on_price(level, priced, accelerator.technology, is_outermost=index == 0):
                remarks.warn(warning)
        for warning in (
            *_hidden_macros(level),
            *_uneven_macros(level),
            *_idle_overlap(level, accelerator.levels[:index]),
        ):
            remarks.warn(warning)
    for warning in _missing_figures(accelerator, parts):
        remarks.warn(warning)


def _assumed_figures(design: Accelerator, parts: Sequence[PricedPart]) -> Iterator[str]:
    energies = [
        f"{part.name} {part.default_pj if isinstance(part, Level) else design.mac.operation_pj:.4g} pJ"
        for part, _, sources, _ in parts
        if DEFAULT in sources.values()
    ]
    if energies:
        yield f"No energies given, so Timeloop's defaults are assumed: {', '.join(energies)}."
    tabled = [each for each in parts if design.technology in each.sources.values()]
    if not tabled:
        return
    names = ", ".join(each.part.name for each in tabled)
    yield f"The tables for {design.technology} give the missing figures of {names}."
    for part, _, _, is_on_chip in tabled:
        if not is_on_chip:
            yield f"{part.name} is priced as LPDDR4, at {tables.dram_pj(1):g} pJ a bit."
    if design.mac.sum_bits is None and not all(isinstance(each.part, Level) for each in tabled):
        yield f"No sum_bits for {design.mac.name}: its adder is priced at {design.mac.adder_bits} bits."
    if design.clock_hz is None and any(each.sources.get("leak_pj") == design.technology for each in tabled):
        yield f"No clock: the leakage of a cycle is that at {clock_text(tables.ASSUMED_HZ)}."


def _assumed_limits(design: Accelerator) -> Iterator[str]:
    if names := [level.name for level in design.levels if not level.bandwidths and level.capacity_bits != 0]:
        yield f"No bandwidth for {', '.join(names)}: assumed unlimited."
    if names := [level.name for level in design.levels[1:] if level.capacity_bits is None]:
        yield f"No capacity for {', '.join(names)}: assumed unlimited."


def _doubts_on_price(
    level: Level, priced: PricedPart, technology: str | None, is_outermost: bool
) -> Iterator[str]:
    sources = priced.sources.values()
    if level.capacity_bits is None:
        if technology and (DEFAULT in sources or "area_um2" not in priced.sources):
            energy = ", and has Timeloop's energy of DRAM" if DEFAULT in sources else ""
            yield (
                f"{level.name} has no capacity, so {technology} cannot price it{energy}; "
                "give it a capacity, figures of its own, or dram: true"
            )
        return
    bits, width = level.capacity_bits * level.cluster, level.array_width
    array = f"an array of {size_text(bits)}"
    or_dram = ", or dram: true if it is off chip" if is_outermost else ""
    if technology in sources and (beyond := _beyond_table(bits, width)):
        yield (
            f"the figures of {level.name} are extrapolated: it is {array} with accesses of {width:,} bits, "
            f"and the tables for {technology} {beyond}; give it figures of its own{or_dram}"
        )
    elif technology in sources and is_outermost and "dram" in level.name.lower():
        yield f"{level.name} has a capacity, so it is priced as SRAM; for DRAM, give it dram: true"
    if DEFAULT in sources and bits >= _FAR_OUT_BITS:
        dram_pj = Level(level.name, word_bits=level.word_bits, block=level.block).default_pj
        yield (
            f"Timeloop's default energy is fitted to buffers of up to 100 KiB, and {level.name} is {array}: "
            f"{level.default_pj:.4g} pJ an access is too high"
            f"{', and more than DRAM takes' if level.default_pj > dram_pj else ''}; "
            f"add --technology 22nm, or give it read_pj and write_pj{or_dram}"
        )


def _beyond_table(bits: int, width: int) -> str | None:
    if bits > tables.LARGEST_ARRAY_BITS:
        return f"end at {size_text(tables.LARGEST_ARRAY_BITS)}"
    if not tables.ACCESS_BITS[0] <= width <= tables.ACCESS_BITS[-1]:
        return f"have accesses of {tables.ACCESS_BITS[0]} to {tables.ACCESS_BITS[-1]:,} bits"
    return "begin at an array that holds one access" if bits < width else None


def _hidden_macros(level: Level) -> Iterator[str]:
    hidden = [
        key
        for key in MACRO_FIGURES
        if getattr(level, key) is not None and any(getattr(macro, key) is not None for macro in level.macros)
    ]
    if hidden:
        yield (
            f"{level.name} has its own {', '.join(hidden)}, so its macros' are not used; "
            "leave its own out for figures that follow its capacity"
        )


def _uneven_macros(level: Level) -> Iterator[str]:
    for macro in level.macros:
        lacking = [
            key
            for key in MACRO_FIGURES
            if getattr(macro, key) is None
            and getattr(level, key) is None
            and any(getattr(other, key) is not None for other in level.macros)
        ]
        if lacking:
            yield (
                f"the macro of {size_text(macro.capacity_bits)} of {level.name} has no {', '.join(lacking)}, "
                "unlike its others, so it is priced otherwise and may win for that; give each the same keys"
            )


def _idle_overlap(level: Level, above: Sequence[Level]) -> Iterator[str]:
    # Beneath the outermost level, its reads serve the levels below it, and are none of its transfers.
    own = level.bandwidths.keys() - ({"read"} if above else set())
    if not level.overlap and not own and not any(each.bandwidths for each in above):
        advice = "it a write_bandwidth, or a level above it a bandwidth" if above else "it one"
        yield (
            f"{level.name} has overlap: false, but its transfers pass no bandwidth and take no time; "
            f"give {advice}"
        )


def _missing_figures(design: Accelerator, parts: Sequence[PricedPart]) -> Iterator[str]:
    if design.area_mm2 is not None and (
        names := [each.part.name for each in parts if each.is_on_chip and "area_um2" not in each.sources]
    ):
        advice = "area_um2" if design.technology else "area_um2, or a technology"
        yield f"the area leaves out {', '.join(names)}; give {advice}"
    if (vector := design.priced.vector) and vector.energy_pj is None:
        yield f"{vector.name} has no energy_pj, so its operations take none; give it one, or a technology"
    is_tabled = any(
        design.technology in each.sources.values() for each in parts if not isinstance(each.part, Level)
    )
    if is_tabled and design.mac.word_bits > tables.WIDEST_OPERAND_BITS:
        yield (
            f"the figures of {design.mac.name} are extrapolated: its operands have {design.mac.word_bits} "
            f"bits, and the tables for {design.technology} end at {tables.WIDEST_OPERAND_BITS}; "
            "give it figures of its own"
        )
