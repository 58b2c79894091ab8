"""What `show` prints of an accelerator: its levels, its parts' area and leakage, and its constraints."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from cosa_lattice.formats.common.figure_sources import PricedPart, priced_parts
from cosa_lattice.formats.common.quantities import size_text
from cosa_lattice.formats.common.rates import clock_text
from cosa_lattice.reports.blocks import Block, Heading, Table, TableColumn, numeric_columns
from cosa_lattice.reports.formatting import NOTHING, counted, number
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level

_FIGURES = {
    "read_pj": "read",
    "write_pj": "write",
    "energy_pj": "energy",
    "area_um2": "area",
    "leak_pj": "leakage",
}


def blocks(accelerator: Accelerator) -> Iterator[Block]:
    """The headings, tables and lines that describe an accelerator, with the figures that it is costed at."""
    priced = accelerator.priced
    mac = priced.mac
    yield Heading(f"Accelerator {accelerator.name}")
    titles = numeric_columns("Instances", "Capacity", "Word bits", "Fan-out", "Read pJ", "Write pJ")
    rows = [_level(level, priced.instances(index)) for index, level in enumerate(priced.levels)]
    yield Table([TableColumn("Level"), *titles, TableColumn("Words a cycle"), TableColumn("Also")], rows)
    yield (
        f"{counted(priced.mac_count, 'MAC')} of {mac.word_bits} bits, "
        f"each {number(mac.operation_pj)} pJ and {counted(mac.cycles, 'cycle')}"
        + (f", with sums of {mac.sum_bits} bits" if mac.sum_bits else "")
        + (f", at {clock_text(priced.clock_hz)}" if priced.clock_hz else "")
    )
    if vector := priced.vector:
        lanes, energy = counted(vector.lanes, "lane"), number(vector.energy_pj or 0)
        yield f"{vector.name}: {lanes} for elementwise layers, each {energy} pJ and 1 cycle"
    has_figures = any(part.area_um2 is not None or part.leak_pj is not None for part, _ in priced.parts)
    if has_figures or priced is not accelerator:
        yield from _area_and_leakage(accelerator)
    if accelerator.constraints:
        yield Heading("Constraints")
        by_level = defaultdict(list)
        for rule in accelerator.constraints:
            by_level[rule.level or "Whole design"].append(str(rule).removeprefix(f"{rule.level} "))
        yield from (f"{level}: {'; '.join(rules)}" for level, rules in by_level.items())


def pairs_text(pairs: Iterable[tuple[str, object]]) -> str:
    """Keys and values for a cell, as in `K=4 C=2`."""
    return " ".join(f"{key}={value}" for key, value in pairs) or NOTHING


def _level(level: Level, instances: int) -> list[str]:
    unusual = [
        (key, number(getattr(level, key)))
        for key in ("update_pj", "block", "cluster", "buffering")
        if getattr(level, key) != getattr(Level, key)
    ]
    widths = [(f"{tensor}_bits", bits) for tensor, bits in level.tensor_bits.items()]
    return [
        level.name,
        f"{instances:,}",
        "unlimited" if level.capacity_bits is None else size_text(level.capacity_bits),
        str(level.word_bits),
        "x".join(map(str, level.fanout)).removesuffix("x1"),
        *map(number, level.access_pj[:2]),
        pairs_text((kind, number(limit)) for kind, limit in level.bandwidths.items())
        if level.bandwidths
        else "unlimited",
        pairs_text([*unusual, *widths, *([] if level.overlap else [("overlap", "false")])]),
    ]


def _area_and_leakage(accelerator: Accelerator) -> Iterator[Block]:
    parts = list(priced_parts(accelerator))
    yield Heading("Area and leakage" + (f" at {accelerator.technology}" if accelerator.technology else ""))
    titles = numeric_columns("Instances", "Each, um2", "All, mm2", "Each, pJ a cycle")
    yield Table([TableColumn("Part"), *titles, TableColumn("Figures from")], [_part(each) for each in parts])
    totals = [] if accelerator.area_mm2 is None else [f"{number(accelerator.area_mm2)} mm2"]
    if leak_pj := sum((part.leak_pj or 0) * instances for part, instances in accelerator.parts):
        power = f", or {number(leak_pj * accelerator.clock_hz / 1e9)} mW" if accelerator.clock_hz else ""
        most = "at most " if any(getattr(each.part, "gated", False) for each in parts) else ""
        totals.append(f"a leakage of {most}{number(leak_pj)} pJ a cycle{power}")
    if totals:
        yield f"In all, {' and '.join(totals)}"


def _part(priced: PricedPart) -> list[str]:
    part, instances, sources, _ = priced
    area, by_source = part.area_um2, defaultdict(list)
    for key, source in sources.items():
        by_source[source].append(_FIGURES[key])
    origins = [f"{source}: {', '.join(figures)}" for source, figures in by_source.items()]
    return [
        part.name + (" (gated)" if getattr(part, "gated", False) else ""),
        f"{instances:,}",
        *((NOTHING, NOTHING) if area is None else (number(area), number(area * instances / 1e6))),
        NOTHING if part.leak_pj is None else number(part.leak_pj),
        "; ".join(origins if len(origins) > 1 else by_source) or NOTHING,
    ]
