"""Two maps of the same nodes side by side, with a cell for each device."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cosa_lattice.allocation.node.node import Node
from cosa_lattice.reports.formatting import counted
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.names import short_name
from cosa_lattice.reports.plots.occupancy import Cell, Use, merged

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_NAMED_NODES = 16
_MOST_GROUPS = 24
_MOST_CELLS = 12_000
_MOST_AS_VECTORS = 1000
_PANEL, _GUTTER, _HEADING, _CAPTION = 330.0, 24.0, 22.0, 15.0  # in points
# From the bottom of a cell to its top.
_COLOURS: dict[Use, str] = {
    "staying": "#4d4d4d",
    "stopped": canvas.VERMILION,
    "moved": "#7fd1ae",
    "given": canvas.SKY,
    "closed": "#d9d9d9",
    "free": "#f7c558",
}
_DARK = ("staying", "stopped")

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


def draw_maps(
    ax: Axes | None,
    title: str,
    nodes: Sequence[Node],
    maps: Mapping[str, dict[str, list[Cell]]],
    meanings: Mapping[Use, str],
) -> Axes:
    """Draws each of `maps` under its heading. The legend has those of `meanings` that occur."""
    layout = _lay_out(nodes, next(iter(maps.values())))
    each = f"each cell is {layout.run:,} devices" if layout.run > 1 else "each cell is a device"
    width = 2 * _PANEL + _GUTTER
    ax = canvas.styled_axes(ax, f"{title}: {each}", 0.75 + layout.depth / 72, 0.15 + width / 72)
    ax.set(xlim=(0, width), ylim=(layout.depth + 4, 0))
    ax.set_axis_off()
    all_cells = (cell for cells in maps.values() for strip in cells.values() for cell in strip)
    seen = {use for cell in all_cells for _, _, use in _bands(cell)}
    canvas.legend(
        ax, ((canvas.swatch(_COLOURS[use]), meanings[use]) for use in meanings if use in seen), rows=1
    )
    canvas.fix_layout(ax)
    room = canvas.size_in_points(ax)
    points = (canvas.FONT_SIZE - 0.5) * min(1, room[0] / width, room[1] / layout.depth)
    for panel, (heading, cells) in enumerate(maps.items()):
        left = panel * (_PANEL + _GUTTER)
        ax.text(left, _HEADING - 6, heading, fontsize=points + 1, fontweight="bold")
        _panel(ax, layout, cells, left, points)
    return ax


def _lay_out(nodes: Sequence[Node], cells: dict[str, list[Cell]]) -> _Map:
    total, largest = sum(map(len, cells.values())), max(map(len, cells.values()))
    if len(nodes) <= MOST_NAMED_NODES and total <= 16 * MOST_NAMED_NODES:
        groups = [
            (f"{short_name(node.name)}: {_kind(node)}{', cordoned' * node.cordoned}", [node])
            for node in nodes
        ]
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
        bands = list(_bands(cell))
        for low, high, use in bands:
            lower, upper = bottom - low * height, bottom - high * height
            boxes.append([(x, lower), (x + width, lower), (x + width, upper), (x, upper)])
            colours.append(_COLOURS[use])
        if cell.names and height >= 20 and len(inks := {use in _DARK for _, _, use in bands}) == 1:
            text = _holders([name for some in cell.names.values() for name in some], int(width / 4.9))
            ink = "white" if inks.pop() else "black"
            middle = x + width / 2, y + height / 2
            ax.text(*middle, text, ha="center", va="center", fontsize=0.82 * points, color=ink)
    many = len(boxes) > _MOST_AS_VECTORS
    ax.add_collection(PolyCollection(boxes, facecolors=colours, linewidths=0, rasterized=many), autolim=False)


def _bands(cell: Cell) -> Iterator[tuple[float, float, Use]]:
    low = 0.0
    for use in _COLOURS:
        if (fraction := cell.fractions.get(use, 0.0)) > 1e-6:
            yield low, low + fraction, use
            low += fraction


def _holders(names: list[str], most: int) -> str:
    if len(names) == 1:
        return short_name(names[0], most)
    return f"{len(names):,} jobs" if most >= 7 else f"({len(names):,})"
