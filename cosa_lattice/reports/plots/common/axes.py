"""Axes for plots of points."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from cosa_lattice.reports.formatting import EnergyUnit
from cosa_lattice.reports.plots.common.canvas import RULE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Spot = tuple[float, float]

_CYCLE_UNITS = (("billions", 1e9), ("millions", 1e6), ("thousands", 1e3))


def unit_name(unit: EnergyUnit) -> str:
    return unit.name.replace("u", "\N{MICRO SIGN}")


def cost_axes(ax: Axes, costs: Sequence[Spot]) -> None:
    """Cycles across and pJ up, each read in a unit that suits it, and logarithmic where its range is wide."""
    cycles, energies = zip(*costs, strict=True)
    word, size = next((unit for unit in _CYCLE_UNITS if min(cycles) >= unit[1]), ("", 1))
    unit = EnergyUnit.suiting(min(energies))
    numbered(ax, "x", logarithmic=0 < 20 * min(cycles) < max(cycles), scale=size)
    numbered(ax, "y", logarithmic=0 < 20 * min(energies) < max(energies), scale=unit.pj)
    ax.set_xlabel(f"Latency ({word} of cycles)" if word else "Latency (cycles)")
    ax.set_ylabel(f"Energy ({unit_name(unit)})")
    ax.margins(0.12)
    ax.grid(color=RULE, linewidth=0.6)


def numbered(ax: Axes, which: Literal["x", "y"], logarithmic: bool, scale: float = 1) -> None:
    """Ticks as plain numbers, in multiples of `scale`."""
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
