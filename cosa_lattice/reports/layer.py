"""The report of one layer: its cost, its loop nest, its buffers, its energy and its front."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator

from cosa_lattice.reports.blocks import Block, Heading, Table, TableColumn, numeric_columns
from cosa_lattice.reports.breakdown import breakdown_lines, busy_cycles, other_energies
from cosa_lattice.reports.formatting import (
    NOTHING,
    EnergyUnit,
    counted,
    energy,
    number,
    percent,
    prefixed,
    size,
    some_of,
)
from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.graph import Elementwise
from cosa_lattice.scheduling.data.mapping import LevelMapping, Mapping
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.fusion.results import FusedLayer
from cosa_lattice.scheduling.results import LayerSchedule, Schedule

OBJECTIVE_UNITS = {"edp": " pJ x cycles", "energy": " pJ", "latency": " cycles"}
_DEEPEST_INDENT = 12


def layer_report(layer: LayerSchedule, totals: Iterable[str] = ()) -> Iterator[Block]:
    """One layer in full, or why it has no mapping. The lines of `totals` follow its own figures."""
    accelerator, workload, cost = layer.accelerator, layer.workload, layer.cost
    yield Heading(f"{workload.name} on {accelerator.name}: {layer.status}")
    yield f"Sizes: {' '.join(f'{name}={extent}' for name, extent in workload.sizes.items())}"
    if workload.count > 1:
        names = f" ({some_of(layer.names)})" if len(layer.names) > 1 else ""
        yield f"Occurs {workload.count:,} times{names}; the figures are for one."
    if cost is None:
        yield f"No result: {layer.reason}"
        return
    if isinstance(layer, FusedLayer):
        yield from _member_lines(layer)
    yield from _headline(layer, cost)
    yield from breakdown_lines(layer)
    yield from totals
    if layer.mapping:
        yield Heading("Loop nest, and the words of each tensor that a level keeps")
        yield loop_nest(layer.mapped_workload, layer.mapping, cost)
    yield Heading("Levels")
    yield _levels(accelerator, cost)
    yield from traffic_report(layer)
    yield from _energy(layer, cost)
    yield from front_report(layer)


def tile_sizes(layer: FusedLayer) -> str:
    """A tile's sizes above 1. A dimension that shared loops divide has its whole size too, as in `Q=8/56`."""
    sizes = ((name, layer.tile[name], whole) for name, whole in layer.workload.sizes.items() if whole > 1)
    return " ".join(f"{name}={own}" + f"/{whole}" * (own < whole) for name, own, whole in sizes)


def _member_lines(layer: FusedLayer) -> Iterator[str]:
    steps = math.prod(whole // layer.tile[name] for name, whole in layer.workload.sizes.items())
    if steps > 1:
        nest = "The loop nest is of one step, and the" if layer.mapping else "The"
        yield f"Tile: {tile_sizes(layer)}, in {steps:,} steps. {nest} figures are for all steps."
    if layer.pinned:
        yield f"Pinned in the buffer: {', '.join(layer.pinned)}"


def _headline(layer: LayerSchedule, cost: Cost) -> Iterator[str]:
    accelerator, objective = layer.accelerator, layer.objective
    in_use = round(cost.utilisation * accelerator.mac_count)
    compute = f" (compute alone takes {cost.compute_cycles:,})" * (cost.compute_cycles < cost.cycles)
    if isinstance(layer.workload, Elementwise):
        costed = "runs on the vector unit" if cost.vector_cycles else "only its transfers are costed"
        yield f"MACs: none; it is elementwise ({layer.workload.operation}), and {costed}"
        yield f"Cycles: {cost.cycles:,}" + f", limited by {cost.limited_by}" * bool(cost.cycles)
        yield f"Energy: {energy(cost.energy_pj)}"
        yield from time_lines(layer)
        yield dram_line(layer)
        return
    yield f"MACs: {layer.workload.macs:,}{_padding(layer)}"
    yield f"Cycles: {cost.cycles:,}, limited by {cost.limited_by}{compute}"
    yield f"Energy: {energy(cost.energy_pj)}, {number(cost.energy_pj / layer.workload.macs)} pJ a MAC"
    yield from time_lines(layer)
    array = f"{in_use:,} of {accelerator.mac_count:,} MACs in use ({percent(cost.utilisation)})"
    yield f"Array: {array}, achieved utilisation {percent(layer.achieved_utilisation)} of peak"
    yield dram_line(layer)
    if objective != "edp" or layer.objective_value is None:
        yield f"EDP: {number(cost.edp)}{OBJECTIVE_UNITS['edp']}"
    if layer.objective_value is not None:
        name = "EDP" if objective == "edp" else f"Objective ({objective})"
        proof = "" if layer.bound is None else f", bound {number(layer.bound)}, gap {percent(layer.gap, 2)}"
        yield f"{name}: {number(layer.objective_value)}{OBJECTIVE_UNITS.get(objective, '')}{proof}"


def time_lines(result: Schedule | LayerSchedule) -> Iterator[str]:
    """The line with the seconds and the watts, if the accelerator has a clock."""
    hz, seconds, watts = result.accelerator.clock_hz, result.latency_seconds, result.power_watts
    if hz and seconds:
        time = f"Time at {prefixed(hz, 'Hz')}: {prefixed(seconds, 's', largest=1)}"
        if watts is None:
            yield f"{time} for what is counted. The totals are not complete, so there are no rates."
        else:
            yield f"{time}, at a mean power of {prefixed(watts, 'W')}"


def times_least(result: Schedule | LayerSchedule) -> str:
    """The outermost level's traffic as a multiple of the least possible."""
    return _multiple(result.dram_words, result.least_dram_words)


def _multiple(moved: int | None, least: int | None) -> str:
    return f"{moved / least:,.2f}" if moved and least else NOTHING


def dram_line(result: Schedule | LayerSchedule) -> str:
    """The line that sets the outermost level's traffic against the least possible."""
    least = result.least_dram_words
    against = f", {times_least(result)} times the least possible ({least:,})" if least else ""
    if least and (in_bits := _multiple(result.dram_bits, result.least_dram_bits)) != times_least(result):
        against += f", and {in_bits} times in bits"
    return f"{result.accelerator.levels[0].name} traffic: {counted(result.dram_words or 0, 'word')}{against}"


def traffic_report(result: Schedule | LayerSchedule) -> Iterator[Block]:
    """The table of each level's reads and writes."""
    rows = [[name, f"{reads:,}", f"{writes:,}"] for name, (reads, writes) in (result.traffic or {}).items()]
    yield Heading("Traffic in words, over all instances")
    yield Table([TableColumn("Level"), *numeric_columns("Reads", "Writes")], rows)


def padded_sizes(layer: LayerSchedule) -> str:
    """The dimensions that were padded, as in `P 7 to 8`; empty if none was."""
    padded = (layer.padded or layer.workload).sizes
    sizes = layer.workload.sizes.items()
    return ", ".join(f"{name} {extent} to {padded[name]}" for name, extent in sizes if padded[name] != extent)


def _padding(layer: LayerSchedule) -> str:
    extra = layer.padding_macs
    return f" useful, and {extra:,} of padding ({padded_sizes(layer)})" if extra else ""


def loop_nest(workload: Workload, mapping: Mapping, cost: Cost) -> Table:
    """The loops of a mapping, outermost first, and each tensor's tile at the levels that keep it."""
    names = [tensor.name for tensor in workload.tensors]
    rows: list[list[str]] = []
    depth = 0
    for level, used in zip(mapping.levels, cost.levels, strict=True):
        title = level.level
        tiles = [f"{used.tensors[name].tile:,}" if name in level.keeps else NOTHING for name in names]
        for loop in list(_loops(level)) or [""]:
            rows.append([title, loop and " " * min(depth, _DEEPEST_INDENT) + loop, *tiles])
            title, tiles, depth = "", [""] * len(names), depth + bool(loop)
    return Table([TableColumn("Level"), TableColumn("Loop", wraps=False), *numeric_columns(*names)], rows)


def _loops(level: LevelMapping) -> Iterator[str]:
    yield from (f"for {name} in [0:{extent})" for name, extent in reversed(level.temporal) if extent > 1)
    for axis, loops in (("Y", level.spatial_y), ("X", level.spatial_x)):
        yield from (f"parfor {name} in [0:{extent}) {axis}" for name, extent in reversed(loops) if extent > 1)


def _levels(accelerator: Accelerator, cost: Cost) -> Table:
    stalls = not all(level.overlap for level in accelerator.levels)
    rows = []
    for index, (level, used) in enumerate(zip(accelerator.levels, cost.levels, strict=True)):
        busy = busy_cycles(level, used).values()
        cells = [
            level.name,
            f"{used.instances:,} of {accelerator.instances(index):,}",
            size(used.used_bits),
            NOTHING if level.usable_bits is None else size(level.usable_bits),
            percent(used.fullness),
            percent(max(busy) / cost.cycles) if busy and cost.cycles else NOTHING,
        ]
        rows.append(cells + [NOTHING if level.overlap else f"{used.stall_cycles:,}"] * stalls)
    titles = ["In use", "Tiles", "Room", "Full", "Bandwidth used", *["Stall cycles"] * stalls]
    return Table([TableColumn("Level"), *numeric_columns(*titles)], rows)


def costed_tensors(workload: Workload, cost: Cost) -> list[str]:
    """The names under which a cost has counts: a layer's tensors, and what is added to its output."""
    own = (tensor.name for tensor in workload.tensors)
    return list(dict.fromkeys((*own, *(name for level in cost.levels for name in level.tensors))))


def _energy(layer: LayerSchedule, cost: Cost) -> Iterator[Block]:
    unit = EnergyUnit.suiting(cost.energy_pj / 10)
    names = costed_tensors(layer.workload, cost)

    def _row(title: str, parts: dict[str, float], total: float) -> list[str]:
        cells = [unit.text(parts[name]) if name in parts else NOTHING for name in names]
        return [title, *cells, unit.text(total), percent(total / cost.energy_pj if cost.energy_pj else None)]

    by_level = [{name: each.energy_pj for name, each in level.tensors.items()} for level in cost.levels]
    rows = [
        _row(level.name, parts, level.energy_pj) for level, parts in zip(cost.levels, by_level, strict=True)
    ]
    by_tensor = {name: sum(parts.get(name, 0.0) for parts in by_level) for name in names}
    yield Heading(f"Energy in {unit.name}")
    yield Table(
        [TableColumn("Level"), *numeric_columns(*names, "Total", "Share")],
        [*rows, *(_row(title, {}, pj) for title, pj in other_energies(layer))],
        _row("Total", by_tensor, cost.energy_pj),
    )


def front_report(layer: LayerSchedule) -> Iterator[Block]:
    """The table of a layer's energy-latency front, if it has one."""
    points = [(point, point.cost, point.mapping) for point in layer.front if point.cost and point.mapping]
    if not points:
        return
    unit = EnergyUnit.suiting(min(cost.energy_pj for _, cost, _ in points) / 10)
    rows = [
        [f"{cost.cycles:,}", unit.text(cost.energy_pj), percent(point.gap, 2), _in_one_line(mapping)]
        for point, cost, mapping in points
    ]
    yield Heading(f"Energy-latency front of {layer.workload.name}")
    yield Table([*numeric_columns("Cycles", f"Energy {unit.name}", "Gap"), TableColumn("Mapping")], rows)
    for point, cost, _ in points:
        if padded_sizes(point):
            yield f"The point at {cost.cycles:,} cycles pads {padded_sizes(point)}."
    yield "A level has its kept tensors, then its loops, outermost first; /X and /Y mark spatial ones."


def _in_one_line(mapping: Mapping) -> str:
    def _described(level: LevelMapping) -> str:
        kinds = (("", level.temporal), ("/Y", level.spatial_y), ("/X", level.spatial_x))
        loops = [f"{name}={n}{mark}" for mark, loops in kinds for name, n in reversed(loops) if n > 1]
        return " ".join([f"{level.level}[{','.join(level.keeps)}]", *loops])

    return "; ".join(map(_described, mapping.levels))
