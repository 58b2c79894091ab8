"""The plot of how full each layer leaves each buffer, and the array."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cosa_lattice.reports.formatting import counted, percent, size
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.names import short_name
from cosa_lattice.reports.plots.common.shown_layers import (
    NO_MAPPING,
    as_schedule,
    costliest,
    mapped_layers,
    part_shown,
)
from cosa_lattice.scheduling.results import LayerSchedule, Schedule

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CHARACTERS_ACROSS = 96
_MOST_NUMBERED_COLUMNS = 18


def plot_buffers(result: Schedule | LayerSchedule, ax: Axes | None = None) -> Axes:
    """Plots the share of each level's usable capacity that tiles take, and the share of the MACs in use.

    Args:
        result: What `schedule` or `evaluate` returned, or one of its layers.
        ax: The matplotlib axes to draw on. By default, those of a new figure of a size that suits the data.

    Returns:
        The axes.
    """
    schedule = as_schedule(result)
    layers = costliest(mapped_layers(schedule), lambda cost: cost.energy_pj)
    if not layers:
        return canvas.empty_plot(ax, "Buffer use", NO_MAPPING)
    accelerator = schedule.accelerator
    rooms = {index: level.usable_bits for index, level in enumerate(accelerator.levels) if level.usable_bits}
    heads = [(accelerator.levels[index].name, size(bits)) for index, bits in rooms.items()]
    heads.append(("Array", counted(accelerator.mac_count, "MAC")))
    shares = [
        [*(each.cost.levels[index].fullness or 0.0 for index in rooms), each.cost.utilisation]
        for each in layers
    ]
    upright = max(len(line) for head in heads for line in head) * len(heads) > 1.4 * _CHARACTERS_ACROSS
    title = f"Buffer and array use, in per cent of each{part_shown(layers, schedule)}"
    ax = canvas.styled_axes(ax, title, (2.6 if upright else 1.0) + 0.21 * max(2, len(layers)))
    _cells(ax, shares)
    canvas.name_rows(ax, [each.label for each in layers])
    most = 20 if upright else _CHARACTERS_ACROSS // len(heads) + 2
    labels = [f"{short_name(head, most)}{', ' if upright else chr(10)}{room}" for head, room in heads]
    ax.set_xticks(range(len(heads)), labels, rotation=90 if upright else 0, fontsize=canvas.FONT_SIZE - 0.5)
    ax.xaxis.tick_top()
    ax.tick_params(axis="x", length=0)
    ax.spines[:].set_visible(False)
    return ax


def _cells(ax: Axes, shares: list[list[float]]) -> None:
    columns, rows = len(shares[0]), len(shares)
    edges = [[index - 0.5 for index in range(count + 1)] for count in (columns, rows)]
    ax.pcolormesh(*edges, shares, cmap="Blues", vmin=-0.05, vmax=1.15, edgecolors="white", linewidth=1)
    points = canvas.FONT_SIZE - (0.5 if columns <= _MOST_NUMBERED_COLUMNS else 3)
    for row, own in enumerate(shares):
        for column, share in enumerate(own):
            colour = "white" if share > 0.7 else canvas.INK
            ax.text(column, row, percent(share, 0), ha="center", va="center", fontsize=points, color=colour)
