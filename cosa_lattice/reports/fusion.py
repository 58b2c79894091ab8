"""The report of a fused schedule: its totals beside the unfused ones, and its groups as nested loops."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence

from cosa_lattice.formats.results.groups import costed_nodes, on_chip
from cosa_lattice.reports.blocks import Block, Heading, Table, TableColumn, numeric_columns
from cosa_lattice.reports.formatting import (
    NOTHING,
    OBJECTIVES,
    EnergyUnit,
    counted,
    energy,
    number,
    prefixed,
    size,
)
from cosa_lattice.reports.layer import tile_sizes, traffic_report
from cosa_lattice.reports.network import layer_count, limit_lines, network_lines, uncounted_lines
from cosa_lattice.reports.repeats import Repeat, folded, loop_text
from cosa_lattice.scheduling.fusion.plan import FusedGroup, HeldTensor
from cosa_lattice.scheduling.fusion.results import FusedSchedule
from cosa_lattice.scheduling.results import Schedule

_INDENT = "  "
_VERBS = {
    "load": "`load` brings a tensor into the buffer",
    "slide": "`slide` loads it row by row under the next loop",
    "hold": "`hold` makes room for an output",
    "keep": "`keep` leaves it there from the group before",
}


def fused_report(schedule: FusedSchedule) -> Iterator[Block]:
    """The totals and the groups of a schedule that has a plan."""
    layers = counted(layer_count(schedule), "layer")
    aim = f" by {OBJECTIVES[schedule.objective]}" if schedule.unfused else ""
    yield Heading(f"{layers} on {schedule.accelerator.name}, fused{aim}: {schedule.network.status}")
    yield _totals(schedule)
    yield from network_lines(schedule)
    yield f"MACs: {schedule.macs:,}"
    yield from limit_lines(schedule)
    yield from uncounted_lines(schedule.uncounted)
    yield from _Plan(schedule).blocks()
    yield from traffic_report(schedule)


def _totals(schedule: FusedSchedule) -> Table:
    def rate(amount: float) -> str:
        return number(float(f"{amount:.4g}"))

    design = schedule.accelerator
    noun = "tokens" if schedule.tokens else "inferences"
    figures: list[tuple[str, Callable[[Schedule], float | None], Callable[[float], str]]] = [
        ("Energy", lambda each: each.energy_pj, energy),
        ("Of which leakage", lambda each: each.leakage_pj or None, energy),
        ("Cycles", lambda each: each.cycles, "{:,}".format),
        ("EDP, pJ x cycles", lambda each: each.energy_pj * each.cycles, number),
        (f"{design.levels[0].name} words", lambda each: each.dram_words, "{:,}".format),
        (
            f"Time at {prefixed(design.clock_hz or 0, 'Hz')}",
            lambda each: each.latency_seconds,
            lambda seconds: prefixed(seconds, "s", largest=1),
        ),
        ("Mean power", lambda each: each.power_watts, lambda watts: prefixed(watts, "W")),
        (f"{noun.title()} a second", lambda each: getattr(each, f"{noun}_per_second"), rate),
    ]
    rows = []
    for title, figure, text in figures:
        if (own := figure(schedule)) is not None:
            rows.append([title, text(own)])
            if schedule.unfused:
                other = figure(schedule.unfused)
                ratio = f"{own / other:,.3f}" if other else NOTHING
                rows[-1] += [NOTHING if other is None else text(other), ratio]
    titles = ("Fused", "Unfused", "Ratio") if schedule.unfused else ("Fused",)
    return Table([TableColumn("Total"), *numeric_columns(*titles)], rows)


class _Plan:
    """The table of a plan: a row for each repeat, held tensor, loop and layer."""

    def __init__(self, schedule: FusedSchedule) -> None:
        self._schedule, self._nodes = schedule, costed_nodes(schedule)
        least = min(each.cost.energy_pj for each in self._nodes.values())
        self._unit = EnergyUnit.suiting(max(least, schedule.energy_pj / 1e7))
        self._rows: list[list[str]] = []
        self._verbs: set[str] = set()

    def blocks(self) -> Iterator[Block]:
        """The table, with its heading and its key."""
        schedule, unit = self._schedule, self._unit
        self._parts(folded(schedule, self._nodes), 0, 1)
        levels = schedule.accelerator.levels
        room = next((level.usable_bits for level in levels if level.name == schedule.buffer), None)
        held = f", and what they hold in {schedule.buffer}" if schedule.buffer else ""
        yield Heading(f"Groups{held}{f' ({size(room)})' if room else ''}")
        columns = [
            TableColumn("Loops and layers", wraps=False),
            TableColumn("Tile"),
            *numeric_columns("Held"),
            *(
                TableColumn(title, numeric=True, optional=True)
                for title in ("Count", "Cycles", f"Energy {unit.name}", f"{levels[0].name} words")
            ),
        ]
        totals = f"{schedule.cycles:,}", unit.text(schedule.energy_pj), f"{schedule.dram_words:,}"
        yield Table(columns, self._rows, ["Total", "", "", f"{layer_count(schedule):,}", *totals])
        yield "A layer's figures are for one occurrence. Its `Held` is the room that it takes for its output."
        if any(group.loops for group in schedule.groups):
            yield "A loop names its dimension in each of its layers. Q=8/56 is a tile of 8, of 56 in all."
        if self._verbs:
            yield "; ".join(text for verb, text in _VERBS.items() if verb in self._verbs) + "."

    def _add(self, depth: int, text: str, *cells: str) -> None:
        self._rows.append([_INDENT * depth + text, *cells, *[""] * (6 - len(cells))])

    def _parts(self, parts: Sequence[FusedGroup | Repeat], depth: int, times: int) -> None:
        for part in parts:
            if isinstance(part, Repeat):
                self._add(depth, f"{part.times:,} times, to {part.layers[-1]}:")
                self._parts(part.parts, depth + 1, times * part.times)
            else:
                self._group(part, depth, times, ())

    def _group(self, group: FusedGroup, depth: int, times: int, around: Collection[str]) -> None:
        """Adds a group's rows. `around` are the layers of the outermost group that it is in."""
        bits, name = on_chip(self._schedule, group), group.layers[0]
        own_output = not group.loops and any(hold.tensor == name for hold in group.holds)
        for level in range(max(1, len(group.loops))):
            for hold in sorted(group.holds, key=lambda hold: hold.sliding):
                verb = _verb(hold, group)
                # What passes between layers under a loop is always kept, so that needs no row.
                implied = (verb == "keep" and hold.tensor in around) or (own_output and hold.tensor == name)
                if hold.depth == level and not implied:
                    self._verbs.add(verb)
                    self._add(depth + level, f"{verb} {hold.tensor}", "", size(bits[hold.tensor]))
            if group.loops:
                self._add(depth + level, loop_text(group.loops[level]))
        for inner in group.groups:
            self._group(inner, depth + len(group.loops), times, around or group.layers)
        if not group.groups:
            each = self._nodes[name]
            figures = f"{each.cost.cycles:,}", self._unit.text(each.cost.energy_pj), f"{each.dram_words:,}"
            held = size(bits[name]) if own_output else ""
            self._add(depth, name, tile_sizes(each.layer), held, f"{times * each.count:,}", *figures)


def _verb(hold: HeldTensor, group: FusedGroup) -> str:
    if hold.sliding or hold.loaded:
        return "slide" if hold.sliding else "load"
    return "hold" if hold.tensor in group.layers else "keep"
