"""The plot of one layer's energy-latency front."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cosa_lattice.errors import InputError
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.axes import cost_axes
from cosa_lattice.reports.plots.common.names import short_name
from cosa_lattice.scheduling.results import LayerSchedule, Schedule

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_pareto(result: LayerSchedule | Schedule, ax: Axes | None = None) -> Axes:
    """Plots one layer's energy-latency front, above each point's proved bound on energy.

    Args:
        result: A layer that was scheduled with `pareto=True`, or a schedule of that layer alone.
        ax: The matplotlib axes to draw on. By default, those of a new figure of a size that suits the data.

    Returns:
        The axes.
    """
    if isinstance(result, Schedule):
        if len(result.layers) != 1:
            raise InputError("a front belongs to one layer; pick it with `.layer(name)`")
        result = result.layers[0]
    title = f"Energy-latency front of {short_name(result.workload.name)}"
    front = [(point.cost, point.bound) for point in result.front if point.cost]
    if not front or result.cost is None:
        return canvas.empty_plot(ax, title, "This layer has no front; it needs a mapping, and `pareto=True`.")
    ax = canvas.styled_axes(ax, title, 3.8)
    cycles, energies = [cost.cycles for cost, _ in front], [cost.energy_pj for cost, _ in front]
    (line,) = ax.step(cycles, energies, "o-", where="post", color=canvas.BLUE, markersize=5, zorder=3)
    proved = [(cost.cycles, bound) for cost, bound in front if bound is not None]
    bounds = ax.scatter([x for x, _ in proved], [y for _, y in proved], 90, canvas.INK, marker="_", lw=1)
    own = result.cost
    ring = ax.scatter([own.cycles], [own.energy_pj], 170, "none", edgecolors=canvas.VERMILION, lw=1.6)
    cost_axes(ax, list(zip(cycles, energies, strict=True)))
    canvas.legend(ax, [(line, "Front"), (bounds, "Bound on energy"), (ring, "The mapping chosen")])
    return ax
