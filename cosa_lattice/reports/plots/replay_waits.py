"""The plot of a replay's waits by the size of job."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cosa_lattice.allocation.replay.results import Replay
from cosa_lattice.reports.formatting import counted, number
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.replay_style import STYLES, wait_axis
from cosa_lattice.reports.replay_words import LARGEST_SIZES, compared, job_count, shown_groups, with_jobs

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLE = "Waits by size"


def plot_waits(replay: Replay, ax: Axes | None = None) -> Axes:
    """Plots the mean and the 95th-percentile wait of each size of job, under each method and as recorded.

    Args:
        replay: What `replay` returned.
        ax: The matplotlib axes to draw on. By default, those of a new figure of a size that suits the data.

    Returns:
        The axes.
    """
    groups, sources = with_jobs(replay.backfill.by_size), compared(replay)
    sizes = shown_groups(groups, LARGEST_SIZES)
    drawn = {
        method: [
            (row, waits.mean, waits.p95)
            for row, waits in enumerate(source.by_size[size] for size in sizes)
            if waits.mean is not None and waits.p95 is not None
        ]
        for method, source in sources.items()
    }
    longest = max((max(figures) for own in drawn.values() for _, *figures in own), default=0)
    if not longest:
        return canvas.empty_plot(ax, _TITLE, "No job that was served had to wait.")
    part = f", {len(sizes)} of {len(groups):,} sizes" if len(sizes) < len(groups) else ""
    ax = canvas.styled_axes(ax, _TITLE + part, 1.4 + len(sizes) * (0.12 + 0.11 * len(sources)))
    height, entries = 0.7 / len(sources), []
    for place, (method, own) in enumerate(drawn.items()):
        style = STYLES[method]
        rows = [row - 0.35 + (place + 0.5) * height for row, _, _ in own]
        means, tails = [mean for _, mean, _ in own], [p95 for _, _, p95 in own]
        (marks,) = ax.plot(means, rows, style.marker, color=style.colour, markersize=5.5, clip_on=False)
        ax.plot(tails, rows, "|", color=style.colour, markersize=6, clip_on=False)
        ax.hlines(rows, means, tails, color=style.colour, linewidth=1)
        entries.append((marks, method))
    for row in range(1, len(sizes), 2):
        ax.axhspan(row - 0.5, row + 0.5, color=canvas.RULE, alpha=0.35, linewidth=0, zorder=0)
    canvas.name_rows(ax, [f"{number(size)} ({counted(job_count(groups[size]), 'job')})" for size in sizes])
    ax.tick_params(axis="y", pad=8)
    ax.set_ylabel("Devices")
    least = min(mean for own in drawn.values() for _, mean, _ in own if mean)
    wait_axis(ax, "x", "Wait: from the mean, marked, to the 95th percentile", least, longest)
    ax.grid(axis="x", color=canvas.RULE, linewidth=0.6)
    canvas.legend(ax, entries)
    return ax
