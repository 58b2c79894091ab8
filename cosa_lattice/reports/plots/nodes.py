"""The plot of nodes and devices under a plan, beside the same map under FIFO."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cosa_lattice.allocation.results import Plan, Summary
from cosa_lattice.reports.formatting import percent
from cosa_lattice.reports.plots.device_map import draw_maps
from cosa_lattice.reports.plots.occupancy import Use, cells_by_node, held_afterwards

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEANINGS: dict[Use, str] = {
    "given": "Given to this batch",
    "moved": "Moved here",
    "staying": "Already in use",
    "free": "Free",
    "closed": "Busy or cordoned",
}


def plot_nodes(plan: Plan, ax: Axes | None = None) -> Axes:
    """Plots a cell for each device, filled as far as it is in use, under the plan and under FIFO.

    A node has the same place in both maps.

    Args:
        plan: What `allocate` returned.
        ax: The matplotlib axes to draw on. By default, those of a new figure of a size that suits the data.

    Returns:
        The axes.
    """
    nodes, maps = plan.cluster.nodes, {}
    for method, summary in {plan.method: plan.summary, "fifo": plan.fifo}.items():
        cells = cells_by_node(nodes, held_afterwards(plan, under_fifo=method != plan.method))
        # The summary counts a cordoned node's devices as free, and the map does not.
        free = sum(
            cell.fractions.get("free", 0) for node in nodes if node.devices for cell in cells[node.name]
        )
        maps[_heading(method, summary, free)] = cells
    return draw_maps(ax, "Nodes and devices", nodes, maps, _MEANINGS)


def _heading(method: str, summary: Summary, free: float) -> str:
    left = f", {percent(free / summary.capacity)} left free" if summary.capacity else ""
    return f"{method}: {summary.served:,} of {summary.served + summary.refused:,} served{left}"
