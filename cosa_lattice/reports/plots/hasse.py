"""The plot of the order of requests."""

from __future__ import annotations

import textwrap
import warnings
from typing import TYPE_CHECKING

from cosa_lattice.allocation.results import Plan, RankedClass, Ranking
from cosa_lattice.errors import InputWarning
from cosa_lattice.reports.formatting import counted
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.names import literal, shortened
from cosa_lattice.reports.plots.hasse_layout import HasseLayout, covers_among, lay_out

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CLASSES = 40
_MOST_ACROSS = 6.5
_MOST_ROWS = 20
_LINE_CHARACTERS = 22
_MOST_LINES = 3
_FONT_SIZE = 8
_BOX_WIDTH, _BOX_HEIGHT = 0.9, 0.62
_REQUESTED, _OTHER = "#cfe7f7", "#f4f4f4"


def plot_hasse(result: Ranking | Plan, ax: Axes | None = None) -> Axes:
    """Plots the order of requests as a Hasse diagram, with heights.

    Of a large order, it shows the part among the most requested classes.

    Args:
        result: What `rank` returned, or what `allocate` returned, whose batch is then ranked.
        ax: The matplotlib axes to draw on. By default, those of a new figure of a size that suits the data.

    Returns:
        The axes.
    """
    if isinstance(result, Plan) and result.heights_cut_short:
        return canvas.empty_plot(ax, "Order of requests", "Time ran out before the order was known.")
    classes = _ranking(result).classes
    if not classes:
        return canvas.empty_plot(ax, "Order of requests", "This cluster can serve no request.")
    layout = _fitting_layout(classes)
    texts = {index: _lines(classes[index]) for index in layout.boxes}
    tallest = max(map(len, texts.values()))
    widest = max(len(line) for lines in texts.values() for line in lines)
    # The room, in points, that one box and its margins need.
    across, up = (widest * 0.6 * _FONT_SIZE + 8) / _BOX_WIDTH, (tallest * 1.2 * _FONT_SIZE + 7) / _BOX_HEIGHT
    part = (
        f": the {len(texts)} most requested of {len(classes):,} classes" if len(texts) < len(classes) else ""
    )
    size = 0.8 + layout.rows * up / 72, max(canvas.WIDTH, 0.2 + layout.width * across / 72)
    ax = canvas.styled_axes(ax, f"Order of requests{part}", *size)
    ax.set_axis_off()
    swatches = [
        (canvas.swatch(_REQUESTED), "Asked for in this batch"),
        (canvas.swatch(_OTHER), "Not asked for"),
    ]
    edge = ax.plot([], [], color=canvas.GREY, linewidth=0.9)[0]
    asked = any(each.requests for each in classes)
    canvas.legend(ax, [(edge, "The upper covers the lower"), *swatches * asked], rows=1)
    canvas.fix_layout(ax)
    width, height = canvas.size_in_points(ax)
    scale = min(1.15, width / (layout.width * across), height / (layout.rows * up))
    half = width / (2 * across * scale)
    ax.set(xlim=(-half, half), ylim=(-0.5, layout.rows - 0.5))
    _edges(ax, layout)
    for index, place in layout.boxes.items():
        _box(ax, place, texts[index], bool(classes[index].requests), _FONT_SIZE * scale)
    return ax


def _ranking(result: Ranking | Plan) -> Ranking:
    if isinstance(result, Ranking):
        return result
    from cosa_lattice.allocation.ranking import rank

    with warnings.catch_warnings(action="ignore", category=InputWarning):  # the plan has given them
        return rank(result.cluster, [decision.request for decision in result.requests])


def _fitting_layout(classes: tuple[RankedClass, ...]) -> HasseLayout:
    by_demand = sorted(range(len(classes)), key=lambda index: -len(classes[index].requests))
    covers = [each.covers for each in classes]
    layouts = (
        lay_out(covers_among(covers, by_demand[:count]))
        for count in range(min(len(classes), _MOST_CLASSES), 0, -1)
    )
    return next(each for each in layouts if each.width <= _MOST_ACROSS and each.rows <= _MOST_ROWS)


def _lines(each: RankedClass) -> list[str]:
    label = shortened(" = ".join(each.labels), 400)
    lines = textwrap.wrap(label, _LINE_CHARACTERS, max_lines=_MOST_LINES, placeholder=" …")
    requests = f", {counted(len(each.requests), 'request')}" if each.requests else ""
    return [*lines, f"height {each.height:,}{requests}"]


def _edges(ax: Axes, layout: HasseLayout) -> None:
    for path in layout.edges:
        corners = [(x, row + side * _BOX_HEIGHT / 2) for x, row in path for side in (-1, 1)][1:-1]
        across, up = zip(*corners, strict=True)
        ax.plot(across, up, color=canvas.GREY, linewidth=0.9, zorder=1)


def _box(ax: Axes, place: tuple[float, int], lines: list[str], requested: bool, points: float) -> None:
    from matplotlib.patches import Rectangle

    x, y = place
    fill, edge = (_REQUESTED, canvas.BLUE) if requested else (_OTHER, canvas.GREY)
    corner = x - _BOX_WIDTH / 2, y - _BOX_HEIGHT / 2
    ax.add_patch(Rectangle(corner, _BOX_WIDTH, _BOX_HEIGHT, fc=fill, ec=edge, linewidth=0.7, zorder=2))
    text = literal("\n".join(lines))
    ax.text(x, y, text, ha="center", va="center", fontsize=points, color=canvas.INK, in_layout=False)
