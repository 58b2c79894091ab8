"""The report of a chosen design: its figures and its proof, what limits it, its next steps and the front."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cosa_lattice.designs.output import dim_flags
from cosa_lattice.designs.results import Design, DesignPoint, DesignStep, LimitName
from cosa_lattice.reports.blocks import Block, Heading, Table, TableColumn, numeric_columns
from cosa_lattice.reports.breakdown import shares
from cosa_lattice.reports.design_words import objective_words, value_words
from cosa_lattice.reports.formatting import (
    NOTHING,
    OBJECTIVES,
    EnergyUnit,
    counted,
    energy,
    number,
    percent,
    prefixed,
    relative_change,
)
from cosa_lattice.reports.network import uncounted_lines

_MOST_FRONT_ROWS = 40
_AIMS = {**OBJECTIVES, "area": "area"}


def design_report(result: Design) -> Iterator[Block]:
    """The best design and what surrounds it; or why there is none, and the nearest."""
    grid = f"{counted(result.designs, 'design')} of {result.grid.base.name}"
    if best := result.design:
        per = f" per {result.per}" if result.per and result.objective != "area" else ""
        yield Heading(f"Best of {grid}, by {_AIMS[result.objective]}{per}{', fused' * result.fused}")
        yield from _design(result, best)
        yield from _proof(result)
        yield from _limited_by(result, best)
        yield from _networks(best)
        yield from _steps(result, best)
        yield from _front(result, best)
        return
    yield Heading(f"No result from {grid}")
    if result.reason:
        yield result.reason
    if result.unmet:
        yield f"Limit that is not met: {_flag(result.unmet)} {number(result.limits[result.unmet])}"
    yield from _proof(result)
    if nearest := result.nearest:
        yield Heading("Nearest design")
        yield from _design(result, nearest)
        yield from _limited_by(result, nearest)
        yield from _networks(nearest)


def _flag(limit: LimitName) -> str:
    return f"--{limit.replace('_', '-')}"


def _design(result: Design, point: DesignPoint) -> Iterator[Block]:
    ranges = [
        f"{key.texts[0]} ... {key.texts[-1]}" if len(key.texts) > 4 else ", ".join(key.texts)
        for key in result.grid.variations
    ]
    rows = [[*pair, own] for pair, own in zip(point.values.items(), ranges, strict=True)]
    yield Table([TableColumn("Key"), *numeric_columns("Value"), TableColumn("Of", optional=True)], rows)
    yield _figures(result, point)
    if flags := dim_flags(result, point):
        yield f"To schedule it, give {flags}"


def _figures(result: Design, point: DesignPoint) -> Table:
    """Each figure that the design has, beside its limit."""

    def _row(title: str, figure: float | None, name: LimitName) -> list[list[str]]:
        limit = result.limits.get(name)
        if figure is None:
            return []
        used = ["", ""] if limit is None else [_exact(limit), percent(figure / limit)]
        return [[title, _exact(figure), *used]]

    unit, seconds = EnergyUnit.suiting(point.energy_pj), point.latency_seconds
    rows = [
        *_row("Area mm2", point.area_mm2, "max_area"),
        *_row("Cycles", point.cycles, "max_cycles"),
        *([["Time", prefixed(seconds, "s", 1), "", ""]] if seconds else []),
        [f"Energy {unit.name}", unit.text(point.energy_pj), "", ""],
        *_row("Power W", point.power_watts, "max_watts"),
    ]
    columns = [TableColumn("Figure"), *numeric_columns("Value", "Limit", "Used")]
    shown = len(columns) if result.limits else 2
    return Table(columns[:shown], [row[:shown] for row in rows])


def _exact(figure: float) -> str:
    return f"{figure:,}" if isinstance(figure, int) else number(figure)


def _proof(result: Design) -> Iterator[str]:
    name, unit = objective_words(result)
    if result.objective_value is not None:
        proof = "" if result.gap is None else f", bound {number(result.bound)}, gap {percent(result.gap, 2)}"
        yield f"{name}: {number(result.objective_value)} {unit}".rstrip() + proof
    elif result.bound:
        yield f"{name}: bound {number(result.bound)} {unit}".rstrip()
    asked = f" (a gap of {100 * result.target_gap:g}% was asked for)" if result.target_gap else ""
    yield f"Status: {result.status}{asked if result.design else ''}"
    swept = counted(result.within_area, "design") + " within the area" * ("max_area" in result.limits)
    solves = f"{result.solved:,} new, {result.reused:,} reused"
    yield f"Solves: {solves}" + f"; a sweep of the {swept} makes {result.sweep_solves:,}" * bool(
        result.within_area
    )
    yield from uncounted_lines(result.uncounted)


def _limited_by(result: Design, point: DesignPoint) -> Iterator[str]:
    """What sets a design's cycles, and the limits that keep it from a better step."""
    if point.limits:
        yield f"Cycles limited by: {shares(point.limits.items())}"
    for limit in result.limits:
        barred = [
            " with ".join(step.keys)
            for step in result.steps
            if limit in step.exceeds
            and step.point
            and step.point.value * (1 + result.target_gap) < point.value
        ]
        if barred and result.objective != "area":
            yield f"{_flag(limit)} binds: it rules out a better design at the next {', or '.join(barred)}"


def _networks(point: DesignPoint) -> Iterator[Block]:
    if len(point.networks) < 2 and all(each.weight == 1 for each in point.networks):
        return
    unit = EnergyUnit.suiting(min(each.energy_pj for each in point.networks))
    rows = [
        [
            *(each.name, f"{each.weight:g}", f"{each.cycles:,}", unit.text(each.energy_pj)),
            percent(each.weight * each.cycles / point.cycles if point.cycles else None),
            percent(each.weight * each.energy_pj / point.energy_pj if point.energy_pj else None),
        ]
        for each in point.networks
    ]
    titles = ("Weight", "Cycles", f"Energy {unit.name}", "Of all cycles", "Of all energy")
    yield Heading("One run of each network")
    yield Table([TableColumn("Network"), *numeric_columns(*titles)], rows)


def _steps(result: Design, best: DesignPoint) -> Iterator[Block]:
    if not result.steps:
        return
    figures = {value_words(result)[0]: "value"} if result.per else {"EDP": "edp"}
    figures |= {"Cycles": "cycles", "Energy": "energy_pj"}
    figures |= {"Area": "area_mm2"} if best.area_mm2 is not None else {}
    figures |= {"Power": "power_watts"} if "max_watts" in result.limits else {}
    rows = [
        [
            ", ".join(step.keys),
            ", ".join(step.values) or NOTHING,
            *(_change(step.point, best, name) for name in figures.values()),
            _remark(step),
        ]
        for step in result.steps
    ]
    yield Heading("What the next step of each key would change")
    yield Table([TableColumn("Key"), *numeric_columns("Next", *figures), TableColumn("Remark")], rows)


def _change(point: DesignPoint | None, best: DesignPoint, figure: str) -> str:
    return relative_change(getattr(point, figure) if point else None, getattr(best, figure))


def _remark(step: DesignStep) -> str:
    if not step.values:
        return "at the grid's largest"
    remarks = [f"breaks {', '.join(map(_flag, step.exceeds))}"] if step.exceeds else []
    if step.point is None:
        remarks.append("not solved in time" if step.unsolved else "a layer has no mapping")
    return "; ".join(remarks)


def _front(result: Design, best: DesignPoint) -> Iterator[Block]:
    if not result.front or best.area_mm2 is None:
        return
    name, _ = value_words(result)
    yield Heading(f"Front of area against {name if name.startswith('EDP') else name.lower()}")
    points = result.front
    if len(points) > _MOST_FRONT_ROWS:
        last = len(points) - 1
        points = tuple(points[row * last // (_MOST_FRONT_ROWS - 1)] for row in range(_MOST_FRONT_ROWS))
        yield f"These are {len(points)} of its {len(result.front):,} designs; the JSON has them all."
    yield _front_table(result, points, best)
    yield "A bound holds for all designs of that area or less."
    if not result.front_proved:
        yield "The front is not proved within the gap, which takes --front and the time to finish."


def _front_table(result: Design, points: Sequence[DesignPoint], best: DesignPoint) -> Table:
    totals = {
        "Cycles": [f"{point.cycles:,}" for point in points],
        "Energy": [energy(point.energy_pj) for point in points],
    }
    if not result.per:  # then the value may be one of them
        totals.pop({"latency": "Cycles", "energy": "Energy"}.get(result.objective, ""), None)
    rows = [
        [
            *point.values.values(),
            *map(number, (point.area_mm2, point.value, point.bound)),
            percent(point.gap, 2),
            *own,
            "yes" if point.values == best.values else "",
        ]
        for point, *own in zip(points, *totals.values(), strict=True)
    ]
    varied = (f"{each.level} {each.key}" for each in result.grid.variations)
    columns = [
        *numeric_columns(*varied, "Area mm2", " ".join(value_words(result)), "Bound", "Gap"),
        *(TableColumn(title, numeric=True, optional=True) for title in totals),
        TableColumn("Best"),
    ]
    return Table(columns, rows)
