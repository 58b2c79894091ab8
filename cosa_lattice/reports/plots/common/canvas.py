"""The figure that a plot is drawn on, and the style that all plots share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

from cosa_lattice.errors import InputError

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

# Okabe and Ito's palette, whose colours stay apart under each common kind of colour blindness.
BLUE, ORANGE, GREEN, PINK = "#0072b2", "#e69f00", "#009e73", "#cc79a7"
SKY, VERMILION, YELLOW = "#56b4e9", "#d55e00", "#f0e442"
PALETTE = (BLUE, ORANGE, GREEN, PINK, SKY, VERMILION, YELLOW)
INK, GREY, RULE = "#222222", "#8a8a8a", "#e3e3e3"
MARKERS = ("o", "s", "^", "D", "v", "P", "X")

WIDTH = 9.0
FONT_SIZE = 9

_FITTED = "cosa-lattice"


def can_plot() -> bool:
    """Whether matplotlib is installed."""
    return find_spec("matplotlib") is not None


def require_matplotlib() -> None:
    """Raises `InputError`, with how to install it, if matplotlib is missing."""
    if not can_plot():
        raise InputError("plots and reports need matplotlib, the extra `plots`: pip install matplotlib")


def offscreen_axes() -> Axes:
    """Axes that open no window, in a figure that the plot may size to suit itself."""
    require_matplotlib()
    from matplotlib.figure import Figure

    figure = Figure(layout="constrained")
    figure.set_label(_FITTED)
    return figure.add_subplot()


def styled_axes(ax: Axes | None, title: str, height: float, width: float = WIDTH) -> Axes:
    """`ax`, or new axes, in the shared style. The size is in inches; the caller's figure keeps its own."""
    if ax is None:
        require_matplotlib()
        from matplotlib import pyplot

        ax = pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
    elif ax.figure.get_label() == _FITTED:
        ax.figure.figure.set_size_inches(width, height)
    ax.set_title(title, loc="left", fontsize=FONT_SIZE + 2, fontweight="bold", color=INK)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(which="both", labelsize=FONT_SIZE, color=GREY, labelcolor=INK)
    ax.xaxis.label.set_fontsize(FONT_SIZE + 0.5)
    ax.yaxis.label.set_fontsize(FONT_SIZE + 0.5)
    ax.set_axisbelow(True)
    return ax


def empty_plot(ax: Axes | None, title: str, why: str) -> Axes:
    """A plot that only says why it has nothing to show."""
    ax = styled_axes(ax, title, 0.9)
    ax.text(0, 0.5, why, transform=ax.transAxes, va="center", fontsize=FONT_SIZE + 1, color=INK)
    ax.set_axis_off()
    return ax


def legend(ax: Axes, entries: Iterable[tuple[Artist, str]], title: str | None = None, rows: int = 0) -> None:
    """Draws a legend to the right of the axes or, in so many `rows`, beneath them; never over the data."""
    handles, labels = zip(*entries, strict=True)
    drawn = ax.legend(
        handles,
        ["entry"] * len(labels),
        loc="upper left",
        bbox_to_anchor=(0, 0) if rows else (1.01, 1),
        ncols=-(-len(labels) // rows) if rows else 1,
        frameon=False,
        fontsize=FONT_SIZE,
        title=title,
        title_fontsize=FONT_SIZE,
        alignment="left",
        borderaxespad=0,
    )
    # Set afterwards, because a legend drops a label that starts with an underscore.
    for text, label in zip(drawn.get_texts(), labels, strict=True):
        text.set_text(label)


def swatch(colour: str) -> Artist:
    """A patch of colour, for a legend."""
    from matplotlib.patches import Patch

    return Patch(facecolor=colour)


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """Names the rows of a plot, with the first at the top."""
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)


def fix_layout(ax: Axes) -> None:
    """Fixes the limits and the layout, so that what is drawn next can be fitted to them."""
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    figure = ax.figure.figure
    if engine := figure.get_layout_engine():
        engine.execute(figure)


def size_in_points(ax: Axes) -> tuple[float, float]:
    """The width and height of the axes, in typographic points."""
    scale = 72 / ax.figure.dpi
    return ax.bbox.width * scale, ax.bbox.height * scale
