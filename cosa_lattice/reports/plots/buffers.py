"""How full each layer leaves each buffer, and the array."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cosa_lattice.reports.formatting import counted, percent, size
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.shown_layers import (
    NO_MAPPING,
    as_schedule,
    heaviest,
    part_shown,
    solved,
)
from cosa_lattice.scheduling.results import LayerSchedule, Schedule

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CHARACTERS_ACROSS = 96
_MOST_NUMBERED_COLUMNS = 18


def plot_buffers(result: Schedule | LayerSchedule, ax: Axes | None = None) -> Axes:
    """The share of each level's usable capacity that tiles take, and the share of the MACs in use."""
    schedule = as_schedule(result)
    layers = heaviest(solved(schedule), lambda cost: cost.energy_pj)
    if not layers:
        return canvas.nothing(ax, "Buffer use", NO_MAPPING)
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
    ax = canvas.prepared(ax, title, (2.6 if upright else 1.0) + 0.21 * max(2, len(layers)))
    _cells(ax, shares)
    canvas.name_rows(ax, [each.label for each in layers])
    most = 20 if upright else _CHARACTERS_ACROSS // len(heads) + 2
    labels = [f"{canvas.name(head, most)}{', ' if upright else chr(10)}{room}" for head, room in heads]
    ax.set_xticks(range(len(heads)), labels, rotation=90 if upright else 0, fontsize=canvas.POINTS - 0.5)
    ax.xaxis.tick_top()
    ax.tick_params(axis="x", length=0)
    ax.spines[:].set_visible(False)
    return ax


def _cells(ax: Axes, shares: list[list[float]]) -> None:
    columns, rows = len(shares[0]), len(shares)
    edges = [[index - 0.5 for index in range(count + 1)] for count in (columns, rows)]
    ax.pcolormesh(*edges, shares, cmap="Blues", vmin=-0.05, vmax=1.15, edgecolors="white", linewidth=1)
    points = canvas.POINTS - (0.5 if columns <= _MOST_NUMBERED_COLUMNS else 3)
    for row, own in enumerate(shares):
        for column, share in enumerate(own):
            colour = "white" if share > 0.7 else canvas.INK
            ax.text(column, row, percent(share, 0), ha="center", va="center", fontsize=points, color=colour)
