"""The plot of nodes and devices under a plan, beside the same map under FIFO."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cosa_lattice.allocation.results import Plan, Summary
from cosa_lattice.reports.formatting import percent
from cosa_lattice.reports.plots.device_map import draw_maps
from cosa_lattice.reports.plots.occupancy import Holder, Use, cells_by_node, held_afterwards, holders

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
    nodes = plan.cluster.nodes
    maps = {_heading(plan.method, plan.summary): cells_by_node(nodes, held_afterwards(plan))}
    if plan.method != "fifo":
        maps[_heading("fifo", plan.fifo)] = cells_by_node(nodes, _held_under_fifo(plan))
    return draw_maps(ax, "Nodes and devices", nodes, maps, _MEANINGS)


def _held_under_fifo(plan: Plan) -> dict[Use, list[Holder]]:
    given = zip((each.name for each in plan.requests), plan.fifo_placements, strict=True)
    return {"staying": holders(plan.cluster.running), "given": list(given)}


def _heading(method: str, summary: Summary) -> str:
    free = f", {percent(summary.capacity_free / summary.capacity)} left free" if summary.capacity else ""
    return f"{method}: {summary.served:,} of {summary.served + summary.refused:,} served{free}"
