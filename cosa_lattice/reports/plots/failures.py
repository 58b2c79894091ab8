"""The plot of the study's failure rates."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cosa_lattice.allocation.results import Study
from cosa_lattice.reports.plots.common import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STYLES = {"fifo": (canvas.ORANGE, "s--"), "ranked": (canvas.GREEN, "^-."), "milp": (canvas.BLUE, "o-")}


def plot_failures(study: Study, ax: Axes | None = None) -> Axes:
    """Plots the share of requests that each method refuses against load, on the study's largest cluster.

    Args:
        study: What `study` returned.
        ax: The matplotlib axes to draw on. By default, those of a new figure of a size that suits the data.

    Returns:
        The axes.
    """
    if not study.loads:
        return canvas.empty_plot(
            ax, "Failure rate against load", "The study ended before any load was measured."
        )
    devices = max(point.devices for point in study.loads)
    ax = canvas.styled_axes(ax, f"Failure rate against load, on {devices:,} devices", 3.6)
    entries = []
    for method, (colour, style) in _STYLES.items():
        own = [point for point in study.loads if (point.method, point.devices) == (method, devices)]
        own.sort(key=lambda point: point.load)
        loads, rates = [100 * each.load for each in own], [100 * each.request_failure_rate for each in own]
        (line,) = ax.plot(loads, rates, style, color=colour, markersize=5, clip_on=False, zorder=3)
        entries.append((line, method))
    ax.set(xlabel="Load (devices asked for, % of capacity)", ylabel="Requests refused (%)")
    ax.set_ylim(bottom=0)
    ax.grid(color=canvas.RULE, linewidth=0.6)
    canvas.legend(ax, entries)
    return ax
