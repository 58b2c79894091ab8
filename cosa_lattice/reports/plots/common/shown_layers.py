"""The layers that a plot of a schedule shows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

from cosa_lattice.reports.plots.common.names import LONGEST_NAME, literal, shortened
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
    names = _short_names([layer.workload.name for layer in schedule.layers])
    named = zip(schedule.layers, names, strict=True)
    return [ShownLayer(layer, layer.cost, name) for layer, name in named if layer.cost]


def _short_names(names: list[str]) -> list[str]:
    """Long names first lose the ends that they all share, up to a slash, so that what differs stays."""
    if len(set(names)) > 1 and max(map(len, names)) > LONGEST_NAME:
        paths = [name.split("/") for name in names]
        head = _shared_parts([path[:-1] for path in paths])
        tail = _shared_parts([path[:head:-1] for path in paths])
        names = [
            "/".join(["…"] * bool(head) + path[head : -tail or None] + ["…"] * bool(tail)) for path in paths
        ]
    return [shortened(name) for name in names]


def _shared_parts(paths: list[list[str]]) -> int:
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))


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
