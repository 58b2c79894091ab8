"""A sweep's designs, and their front."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from cosa_lattice.reports.formatting import counted
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.axes import Spot, cost_axes
from cosa_lattice.reports.plots.common.point_labels import ANY_SIDE, LEFT_OR_BELOW, label_apart
from cosa_lattice.sweeps.results import Point, Sweep

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_MOST_AS_VECTORS = 2000
_MOST_AVOIDED = 100
_MOST_LABELS = 14


def plot_sweep(sweep: Sweep, ax: Axes | None = None) -> Axes:
    """Each design's energy against its cycles. Labels go to the front, and then to the least EDP."""
    front = sweep.front
    if not front:
        return canvas.nothing(ax, "Pareto front", "No design has a mapping for every layer.")
    missing = sum(point.cycles is None for point in sweep.points)
    aside = f" ({missing:,} with no result)" if missing else ""
    ax = canvas.prepared(ax, f"Pareto front of {counted(len(sweep.points), 'design')}{aside}", 4.8)
    tied: dict[Spot, list[Point]] = {}
    for point in sweep.points:
        if point.cycles is not None:
            tied.setdefault(_spot(point), []).append(point)
    spots = list(dict.fromkeys(map(_spot, front)))
    beaten = sorted(tied.keys() - spots, key=lambda spot: (math.prod(spot), spot))
    best = min(spots, key=math.prod)
    entries = _draw(ax, spots, beaten, best)
    cost_axes(ax, list(tied))
    ax.set_xmargin(0.2 if len(beaten) > _MOST_AVOIDED else 0.12)
    keys = "".join(f"\n{canvas.name(name, 36)}" for name in sweep.varied)
    canvas.legend(ax, entries, title=f"Labels give, in order:{keys}\n")
    spread = spots[:: math.ceil(len(spots) / _MOST_LABELS)]
    few = beaten if len(beaten) <= _MOST_AVOIDED else []
    labelled = list(dict.fromkeys((best, spots[0], spots[-1], *spread, *few)))[:_MOST_LABELS]
    avoided = [*spots[:: math.ceil(len(spots) / _MOST_AVOIDED)], *few]
    # Where there are too many designs to avoid each, labels keep to the side of the front that has none.
    sides = ANY_SIDE if few == beaten else LEFT_OR_BELOW
    label_apart(ax, [(spot, _label(tied[spot])) for spot in labelled], avoided, sides)
    return ax


def _spot(point: Point) -> Spot:
    return point.cycles or 0, point.energy_pj or 0.0


def _draw(ax: Axes, front: list[Spot], beaten: list[Spot], best: Spot) -> list[tuple[Artist, str]]:
    cycles, energies = zip(*front, strict=True)
    (line,) = ax.step(cycles, energies, "o-", where="post", color=canvas.BLUE, lw=1, markersize=6, zorder=3)
    ring = ax.scatter([best[0]], [best[1]], 150, "none", edgecolors=canvas.VERMILION, lw=1.6, zorder=4)
    entries: list[tuple[Artist, str]] = [(line, "On the front"), (ring, "Least EDP")]
    if beaten:
        cycles, energies = zip(*beaten, strict=True)
        many = len(beaten) > _MOST_AS_VECTORS
        dots = ax.scatter(cycles, energies, 5 if many else 16, "#a0a0a0", linewidths=0, rasterized=many)
        entries.append((dots, "Beaten by another"))
    return entries


def _label(tied: list[Point]) -> str:
    more = f" (+{len(tied) - 1:,} equal)" if len(tied) > 1 else ""
    return canvas.shortened(", ".join(tied[0].values), 36) + more
