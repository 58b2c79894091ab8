"""The plot of a chosen design: the front of area against the objective, above its proved bound."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import takewhile
from typing import TYPE_CHECKING

from cosa_lattice.designs.results import Design, DesignPoint
from cosa_lattice.reports.design_words import value_words
from cosa_lattice.reports.formatting import counted
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.axes import Position, number_axis
from cosa_lattice.reports.plots.common.names import short_name, shortened
from cosa_lattice.reports.plots.common.point_labels import label_points

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_MOST_LABELS = 12
_MOST_AVOIDED = 100
_WIDE = 8
"""An axis is logarithmic if its largest value is over this many times its least."""


def plot_design(result: Design, ax: Axes | None = None) -> Axes:
    """Plots the front of area against the objective, with its bound, the best design and the area budget.

    Within the limits, no design of the grid lies beneath the bound. Where the objective is area, or a user's
    own, EDP is plotted. Where no design meets the limits, the nearest is shown.

    Args:
        result: What `design` or `DesignModel.solve` returned.
        ax: The matplotlib axes to draw on. By default, those of a new figure of a size that suits the data.

    Returns:
        The axes.
    """
    name, unit = value_words(result)
    title = f"{name} against area, over {counted(result.designs, 'design')}"
    chosen = result.design or result.nearest
    if chosen is None:
        return canvas.empty_plot(ax, title, "There is no design to show.")
    if chosen.area_mm2 is None:
        return canvas.empty_plot(ax, title, "No part has an area; give `area_um2` or a `technology`.")
    if result.objective == "custom":
        chosen = replace(chosen, value=chosen.edp)
    ax = canvas.styled_axes(ax, title, 4.8)
    steps = [step.point for step in result.steps if step.point]
    positions = [_position(point) for point in (chosen, *result.front, *steps)]
    budget = result.limits.get("max_area")
    # The front and its bound hold up to the budget.
    end = budget or max(area for area, _ in positions)
    entries = _draw_designs(ax, result, chosen, steps, end)
    if bounds := _bounds(result, chosen, end):
        (line,) = ax.step(*zip(*bounds, strict=True), "--", where="post", color=canvas.INK, lw=1, zorder=1.5)
        entries.append((line, "Proved bound"))
    _scale_axes(ax, [*positions, *bounds, (end, positions[0][1])], name, unit)
    if not result.front:  # or a gap of 1% would fill the plot
        ax.set_ylim(0, 1.2 * chosen.value or 1)
    keys = "".join(f"\n{short_name(key, 36)}" for key in result.grid.names)
    if budget:
        # A collection and no line, so that labels may cross it.
        rule = ax.vlines(budget, 0, 1, canvas.GREY, ":", transform=ax.get_xaxis_transform())
        entries.append((rule, "Area budget"))
    canvas.legend(ax, entries, title=f"Labels give, in order:{keys}\n")
    spread = result.front[:: math.ceil(len(result.front) / _MOST_LABELS) or 1]
    labels = {_position(point): _label(point) for point in reversed((chosen, *spread, *steps))}
    avoided = positions[:: math.ceil(len(positions) / _MOST_AVOIDED)]
    label_points(ax, sorted(labels.items(), key=lambda each: positions.index(each[0])), avoided)
    return ax


def _position(point: DesignPoint) -> Position:
    return point.area_mm2 or 0.0, point.value


def _label(point: DesignPoint) -> str:
    return shortened(", ".join(point.values.values()), 36)


def _draw_designs(
    ax: Axes, result: Design, chosen: DesignPoint, steps: list[DesignPoint], end: float
) -> list[tuple[Artist, str]]:
    area, value = _position(chosen)
    ring = ax.scatter([area], [value], 170, "none", edgecolors=canvas.VERMILION, lw=1.6, zorder=4)
    entries: list[tuple[Artist, str]] = [(ring, "Best design" if result.design else "Nearest design")]
    if front := list(map(_position, result.front)):
        areas, values = zip(*front, (max(end, front[-1][0]), front[-1][1]), strict=True)
        marked = slice(len(front))
        (line,) = ax.step(areas, values, "o-", where="post", color=canvas.BLUE, lw=1, ms=5, markevery=marked)
        entries.append((line, "Front"))
    else:
        ax.scatter([area], [value], 25, canvas.BLUE, zorder=3)
    if steps:
        areas, values = zip(*map(_position, steps), strict=True)
        entries.append((ax.scatter(areas, values, 22, canvas.ORANGE, marker="D"), "Next step of a key"))
    return entries


def _bounds(result: Design, chosen: DesignPoint, end: float) -> list[Position]:
    """The corners of the bound's line. It stops where nothing is proved."""
    corners = list(result.front_bounds)
    if not corners and result.design and result.bound and result.objective not in ("area", "custom"):
        corners = [(chosen.area_mm2 or 0.0, result.bound)]
    proved = list(takewhile(lambda corner: corner[1] > 0, corners))
    if not proved:
        return []
    last = corners[len(proved)][0] if len(proved) < len(corners) else max(end, proved[-1][0])
    return [*proved, (last, proved[-1][1])]


def _scale_axes(ax: Axes, positions: list[Position], name: str, unit: str) -> None:
    areas, values = zip(*positions, strict=True)
    least = min((value for value in values if value), default=1.0)
    power = 3 * math.floor(math.log10(least) / 3)
    number_axis(ax, "x", logarithmic=0 < _WIDE * min(areas) < max(areas))
    number_axis(ax, "y", logarithmic=0 < _WIDE * min(values) < max(values), scale=10.0**power)
    ax.set_xlabel("Area (mm\N{SUPERSCRIPT TWO})")
    scale = f"$10^{{{power}}}$ " if power else ""
    ax.set_ylabel(f"{name} ({scale}{unit})".replace(" x ", " \N{MULTIPLICATION SIGN} "))
    ax.margins(0.12)
    ax.grid(color=canvas.RULE, linewidth=0.6)
