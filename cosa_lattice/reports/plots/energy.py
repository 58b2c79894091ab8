"""The plot of where a schedule's energy goes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cosa_lattice.reports.breakdown import other_energies
from cosa_lattice.reports.formatting import EnergyUnit
from cosa_lattice.reports.layer import costed_tensors
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.axes import number_axis, unit_name
from cosa_lattice.reports.plots.common.names import short_name
from cosa_lattice.reports.plots.common.shown_layers import (
    NO_MAPPING,
    ShownLayer,
    as_schedule,
    costliest,
    mapped_layers,
    part_shown,
)
from cosa_lattice.scheduling.results import LayerSchedule, Schedule

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_Series = list[tuple[str, list[float]]]
# For what is no level's: the MACs first, and then any vector unit and leakage.
_GREYS = (canvas.GREY, "#444444", "#c4c4c4")


def plot_energy(result: Schedule | LayerSchedule, ax: Axes | None = None) -> Axes:
    """Plots a bar of energy for each layer, over all its occurrences, split by level.

    The MACs, a vector unit and all leakage are parts of their own.
    For a single layer, the bars are its levels, split by tensor.

    Args:
        result: What `schedule` or `evaluate` returned, or one of its layers.
        ax: The matplotlib axes to draw on. By default, those of a new figure of a size that suits the data.

    Returns:
        The axes.
    """
    schedule = as_schedule(result)
    layers = costliest(mapped_layers(schedule), lambda cost: cost.energy_pj)
    if not layers:
        return canvas.empty_plot(ax, "Energy", NO_MAPPING)
    if len(schedule.layers) == 1:
        return _one_layer(layers[0], ax)
    by_level = [
        (short_name(level.name), [each.count * each.cost.levels[index].energy_pj for each in layers])
        for index, level in enumerate(schedule.accelerator.levels)
    ]
    energies = [(each.count, other_energies(each.result)) for each in layers]
    others = [
        (short_name(name), [count * own[place][1] for count, own in energies])
        for place, (name, _) in enumerate(energies[0][1])
    ]
    title = f"Energy by layer and level{part_shown(layers, schedule)}"
    return _stacked(ax, title, [each.label for each in layers], by_level, others)


def _one_layer(layer: ShownLayer, ax: Axes | None) -> Axes:
    levels = layer.cost.levels
    energies = [(short_name(name), pj) for name, pj in other_energies(layer.result)]
    rows = [*(short_name(level.name) for level in levels), *(name for name, _ in energies)]
    by_tensor = []
    for name in costed_tensors(layer.result.workload, layer.cost):
        held = (level.tensors.get(name) for level in levels)
        amounts = [each.energy_pj if each else 0.0 for each in held]
        by_tensor.append((short_name(name), amounts + [0.0] * len(energies)))
    others = [
        (name, [pj if row == own else 0.0 for row in range(len(rows))])
        for own, (name, pj) in enumerate(energies, len(levels))
    ]
    title = f"Energy of {short_name(layer.result.workload.name)} by level and tensor"
    return _stacked(ax, title, rows, by_tensor, others)


def _stacked(ax: Axes | None, title: str, rows: list[str], series: _Series, others: _Series) -> Axes:
    ax = canvas.styled_axes(ax, title, max(2.6, 1.1 + 0.21 * len(rows)))
    parts = [*zip(_fewest(series), canvas.PALETTE, strict=False), *zip(others, _GREYS, strict=False)]
    ends = [0.0] * len(rows)
    for (_, amounts), colour in parts:
        ax.barh(range(len(rows)), amounts, 0.74, ends, color=colour, edgecolor="white", linewidth=0.4)
        ends = [end + amount for end, amount in zip(ends, amounts, strict=True)]
    unit = EnergyUnit.suiting(max(ends))
    canvas.name_rows(ax, rows)
    number_axis(ax, "x", logarithmic=False, scale=unit.pj)
    ax.set(xlabel=f"Energy ({unit_name(unit)})", xlim=(0, 1.02 * max(ends) or 1))
    ax.grid(axis="x", color=canvas.RULE, linewidth=0.6)
    canvas.legend(ax, ((canvas.swatch(colour), label) for (label, _), colour in parts))
    return ax


def _fewest(series: _Series) -> _Series:
    """No more series than colours: those with no energy go, and the least of the rest are merged."""
    series = [each for each in series if any(each[1])]
    if len(series) <= len(canvas.PALETTE):
        return series
    by_size = sorted(range(len(series)), key=lambda at: -sum(series[at][1]))
    kept, merged = by_size[: len(canvas.PALETTE) - 1], by_size[len(canvas.PALETTE) - 1 :]
    others = [sum(amounts) for amounts in zip(*(series[at][1] for at in merged), strict=True)]
    return [*(series[at] for at in sorted(kept)), (f"{len(merged)} others", others)]
