"""The plot of a replay's wait against the nodes that were added."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cosa_lattice.allocation.replay.results import Replay
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.axes import number_axis
from cosa_lattice.reports.plots.common.names import short_name
from cosa_lattice.reports.plots.common.replay_style import STYLES
from cosa_lattice.reports.replay_words import STATISTICS, duration, time_unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLE = "Wait against nodes added"
# Seconds that read well on a logarithmic axis: from 1 s to 1,000 days.
_TICKS = (1, 10, 60, 600, 3600, 21_600, 86_400, 864_000, 8_640_000, 86_400_000)


def plot_capacity(replay: Replay, ax: Axes | None = None) -> Axes:
    """Plots the wait that a target is about against each count of added nodes that was tried.

    Args:
        replay: What `replay` returned, given `add_node` and `target`.
        ax: The matplotlib axes to draw on. By default, those of a new figure of a size that suits the data.

    Returns:
        The axes.
    """
    search = replay.capacity
    if search is None:
        return canvas.empty_plot(ax, _TITLE, "The replay had no node to add.")
    drawn = {
        method: [(trial.added, trial.value, trial.met) for trial in needed.trials if trial.value is not None]
        for method, needed in search.methods.items()
    }
    if not any(drawn.values()):
        return canvas.empty_plot(ax, _TITLE, "No trial has a wait.")
    from matplotlib import ticker

    ax = canvas.styled_axes(ax, _TITLE, 3.6)
    entries = []
    for method, own in drawn.items():
        style, nodes = STYLES[method], search.methods[method].nodes
        counts, values = [added for added, _, _ in own], [value for _, value, _ in own]
        (line,) = ax.plot(counts, values, style.line + style.marker, color=style.colour, clip_on=False)
        line.set(markersize=6, markerfacecolor="white", linewidth=1.2, zorder=3)
        met = [at for at, (_, _, is_met) in enumerate(own) if is_met]
        ax.plot(counts, values, style.marker, color=style.colour, markevery=met, clip_on=False, zorder=4)
        entries.append((line, f"{method}: {'not met' if nodes is None else f'add {nodes:,}'}"))
    target = ax.axhline(search.target, color=canvas.GREY, linewidth=0.9)
    entries.append((target, f"target: {duration(search.target)}"))
    _wait_axis(ax, search.target, STATISTICS[search.statistic].capitalize())
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_xlabel(f"Nodes like {short_name(search.node.name)} added")
    ax.grid(color=canvas.RULE, linewidth=0.6)
    canvas.legend(ax, entries)
    return ax


def _wait_axis(ax: Axes, target: float, statistic: str) -> None:
    """Waits far above the target would hide those near it, so the axis is then logarithmic above it."""
    longest, least = max(ax.dataLim.ymax, target), max(target, 1)
    if longest > 20 * least:
        ax.set_yscale("symlog", linthresh=least)
        ticks = [0, *(tick for tick in _TICKS if least / 2 <= tick <= 1.2 * longest)]
        ax.set_yticks(ticks, [duration(tick) for tick in ticks])
        ax.set(ylabel=f"{statistic} wait (logarithmic)", ylim=(0, 1.3 * longest))
    else:
        from matplotlib import ticker

        unit, seconds = time_unit(longest / 2)
        top = 1.08 * longest or 1
        number_axis(ax, "y", logarithmic=False, scale=seconds)
        steps = ticker.MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(0, top / seconds)
        ax.set_yticks([step * seconds for step in steps])
        ax.set(ylabel=f"{statistic} wait ({unit})", ylim=(0, top))
