"""The plot of a cluster before and after a plan."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cosa_lattice.allocation.results import Plan
from cosa_lattice.reports.formatting import counted
from cosa_lattice.reports.plots.device_map import MOST_NAMED_NODES, draw_maps
from cosa_lattice.reports.plots.occupancy import Holder, Use, cells_by_node, held_afterwards, holders

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MEANINGS: dict[Use, str] = {
    "moved": "Moves",
    "stopped": "Evicted or failed",
    "given": "Starts",
    "staying": "Stays",
    "free": "Free",
    "closed": "Busy or cordoned",
}


def plot_changes(plan: Plan, ax: Axes | None = None) -> Axes:
    """Plots a cell for each device before and after a plan, with the work that moves, stops and starts.

    Of more than 16 nodes, only those that change are shown.

    Args:
        plan: What `allocate` returned.
        ax: The matplotlib axes to draw on. By default, those of a new figure of a size that suits the data.

    Returns:
        The axes.
    """
    after = held_afterwards(plan)
    before: dict[Use, list[Holder]] = {
        "staying": after["staying"],
        "moved": holders(move.work for move in plan.moves),
        "stopped": holders((*plan.evictions, *plan.failed)),
    }
    changing = (*before["moved"], *before["stopped"], *after["moved"], *after["given"])
    changed = {each.node for _, placements in changing for each in placements}
    nodes, title = plan.cluster.nodes, "Before and after"
    if len(nodes) > MOST_NAMED_NODES and 0 < len(changed) < len(nodes):
        title += f", where {len(changed):,} of {len(nodes):,} nodes change"
        nodes = tuple(node for node in nodes if node.name in changed)
    steps = [counted(len(plan.moves), "move"), counted(len(plan.evictions), "eviction")]
    maps = {
        "Before": cells_by_node(nodes, before),
        f"After {', '.join(steps)} and {counted(plan.served, 'start')}": cells_by_node(nodes, after),
    }
    return draw_maps(ax, title, nodes, maps, _MEANINGS)
