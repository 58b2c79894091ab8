"""The plot of a replay's wait against the nodes that were added."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cosa_lattice.allocation.replay.results import Replay
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.plots.common.names import short_name
from cosa_lattice.reports.plots.common.replay_style import STYLES, wait_axis
from cosa_lattice.reports.replay_words import duration, statistic_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_TITLE = "Wait against nodes added"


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
    longest = max(search.target, *(value for own in drawn.values() for _, value, _ in own))
    wait_axis(ax, "y", f"{statistic_words(search.statistic).capitalize()} wait", search.target, longest)
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_xlabel(f"Nodes like {short_name(search.node.name)} added")
    ax.grid(color=canvas.RULE, linewidth=0.6)
    canvas.legend(ax, entries)
    return ax
