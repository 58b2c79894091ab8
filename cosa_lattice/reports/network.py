"""The report of a schedule: a table of a network's shapes, with totals."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cosa_lattice.formats.results.breakdown import counted_costs
from cosa_lattice.reports.blocks import Block, Heading, Table, TableColumn, numeric_columns
from cosa_lattice.reports.breakdown import breakdown_lines, other_energies, shares
from cosa_lattice.reports.formatting import (
    NOTHING,
    OBJECTIVES,
    EnergyUnit,
    counted,
    energy,
    number,
    percent,
    some_of,
)
from cosa_lattice.reports.layer import (
    OBJECTIVE_UNITS,
    dram_line,
    front_report,
    layer_report,
    padded_sizes,
    time_lines,
    times_least,
    traffic_report,
)
from cosa_lattice.scheduling.cost.limits import limit_shares
from cosa_lattice.scheduling.results import LayerSchedule, Schedule, limited_cycles, shares_of_total

_MOST_MERGED_LINES = 12


def schedule_report(schedule: Schedule) -> Iterator[Block]:
    """A row for each shape and the totals; for a single shape, that layer in full."""
    if len(schedule.layers) == 1:
        yield from layer_report(schedule.layers[0], throughput_lines(schedule))
        yield from uncounted_lines(schedule.uncounted)
        return
    layers = counted(layer_count(schedule), "layer")
    shapes = counted(len(schedule.layers), "shape")
    searched = any(layer.seconds for layer in schedule.layers)
    aim = f", by {OBJECTIVES[schedule.objective]}" if searched else ""
    yield Heading(f"{layers} in {shapes} on {schedule.accelerator.name}{aim}")
    yield _table(schedule)
    yield from _totals(schedule)
    yield from uncounted_lines(schedule.uncounted)
    if schedule.cycles:
        yield from _shares_report(schedule)
        yield from traffic_report(schedule)
    yield from _asides(schedule)
    for layer in schedule.layers:
        yield from front_report(layer)


def uncounted_lines(nodes: Sequence[str]) -> Iterator[str]:
    """The line that says which nodes of a model the totals lack, if they lack any."""
    if nodes:
        how_many = counted(len(nodes), "node")
        yield f"Not complete: this leaves out {how_many} that may compute ({some_of(nodes, 3)})."


def throughput_lines(schedule: Schedule) -> Iterator[str]:
    """The line with the tokens a second, or else the inferences a second, if there is such a rate."""
    rates = (
        ("token", schedule.tokens, schedule.tokens_per_second),
        ("inference", schedule.inferences, schedule.inferences_per_second),
    )
    for noun, amount, rate in rates:
        if amount and rate:
            run = f"{counted(amount, noun)} a run of {counted(layer_count(schedule), 'layer')}"
            yield f"Throughput: {number(float(f'{rate:.4g}'))} {noun}s a second, at {run}"
            return


def network_lines(schedule: Schedule) -> Iterator[str]:
    """The line with the whole network's value, bound and gap, if it has a value."""
    network, objective = schedule.network, schedule.objective
    if network.objective_value is None:
        return
    proof = "" if network.bound is None else f", bound {number(network.bound)}, gap {percent(network.gap, 2)}"
    title = f"Network {OBJECTIVES[objective]}{'' if schedule.complete else ', of what is counted'}"
    yield f"{title}: {number(network.objective_value)}{OBJECTIVE_UNITS[objective]}{proof}"


def _wider_gap_lines(schedule: Schedule) -> Iterator[str]:
    """Why layers that are all `optimal` make a network that is not, which is usual for EDP."""
    proved = schedule.complete and all(layer.status == "optimal" for layer in schedule.layers)
    if proved and schedule.objective == "edp" and schedule.network.status == "feasible":
        yield "Each layer is within the gap asked for. --whole-network closes the network's gap too."


def layer_count(schedule: Schedule) -> int:
    """The layers of a schedule, with all their occurrences."""
    return sum(layer.workload.count for layer in schedule.layers)


def _table(schedule: Schedule) -> Table:
    least = min((layer.cost.energy_pj for layer in schedule.layers if layer.cost), default=0)
    unit = EnergyUnit.suiting(max(least, schedule.energy_pj / 1e7))
    columns = [
        TableColumn("Layer"),
        *numeric_columns("Count"),
        TableColumn("MACs", numeric=True, optional=True),
        *numeric_columns("Cycles", f"Energy {unit.name}", "Array", "Of peak"),
        TableColumn("Limited by", optional=True),
        *numeric_columns("Gap"),
        TableColumn("Status"),
    ]
    count = sum(layer.workload.count for layer in schedule.layers if layer.cost)
    totals = [f"{count:,}", f"{schedule.macs:,}", f"{schedule.cycles:,}", unit.text(schedule.energy_pj)]
    footer = ["Total", *totals, "", percent(schedule.achieved_utilisation, 0), *[""] * 3]
    return Table(columns, [_row(layer, unit) for layer in schedule.layers], footer)


def _row(layer: LayerSchedule, unit: EnergyUnit) -> list[str]:
    workload, cost = layer.workload, layer.cost
    costs = [NOTHING] * 5
    if cost:
        limit = cost.limited_by.removesuffix(" bandwidth")
        used = percent(cost.utilisation, 0), percent(layer.achieved_utilisation, 0)
        costs = [f"{cost.cycles:,}", unit.text(cost.energy_pj), *used, limit]
    counts = [f"{workload.count:,}", f"{workload.macs:,}"]
    return [workload.name, *counts, *costs, percent(layer.gap, 2), layer.status]


def _totals(schedule: Schedule) -> Iterator[str]:
    solved = [(layer, layer.cost) for layer in schedule.layers if layer.cost]
    if not solved:
        return
    padding = sum(each.workload.count * each.padding_macs for each, _ in solved)
    macs = (
        f"{schedule.macs:,} useful MACs and {padding:,} of padding" if padding else f"{schedule.macs:,} MACs"
    )
    shapes = len(schedule.layers)
    title = "Total" if len(solved) == shapes else f"Total of {len(solved)} of the {shapes} shapes"
    yield f"{title}: {macs}, {schedule.cycles:,} cycles, {energy(schedule.energy_pj)}"
    yield from time_lines(schedule)
    yield from throughput_lines(schedule)
    yield from network_lines(schedule)
    yield from _wider_gap_lines(schedule)
    yield from limit_lines(schedule)


def limit_lines(schedule: Schedule) -> Iterator[str]:
    """The lines that set the totals against the design's limits, and say where cycles and energy go."""
    yield f"Achieved utilisation: {percent(schedule.achieved_utilisation)} of peak"
    yield dram_line(schedule)
    if schedule.cycles:
        yield f"Cycles limited by: {shares(limit_shares(limited_cycles(schedule)).items())}"
    if schedule.energy_pj:
        costs = counted_costs(schedule)
        accesses = [
            (level.name, sum(count * cost.levels[index].energy_pj for count, cost in costs))
            for index, level in enumerate(schedule.accelerator.levels)
        ]
        yield f"Energy spent in: {shares([*accesses, *other_energies(schedule)])}"
    yield from breakdown_lines(schedule)


def _shares_report(schedule: Schedule) -> Iterator[Block]:
    def _dram(result: Schedule | LayerSchedule, count: int) -> list[str]:
        words = result.dram_words, result.least_dram_words
        return [*(f"{count * (each or 0):,}" for each in words), times_least(result)]

    rows = [
        [layer.name, percent(cycles), percent(energy_share), *_dram(layer, layer.workload.count)]
        for layer, (cycles, energy_share) in zip(schedule.layers, shares_of_total(schedule), strict=True)
        if layer.cost
    ]
    columns = [
        TableColumn("Layer"),
        *numeric_columns("Cycles", "Energy", f"{schedule.accelerator.levels[0].name} words"),
        TableColumn("Least", numeric=True, optional=True),
        *numeric_columns("Times least"),
    ]
    yield Heading("Each shape's share of the total, over all its occurrences")
    yield Table(columns, rows, ["Total", "", "", *_dram(schedule, 1)])


def _asides(schedule: Schedule) -> Iterator[Block]:
    if merged := [layer.names for layer in schedule.layers if len(layer.names) > 1]:
        yield Heading("Layers of one shape")
        yield from (f"{names[0]}: also {some_of(names[1:], 4)}" for names in merged[:_MOST_MERGED_LINES])
        if len(merged) > _MOST_MERGED_LINES:
            yield f"The JSON lists these and {len(merged) - _MOST_MERGED_LINES:,} more under `names`."
    if padded := [layer for layer in schedule.layers if padded_sizes(layer)]:
        yield Heading("Padded")
        yield from (f"{layer.workload.name}: {padded_sizes(layer)}" for layer in padded)
    failed: dict[str | None, list[str]] = {}
    for layer in schedule.layers:
        if not layer.cost:
            failed.setdefault(layer.reason, []).append(layer.workload.name)
    if failed:
        yield Heading("No result")
        yield from (f"{some_of(names)}: {reason}" for reason, names in failed.items())
