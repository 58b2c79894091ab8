"""What the plots of a fused plan show: its groups with repeats folded, and where each held tensor is from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from collections.abc import Mapping as Table

from cosa_lattice.formats.results.groups import costed_nodes
from cosa_lattice.reports.plots.common.names import short_name, short_names
from cosa_lattice.reports.repeats import Repeat, folded, shown_groups
from cosa_lattice.scheduling.fusion.plan import FusedGroup
from cosa_lattice.scheduling.fusion.results import FusedSchedule

NO_PLAN = "There is no fused plan."
TIMES = "\N{MULTIPLICATION SIGN}"


class ShownPlan:
    """A plan with its repeats folded, cut after the group in which it reaches `most` layers.

    Attributes:
        nodes: Every node, by name.
        groups: The outermost groups that are shown.
        layers: Their layers, in order.
        names: The shortened name of every node.
        repeats: The first and last shown layer of each repeated block, and its times; outer ones first.
        stand_ins: For every node, the one of its block's first round that stands for it.
        written: For every node, each tensor that is held while it runs, and whether it has been on chip
            ever since it was written.
        part_shown: The end of a title, if some layers are left out.
    """

    def __init__(self, schedule: FusedSchedule, most: int | None = None) -> None:
        self.nodes = costed_nodes(schedule)
        parts = folded(schedule, self.nodes)
        self.groups: list[FusedGroup] = []
        self.layers: list[str] = []
        self.part_shown = ""
        for group in shown_groups(parts):
            if most is not None and len(self.layers) >= most:
                self.part_shown = f", up to {short_name(self.layers[-1])}"
                break
            self.groups.append(group)
            self.layers += group.layers
        self.names = dict(zip(self.nodes, short_names(list(self.nodes)), strict=True))
        self.stand_ins = dict(_stand_ins(parts))
        self.repeats = list(self._repeats(parts))
        self.written = dict(_written(schedule.groups, {}))

    def _repeats(self, parts: Sequence[FusedGroup | Repeat]) -> Iterator[tuple[str, str, int]]:
        for part in parts:
            if isinstance(part, Repeat) and part.layers[0] in self.layers:
                last = self.stand_ins[part.layers[-1]]
                yield part.layers[0], last if last in self.layers else self.layers[-1], part.times
                yield from self._repeats(part.parts)


def _stand_ins(parts: Sequence[FusedGroup | Repeat]) -> Iterator[tuple[str, str]]:
    for part in parts:
        first = (
            [name for _, name in _stand_ins(part.parts)] * part.times if isinstance(part, Repeat) else None
        )
        yield from zip(part.layers, first or part.layers, strict=True)


def _written(groups: Sequence[FusedGroup], outer: Table[str, bool]) -> Iterator[tuple[str, Table[str, bool]]]:
    before: Table[str, bool] = {}
    for group in groups:
        own = {
            hold.tensor: not (hold.loaded or hold.sliding) and before.get(hold.tensor, True)
            for hold in group.holds
        }
        if group.groups:
            yield from _written(group.groups, {**outer, **own})
        else:
            yield group.layers[0], {**outer, **own}
        before = own
