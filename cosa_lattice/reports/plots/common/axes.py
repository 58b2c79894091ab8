"""The scales, ticks and units of a plot's axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from cosa_lattice.reports.formatting import EnergyUnit
from cosa_lattice.reports.plots.common.canvas import RULE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Position = tuple[float, float]
"""A position on a plot."""

_COUNT_UNITS = (("billions", 1e9), ("millions", 1e6), ("thousands", 1e3))


def unit_name(unit: EnergyUnit) -> str:
    """An energy unit's name, with a true micro sign."""
    return unit.name.replace("u", "\N{MICRO SIGN}")


def count_unit(count: float) -> tuple[str, float]:
    """The word and the size of the largest unit, such as millions, of which `count` is at least one."""
    return next((unit for unit in _COUNT_UNITS if count >= unit[1]), ("", 1))


def cost_axes(ax: Axes, costs: Sequence[Position]) -> None:
    """Sets up cycles across and energy up, each in a unit that suits it, and logarithmic if it is wide."""
    cycles, energies = zip(*costs, strict=True)
    word, size = count_unit(min(cycles))
    unit = EnergyUnit.suiting(min(energies))
    number_axis(ax, "x", logarithmic=0 < 20 * min(cycles) < max(cycles), scale=size)
    number_axis(ax, "y", logarithmic=0 < 20 * min(energies) < max(energies), scale=unit.pj)
    ax.set_xlabel(f"Latency ({word} of cycles)" if word else "Latency (cycles)")
    ax.set_ylabel(f"Energy ({unit_name(unit)})")
    ax.margins(0.12)
    ax.grid(color=RULE, linewidth=0.6)


def number_axis(ax: Axes, which: Literal["x", "y"], logarithmic: bool, scale: float = 1) -> None:
    """Gives one axis ticks that are plain numbers, in multiples of `scale`."""
    from matplotlib import ticker

    axis = ax.xaxis if which == "x" else ax.yaxis
    if logarithmic:
        ax.set(**{f"{which}scale": "log"})
        low, high = ax.dataLim.intervalx if which == "x" else ax.dataLim.intervaly
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,)))
        axis.set_minor_locator(ticker.NullLocator())
    else:
        axis.set_major_locator(ticker.MaxNLocator(7, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(lambda value, _: f"{value / scale:,.9g}")
