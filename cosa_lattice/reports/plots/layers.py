"""The layers that a plot of a schedule shows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from cosa_lattice.reports.plots.canvas import name
from cosa_lattice.scheduling.cost import Cost
from cosa_lattice.scheduling.results import LayerResult, Schedule

NO_MAPPING = "No layer has a mapping."

_MOST_ROWS = 48


@dataclass(frozen=True)
class Solved:
    result: LayerResult
    cost: Cost

    @property
    def count(self) -> int:
        return self.result.workload.count

    @property
    def label(self) -> str:
        times = f" \N{MULTIPLICATION SIGN}{self.count:,}" if self.count > 1 else ""
        return name(self.result.workload.name) + times


def as_schedule(result: Any) -> Schedule:
    """A schedule as it is, or one of its layers, which knows its accelerator, as a schedule of its own."""
    return (
        result if isinstance(result, Schedule) else Schedule(result.accelerator, result.objective, (result,))
    )


def solved(schedule: Schedule) -> list[Solved]:
    return [Solved(layer, layer.cost) for layer in schedule.layers if layer.cost]


def heaviest(layers: list[Solved], weight: Callable[[Cost], float]) -> list[Solved]:
    """As many as there is room for, in the network's order."""
    by_weight = sorted(range(len(layers)), key=lambda at: -layers[at].count * weight(layers[at].cost))
    return [layers[at] for at in sorted(by_weight[:_MOST_ROWS])]


def part_shown(shown: list[Solved], schedule: Schedule) -> str:
    """The end of a title, if some shapes are left out."""
    total = len(schedule.layers)
    if len(shown) == total:
        return ""
    which = "costliest" if len(shown) == _MOST_ROWS else "solved"
    return f", the {len(shown)} {which} of {total:,} shapes"
