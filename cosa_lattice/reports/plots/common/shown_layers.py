"""The layers that a plot of a schedule shows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from cosa_lattice.reports.plots.common.names import literal, short_names
from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.results import LayerSchedule, Schedule

NO_MAPPING = "No layer has a mapping."

_MOST_ROWS = 48


@dataclass(frozen=True)
class ShownLayer:
    """A layer that has a mapping, with its cost and its shortened name."""

    result: LayerSchedule
    cost: Cost
    name: str

    @property
    def count(self) -> int:
        """How often the layer's shape occurs in the network."""
        return self.result.workload.count

    @property
    def label(self) -> str:
        """The name and the count, as a plot writes them."""
        times = f" \N{MULTIPLICATION SIGN}{self.count:,}" if self.count > 1 else ""
        return literal(self.name) + times


def as_schedule(result: Schedule | LayerSchedule) -> Schedule:
    """A schedule as it is, or one of its layers as a schedule of its own."""
    return (
        result if isinstance(result, Schedule) else Schedule(result.accelerator, result.objective, (result,))
    )


def mapped_layers(schedule: Schedule) -> list[ShownLayer]:
    """The layers of a schedule that have a mapping."""
    names = short_names([layer.workload.name for layer in schedule.layers])
    named = zip(schedule.layers, names, strict=True)
    return [ShownLayer(layer, layer.cost, name) for layer, name in named if layer.cost]


def costliest(layers: list[ShownLayer], weight: Callable[[Cost], float]) -> list[ShownLayer]:
    """The layers of most `weight`, as many as a plot has rows for, in the network's order."""
    by_weight = sorted(range(len(layers)), key=lambda at: -layers[at].count * weight(layers[at].cost))
    return [layers[at] for at in sorted(by_weight[:_MOST_ROWS])]


def part_shown(shown: list[ShownLayer], schedule: Schedule) -> str:
    """The end of a title, if some shapes are left out."""
    total = len(schedule.layers)
    if len(shown) == total:
        return ""
    which = "costliest" if len(shown) == _MOST_ROWS else "solved"
    return f", the {len(shown)} {which} of {total:,} shapes"
