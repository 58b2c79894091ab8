"""The report of a sweep: its designs, and why some have no result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from cosa_lattice.reports.blocks import Block, Heading, Table, TableColumn, numeric_columns
from cosa_lattice.reports.formatting import NOTHING, OBJECTIVES, EnergyUnit, counted, number, percent
from cosa_lattice.sweeps.points import by_sizes
from cosa_lattice.sweeps.results import Point, Sweep

_MOST_ROWS = 40
_MOST_REASONS = 5


def sweep_report(sweep: Sweep, most_rows: int = _MOST_ROWS) -> Iterator[Block]:
    """A row for each design or, past `most_rows`, for those on the front; then the counts and failures."""
    designs, front = counted(len(sweep.points), "design"), sweep.front
    solved = "each network fused" if sweep.fused else "each layer"
    yield Heading(f"{designs} of {sweep.grid.base.name}, {solved} by {OBJECTIVES[sweep.objective]}")
    if len(sweep.networks) > 1 or any(weight != 1 for _, weight in sweep.networks):
        yield f"Totals count {', '.join(f'{weight:g} x {name}' for name, weight in sweep.networks)}."
    if len(sweep.grid.settings) > 1:
        yield "Designs are compared only at the same sizes."
    if len(sweep.points) <= most_rows:
        yield _table(sweep, sweep.points)
    elif front:
        part = f"the fastest {most_rows:,} of " if len(front) > most_rows else ""
        yield f"These are {part}the {len(front):,} on the Pareto front; points.csv has every design."
        yield _table(sweep, front[:most_rows])
    for rivals in list(by_sizes(front, sweep.grid).values())[:most_rows]:
        best = min(rivals, key=lambda point: point.edp or 0)
        yield f"Least EDP: {_described(sweep, best)}"
    statuses = Counter(point.status for point in sweep.points)
    yield f"Designs: {', '.join(f'{count:,} {status}' for status, count in statuses.most_common())}"
    yield f"Solves: {sweep.solved:,} new, {sweep.reused:,} reused"
    yield from _failures(sweep)


def _described(sweep: Sweep, point: Point) -> str:
    return ", ".join(f"{name}={value}" for name, value in zip(sweep.varied, point.values, strict=True))


def _table(sweep: Sweep, points: Sequence[Point]) -> Table:
    unit = EnergyUnit.suiting(min((point.energy_pj for point in points if point.energy_pj), default=0) / 10)
    figures = _further_figures(sweep, points)
    rows = [
        [
            *point.values,
            NOTHING if point.cycles is None else f"{point.cycles:,}",
            NOTHING if point.energy_pj is None else unit.text(point.energy_pj),
            number(point.edp),
            *(number(getattr(point, name)) for name in figures.values()),
            percent(point.gap, 2),
            point.limited_by or NOTHING,
            point.status,
            "yes" if point.pareto else "",
        ]
        for point in points
    ]
    varied = (f"{each.level} {each.key}" for each in sweep.grid.variations)
    titles = (*varied, "Cycles", f"Energy {unit.name}", "EDP pJ x cycles", *figures, "Worst gap")
    words = TableColumn("Limited by"), TableColumn("Status"), TableColumn("Front")
    return Table([*numeric_columns(*titles), *words], rows)


def _further_figures(sweep: Sweep, points: Sequence[Point]) -> dict[str, str]:
    """The attributes that some point has, by their titles. A rate says more than cycles where sizes vary."""
    figures = {"Area mm2": "area_mm2", "Power W": "power_watts"}
    if len(sweep.grid.settings) > 1:
        has_tokens = any(point.tokens_per_second for point in points)
        figures |= (
            {"Tokens/s": "tokens_per_second"} if has_tokens else {"Inferences/s": "inferences_per_second"}
        )
    return {
        title: name
        for title, name in figures.items()
        if any(getattr(point, name) is not None for point in points)
    }


def _failures(sweep: Sweep) -> Iterator[Block]:
    reasons = Counter(point.reason for point in sweep.points if point.reason)
    if reasons:
        yield Heading("No result")
    for reason, count in reasons.most_common(_MOST_REASONS):
        first = next(point for point in sweep.points if point.reason == reason)
        more = f" and {counted(count - 1, 'more design')}" if count > 1 else ""
        yield f"{_described(sweep, first)}{more}: {reason}"
    if len(reasons) > _MOST_REASONS:
        yield f"points.csv has {counted(len(reasons) - _MOST_REASONS, 'more reason')}."
