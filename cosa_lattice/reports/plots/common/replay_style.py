"""What the plots of a replay share: a style for each method, and an axis of waits."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple

from cosa_lattice.reports.formatting import number
from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.replay_words import RECORDED, duration, time_unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

WIDE_RANGE = 50
"""The ratio of two figures past which a linear axis would hide the smaller."""

# Seconds that read well on a logarithmic axis: from 1 s to 1,000 days.
_TICKS = (1, 10, 60, 600, 3600, 21_600, 86_400, 864_000, 8_640_000, 86_400_000)


class Style(NamedTuple):
    """The colour, the line and the marker of one method."""

    colour: str
    line: str
    marker: str


STYLES = {
    "milp": Style(canvas.BLUE, "-", "o"),
    "ranked": Style(canvas.GREEN, "-.", "^"),
    "fifo": Style(canvas.ORANGE, ":", "s"),
    "backfill": Style(canvas.INK, "--", "D"),
    RECORDED: Style(canvas.PINK, "-", "v"),
}


def wait_axis(ax: Axes, which: Literal["x", "y"], label: str, least: float, longest: float) -> None:
    """Sets up an axis of seconds from 0. It is logarithmic if it would otherwise hide a wait of `least`."""
    from matplotlib import ticker

    axis, least = ax.xaxis if which == "x" else ax.yaxis, max(least, 1)
    if longest > WIDE_RANGE * least:
        linear = max(tick for tick in _TICKS if tick <= least)
        (ax.set_xscale if which == "x" else ax.set_yscale)("symlog", linthresh=linear, linscale=0.6)
        ax.minorticks_off()
        ticks: list[float] = [0, *(tick for tick in _TICKS if tick >= linear)]
        axis.set_ticks(ticks, [duration(tick) for tick in ticks])
        label, top = f"{label} (logarithmic)", 1.4 * longest
    else:
        (unit, seconds), top = time_unit(longest / 2), 1.06 * longest or 1
        steps = ticker.MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(0, top / seconds)
        axis.set_ticks([step * seconds for step in steps], [f"{number(step)} {unit}" for step in steps])
    ax.set(**{f"{which}label": label, f"{which}lim": (0, top)})
