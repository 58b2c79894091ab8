"""The plot of nodes and devices under a plan, beside the same map under FIFO."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cosa_lattice.allocation.node.node import Node
from cosa_lattice.allocation.results import Plan, Summary
from cosa_lattice.reports.formatting import counted, percent
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.names import short_name
from cosa_lattice.reports.plots.occupancy import Cell, cells_by_node, merged

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED_NODES = 16
_MOST_GROUPS = 24
_MOST_CELLS = 12_000
_MOST_AS_VECTORS = 1000
_PANEL, _GUTTER, _HEADING, _CAPTION = 330.0, 24.0, 22.0, 15.0  # in points
_BEFORE, _GIVEN, _FREE = "#4d4d4d", canvas.SKY, "#f7c558"

_Groups = list[tuple[str, list[Node]]]


@dataclass
class _Map:
    """One panel's layout, in points from its top left. With `run` above 1, a cell is so many devices."""

    groups: _Groups
    run: int
    width: float
    height: float
    depth: float = _HEADING
    corners: list[tuple[float, float]] = field(default_factory=list)
    captions: list[tuple[float, str]] = field(default_factory=list)

    def strips(self, nodes: list[Node], cells: dict[str, list[Cell]]) -> list[list[Cell]]:
        """The cells to draw for some nodes: a strip for each node, or one of merged cells."""
        own = [cells[node.name] for node in nodes]
        return own if self.run == 1 else [merged([cell for strip in own for cell in strip], self.run)]

    def place(self, caption: str, strips: list[list[Cell]]) -> None:
        """Lays out a group's strips like words, and breaks one only if it is longer than a line."""
        self.captions.append((self.depth + _CAPTION - 3, caption))
        x, y, pitch = 0.0, self.depth + _CAPTION, self.height * (1.3 if len(strips) > 1 else 1.05)
        for strip in strips:
            for index in range(len(strip)):
                if x and x + self.width * (1 if index else len(strip)) > _PANEL + 1e-6:
                    x, y = 0.0, y + pitch
                self.corners.append((x, y))
                x += self.width
            x += 0.7 * self.width
        self.depth = y + self.height + 2


def plot_nodes(plan: Plan, ax: Axes | None = None) -> Axes:
    """Plots a cell for each device, filled as far as it is in use, under the plan and under FIFO.

    A node has the same place in both maps.

    Args:
        plan: What `allocate` returned.
        ax: The matplotlib axes to draw on. By default, those of a new figure of a size that suits the data.

    Returns:
        The axes.
    """
    names = [decision.name for decision in plan.requests]
    placed = {plan.method: [each.placements for each in plan.requests], "fifo": plan.fifo_placements}
    cells = {
        method: cells_by_node(plan.cluster, zip(names, own, strict=True)) for method, own in placed.items()
    }
    layout = _lay_out(plan.cluster.nodes, cells["fifo"])
    each = f"each cell is {layout.run:,} devices" if layout.run > 1 else "each cell is a device"
    width = 2 * _PANEL + _GUTTER
    ax = canvas.styled_axes(ax, f"Nodes and devices: {each}", 0.75 + layout.depth / 72, 0.15 + width / 72)
    ax.set(xlim=(0, width), ylim=(layout.depth + 4, 0))
    ax.set_axis_off()
    meanings = ((_GIVEN, "Given to this batch"), (_BEFORE, "Already in use"), (_FREE, "Free"))
    canvas.legend(ax, ((canvas.swatch(colour), meaning) for colour, meaning in meanings), rows=1)
    canvas.fix_layout(ax)
    room = canvas.size_in_points(ax)
    points = (canvas.FONT_SIZE - 0.5) * min(1, room[0] / width, room[1] / layout.depth)
    for panel, (method, summary) in enumerate({plan.method: plan.summary, "fifo": plan.fifo}.items()):
        left = panel * (_PANEL + _GUTTER)
        ax.text(left, _HEADING - 6, _heading(method, summary), fontsize=points + 1, fontweight="bold")
        _panel(ax, layout, cells[method], left, points)
    return ax


def _heading(method: str, summary: Summary) -> str:
    free = f", {percent(summary.capacity_free / summary.capacity)} left free" if summary.capacity else ""
    return f"{method}: {summary.served:,} of {summary.served + summary.refused:,} served{free}"


def _lay_out(nodes: Sequence[Node], cells: dict[str, list[Cell]]) -> _Map:
    total, largest = sum(map(len, cells.values())), max(map(len, cells.values()))
    if len(nodes) <= _MOST_NAMED_NODES and total <= 16 * _MOST_NAMED_NODES:
        groups = [(f"{short_name(node.name)}: {_kind(node)}", [node]) for node in nodes]
        layout = _Map(groups, 1, _PANEL / min(16, max(8, largest)), 20)
    else:
        run = 1 if total <= _MOST_CELLS else 2 ** math.ceil(math.log2(2 * total / _MOST_CELLS))
        across = min(104, max(26, math.sqrt(total / run) * 1.15))
        layout = _Map(_by_kind(nodes), run, _PANEL / across, _PANEL / across)
    for caption, members in layout.groups:
        layout.place(caption, layout.strips(members, cells))
    return layout


def _kind(node: Node) -> str:
    model = f"{short_name(node.model, 20)} " if node.model else ""
    return counted(node.devices, f"{model}device") if node.devices else "no device"


def _by_kind(nodes: Sequence[Node]) -> _Groups:
    kinds: dict[tuple[str | None, int], list[Node]] = {}
    for node in nodes:
        kinds.setdefault((node.model, node.devices), []).append(node)
    ordered = sorted(kinds.values(), key=lambda members: -len(members) * members[0].devices)
    groups = [
        (f"{counted(len(each), 'node')} with {_kind(each[0])}", each) for each in ordered[:_MOST_GROUPS]
    ]
    rest = [node for members in ordered[_MOST_GROUPS:] for node in members]
    return [*groups, (counted(len(rest), "other node"), rest)] if rest else groups


def _panel(ax: Axes, layout: _Map, cells: dict[str, list[Cell]], left: float, points: float) -> None:
    from matplotlib.collections import PolyCollection

    for y, caption in layout.captions:
        ax.text(left, y, caption, fontsize=points, color=canvas.INK, in_layout=False)
    ordered = (cell for _, nodes in layout.groups for strip in layout.strips(nodes, cells) for cell in strip)
    width, height = layout.width - min(1.5, 0.1 * layout.width), layout.height
    boxes, colours = [], []
    for cell, (x, y) in zip(ordered, layout.corners, strict=True):
        x, bottom = left + x, y + height
        for low, high, colour in _bands(cell):
            lower, upper = bottom - low * height, bottom - high * height
            boxes.append([(x, lower), (x + width, lower), (x + width, upper), (x, upper)])
            colours.append(colour)
        if cell.holders and height >= 20 and not cell.before:
            text = _holders(cell.holders, int(width / 4.9))
            ax.text(x + width / 2, y + height / 2, text, ha="center", va="center", fontsize=0.82 * points)
    many = len(boxes) > _MOST_AS_VECTORS
    ax.add_collection(PolyCollection(boxes, facecolors=colours, linewidths=0, rasterized=many), autolim=False)


def _bands(cell: Cell) -> Iterator[tuple[float, float, str]]:
    used = cell.before + cell.given
    bands = ((0.0, cell.before, _BEFORE), (cell.before, used, _GIVEN), (used, 1.0, _FREE))
    return (band for band in bands if band[1] - band[0] > 1e-6)


def _holders(names: list[str], most: int) -> str:
    if len(names) == 1:
        return short_name(names[0], most)
    return f"{len(names):,} jobs" if most >= 7 else f"({len(names):,})"
