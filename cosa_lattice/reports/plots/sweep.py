"""The plot of a sweep's designs and their front."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from cosa_lattice.reports.formatting import counted
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.axes import Position, cost_axes
from cosa_lattice.reports.plots.common.names import short_name, shortened
from cosa_lattice.reports.plots.common.point_labels import ANY_SIDE, LEFT_OR_BELOW, label_points
from cosa_lattice.sweeps.points import by_sizes
from cosa_lattice.sweeps.results import Point, Sweep

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_MOST_AS_VECTORS = 2000
_MOST_AVOIDED = 100
_MOST_LABELS = 14


def plot_sweep(sweep: Sweep, ax: Axes | None = None) -> Axes:
    """Plots each design's energy against its cycles, with the Pareto front and the least EDP.

    Labels go to the front first, and then to the other designs of least EDP. They end in the design's area,
    where areas differ. Where sizes vary, each setting of them has its own front.

    Args:
        sweep: What `sweep` returned.
        ax: The matplotlib axes to draw on. By default, those of a new figure of a size that suits the data.

    Returns:
        The axes.
    """
    front = sweep.front
    if not front:
        return canvas.empty_plot(ax, "Pareto front", "No design has a mapping for every layer.")
    missing = sum(point.cycles is None for point in sweep.points)
    aside = f" ({missing:,} with no result)" if missing else ""
    ax = canvas.styled_axes(ax, f"Pareto front of {counted(len(sweep.points), 'design')}{aside}", 4.8)
    tied: dict[Position, list[Point]] = {}
    for point in sweep.points:
        if point.cycles is not None:
            tied.setdefault(_position(point), []).append(point)
    fronts = [list(dict.fromkeys(map(_position, each))) for each in by_sizes(front, sweep.grid).values()]
    positions = list(dict.fromkeys(map(_position, front)))
    beaten = sorted(tied.keys() - positions, key=lambda position: (math.prod(position), position))
    best = [min(each, key=math.prod) for each in fronts]
    entries = _draw(ax, fronts, beaten, best)
    cost_axes(ax, list(tied))
    ax.set_xmargin(0.2 if len(beaten) > _MOST_AVOIDED else 0.12)
    by_area = len({point.area_mm2 for point in sweep.points if point.cycles is not None}) > 1
    keys = "".join(f"\n{short_name(name, 36)}" for name in sweep.varied) + "\narea" * by_area
    canvas.legend(ax, entries, title=f"Labels give, in order:{keys}\n")
    spread = positions[:: math.ceil(len(positions) / _MOST_LABELS)]
    few = beaten if len(beaten) <= _MOST_AVOIDED else []
    labelled = list(dict.fromkeys((*best, positions[0], positions[-1], *spread, *few)))[:_MOST_LABELS]
    avoided = [*positions[:: math.ceil(len(positions) / _MOST_AVOIDED)], *few]
    # Where there are too many designs to avoid each, labels keep to the side of the front that has none.
    sides = ANY_SIDE if few == beaten else LEFT_OR_BELOW
    label_points(ax, [(position, _label(tied[position], by_area)) for position in labelled], avoided, sides)
    return ax


def _position(point: Point) -> Position:
    return point.cycles or 0, point.energy_pj or 0.0


def _draw(
    ax: Axes, fronts: list[list[Position]], beaten: list[Position], best: list[Position]
) -> list[tuple[Artist, str]]:
    for front in fronts:
        cycles, energies = zip(*front, strict=True)
        (line,) = ax.step(
            cycles, energies, "o-", where="post", color=canvas.BLUE, lw=1, markersize=6, zorder=3
        )
    cycles, energies = zip(*best, strict=True)
    ring = ax.scatter(cycles, energies, 150, "none", edgecolors=canvas.VERMILION, lw=1.6, zorder=4)
    entries: list[tuple[Artist, str]] = [(line, "On the front"), (ring, "Least EDP")]
    if beaten:
        cycles, energies = zip(*beaten, strict=True)
        many = len(beaten) > _MOST_AS_VECTORS
        dots = ax.scatter(cycles, energies, 5 if many else 16, "#a0a0a0", linewidths=0, rasterized=many)
        entries.append((dots, "Beaten by another"))
    return entries


def _label(tied: list[Point], by_area: bool) -> str:
    """Of designs that are equal in cycles and energy, that of the smallest."""
    point = min(tied, key=lambda point: point.area_mm2 or 0)
    area = f", {point.area_mm2:.3g} mm2" if by_area and point.area_mm2 is not None else ""
    more = f" (+{len(tied) - 1:,} equal)" if len(tied) > 1 else ""
    return shortened(", ".join(point.values), 36) + area + more
