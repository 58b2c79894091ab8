"""The roofline plot: each layer's speed, beneath what the MACs and the outermost bandwidth allow."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cosa_lattice.reports.breakdown import busy_cycles
from cosa_lattice.reports.formatting import number
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.axes import Position, number_axis
from cosa_lattice.reports.plots.common.names import short_name
from cosa_lattice.reports.plots.common.point_labels import label_points
from cosa_lattice.reports.plots.common.shown_layers import NO_MAPPING, ShownLayer, as_schedule, mapped_layers
from cosa_lattice.scheduling.data.accelerator import Level
from cosa_lattice.scheduling.results import LayerSchedule, Schedule

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_MOST_LABELS = 24
_TRAFFIC = {"read": "read from", "write": "written to", "shared": "read from or written to"}


def plot_roofline(result: Schedule | LayerSchedule, ax: Axes | None = None) -> Axes:
    """Plots each layer's MACs a cycle against its MACs for each word of the outermost level's traffic.

    A marker's shape says what limits its layer.

    Args:
        result: What `schedule` or `evaluate` returned, or one of its layers.
        ax: The matplotlib axes to draw on. By default, those of a new figure of a size that suits the data.

    Returns:
        The axes.
    """
    schedule = as_schedule(result)
    products = (each for each in mapped_layers(schedule) if each.result.mapping)
    layers = sorted(products, key=lambda each: -each.count * each.cost.cycles)
    if not layers:
        return canvas.empty_plot(ax, "Roofline", NO_MAPPING)
    ax = canvas.styled_axes(ax, "Roofline", 5.2)
    accelerator, outermost = schedule.accelerator, schedule.accelerator.levels[0]
    kind = max(
        outermost.bandwidths,
        key=lambda kind: sum(
            each.count * busy_cycles(outermost, each.cost.levels[0])[kind] for each in layers
        ),
        default="shared",
    )
    positions = [_position(each, outermost, kind) for each in layers]
    peak = accelerator.mac_count / accelerator.mac.cycles
    entries = [*_roofs(ax, positions, peak, outermost, kind), *_markers(ax, layers, positions)]
    number_axis(ax, "x", logarithmic=True)
    number_axis(ax, "y", logarithmic=True)
    ax.set_ylim(min(peak / 8, min(speed for _, speed in positions) / 1.6), peak * 2.4)
    ax.set_xlabel(f"Intensity (MACs for each word {_TRAFFIC[kind]} {short_name(outermost.name)})")
    ax.set_ylabel("Speed (MACs a cycle)")
    ax.grid(color=canvas.RULE, linewidth=0.6)
    canvas.legend(ax, entries)
    names = (each.name for each in layers[:_MOST_LABELS])
    label_points(ax, list(zip(positions, names, strict=False)), positions)
    return ax


def _position(layer: ShownLayer, level: Level, kind: str) -> Position:
    macs, counts = layer.result.workload.macs, layer.cost.levels[0]
    bits = (kind != "write") * counts.read_bits + (kind != "read") * counts.written_bits
    # Where every tensor has its home on chip, nothing moves here at all.
    return macs / max(1.0, bits / level.word_bits), macs / layer.cost.cycles


def _roofs(
    ax: Axes, positions: list[Position], peak: float, level: Level, kind: str
) -> list[tuple[Artist, str]]:
    bandwidth = level.bandwidths.get(kind)
    intensities = [intensity for intensity, _ in positions] + ([peak / bandwidth] if bandwidth else [])
    low, high = min(intensities) / 2.5, max(intensities) * 2.5
    ridge = peak / bandwidth if bandwidth else low
    ax.set_xlim(low, high)
    (flat,) = ax.plot([ridge, high], [peak, peak], color=canvas.GREY, linewidth=1.4)
    roofs: list[tuple[Artist, str]] = [(flat, f"Peak: {number(peak)} MACs a cycle")]
    if bandwidth:
        (slope,) = ax.plot([low, ridge], [low * bandwidth, peak], "--", color=canvas.GREY, linewidth=1.4)
        roofs.append((slope, f"{short_name(level.name, 20)} {kind}: {number(bandwidth)} words a cycle"))
    return roofs


def _markers(ax: Axes, layers: list[ShownLayer], positions: list[Position]) -> list[tuple[Artist, str]]:
    by_limit: dict[str, list[Position]] = {"compute": []}
    waits = any(each.cost.stall_cycles or each.cost.vector_cycles for each in layers)
    other = "something else" if waits else "another bandwidth"
    for layer, position in zip(layers, positions, strict=True):
        limit = layer.cost.limited_by.removesuffix(" bandwidth")
        has_style = limit in by_limit or len(by_limit) < len(canvas.MARKERS) - 1
        by_limit.setdefault(limit if has_style else other, []).append(position)
    entries: list[tuple[Artist, str]] = []
    for (limit, own), colour, marker in zip(by_limit.items(), canvas.PALETTE, canvas.MARKERS, strict=False):
        if own:
            across, up = zip(*own, strict=True)
            drawn = ax.scatter(across, up, 44, colour, marker=marker, edgecolors="white", lw=0.6, zorder=3)
            entries.append((drawn, f"Limited by {short_name(limit, 26)}"))
    return entries
