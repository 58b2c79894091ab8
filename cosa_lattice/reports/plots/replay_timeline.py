"""The plots of a replay's queue, and of its devices in use, over time."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cosa_lattice.allocation.replay.results import Replay
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.axes import number_axis
from cosa_lattice.reports.plots.common.replay_style import STYLES, WIDE_RANGE
from cosa_lattice.reports.replay_words import time_unit

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes


def plot_queue(replay: Replay, ax: Axes | None = None) -> Axes:
    """Plots the number of jobs that wait over time, under each method.

    Args:
        replay: What `replay` returned.
        ax: The matplotlib axes to draw on. By default, those of a new figure of a size that suits the data.

    Returns:
        The axes.
    """
    return _over_time(replay, ax, "The queue over time", "waiting", "Jobs waiting")


def plot_utilisation(replay: Replay, ax: Axes | None = None) -> Axes:
    """Plots the devices in use over time, under each method, beneath the cluster's capacity.

    Args:
        replay: What `replay` returned.
        ax: The matplotlib axes to draw on. By default, those of a new figure of a size that suits the data.

    Returns:
        The axes.
    """
    return _over_time(replay, ax, "Devices in use over time", "in_use", "Devices", replay.summary.capacity)


def _over_time(
    replay: Replay, ax: Axes | None, title: str, series: str, label: str, capacity: int | None = None
) -> Axes:
    timelines = {method: each.timeline for method, each in replay.summaries.items() if each.timeline.times}
    if not timelines:
        return canvas.empty_plot(ax, title, "No time passed.")
    ax = canvas.styled_axes(ax, title, 3.0)
    first = min(each.times[0] for each in timelines.values())
    last = max(each.times[-1] for each in timelines.values())
    unit, seconds = time_unit((last - first) / 2)
    entries: list[tuple[Artist, str]] = []
    for place, (method, timeline) in enumerate(timelines.items()):
        style, values = STYLES[method], getattr(timeline, series)
        times = [(time - first) / seconds for time in timeline.times]
        (line,) = ax.step(times, [*values, values[-1]], where="post", color=style.colour, clip_on=False)
        # The first method is drawn over the others.
        line.set(linestyle=style.line, linewidth=1.2 if place else 1.5, zorder=3 + 1 / (1 + place))
        entries.append((line, method))
    if capacity is not None:
        entries.append((ax.axhline(capacity, color=canvas.GREY, linewidth=0.8), "capacity"))
    number_axis(ax, "x", logarithmic=False)
    peaks = [max(*getattr(each, series), 1) for each in timelines.values()]
    if max(peaks) > WIDE_RANGE * min(peaks):
        ax.set_yscale("symlog", linthresh=1, linscale=0.6)
        ax.minorticks_off()
        ax.yaxis.set_major_formatter("{x:,.0f}")
        label += " (logarithmic)"
    else:
        number_axis(ax, "y", logarithmic=False)
    ax.set(xlabel=f"Time since the first arrival ({unit})", ylabel=label, xlim=(0, (last - first) / seconds))
    ax.set_ylim(0, 1.06 * max(*peaks, capacity or 0))
    ax.grid(color=canvas.RULE, linewidth=0.6)
    canvas.legend(ax, entries)
    return ax
