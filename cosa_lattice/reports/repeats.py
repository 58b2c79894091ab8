"""The groups of a fused plan as reports show them: each run of repeated blocks is folded into its first."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from collections.abc import Mapping as Table
from dataclasses import dataclass

from cosa_lattice.formats.results.groups import CostedNode, on_chip
from cosa_lattice.scheduling.fusion.plan import FusedGroup, SharedLoop
from cosa_lattice.scheduling.fusion.results import FusedSchedule

_LONGEST_BLOCK = 128
# Folding away fewer layers than this would hide names and save no room.
_FEWEST_HIDDEN = 3


@dataclass(frozen=True)
class Repeat:
    """A block of groups that runs some `times` in a row, each time with the same loops, holds and costs.

    Attributes:
        parts: The first block, itself folded.
        times: The number of blocks.
        layers: The names of the nodes of all of them.
    """

    parts: tuple[FusedGroup | Repeat, ...]
    times: int
    layers: tuple[str, ...]


def folded(schedule: FusedSchedule, nodes: Table[str, CostedNode]) -> tuple[FusedGroup | Repeat, ...]:
    """The outermost groups of a plan, folded."""
    kinds: dict[Hashable, int] = {}
    numbers = [kinds.setdefault(_kind(schedule, group, nodes), len(kinds)) for group in schedule.groups]
    return tuple(_folded(schedule.groups, numbers))


def shown_groups(parts: Sequence[FusedGroup | Repeat]) -> Iterator[FusedGroup]:
    """The outermost groups that folding leaves."""
    for part in parts:
        yield from shown_groups(part.parts) if isinstance(part, Repeat) else (part,)


def loop_text(loop: SharedLoop) -> str:
    """A shared loop as a line of code, with its dimension in each layer unless all call it the same."""
    dimensions = loop.dimensions if len(set(loop.dimensions)) > 1 else loop.dimensions[:1]
    return f"for {','.join(dimensions)} in [0:{loop.trips})"


def _kind(schedule: FusedSchedule, group: FusedGroup, nodes: Table[str, CostedNode]) -> Hashable:
    """A key that is equal for groups that differ only in names."""
    bits = on_chip(schedule, group)
    holds = sorted((hold.depth, hold.loaded, hold.sliding, bits[hold.tensor]) for hold in group.holds)
    costs = (
        (each.node.layer.shape, each.count, each.cost.cycles, each.cost.energy_pj, each.dram_words)
        for each in map(nodes.__getitem__, group.layers)
    )
    inner = (_kind(schedule, each, nodes) for each in group.groups)
    return group.loops, group.mapping, tuple(holds), tuple(inner if group.groups else costs)


def _folded(groups: Sequence[FusedGroup], kinds: Sequence[int]) -> Iterator[FusedGroup | Repeat]:
    start = 0
    while start < len(groups):
        length, times = _longest_run(kinds, start)
        first, end = slice(start, start + length), start + length * times
        layers = tuple(name for group in groups[start:end] for name in group.layers)
        if len(layers) - len(layers) // times < _FEWEST_HIDDEN:
            yield groups[start]
            start += 1
        else:
            yield Repeat(tuple(_folded(groups[first], kinds[first])), times, layers)
            start = end


def _longest_run(kinds: Sequence[int], start: int) -> tuple[int, int]:
    """The length of the block at `start` whose repeats hide the most, and how many times it runs."""
    best = 1, 1
    for length in range(1, min(_LONGEST_BLOCK, (len(kinds) - start) // 2) + 1):
        end = start + length
        while end < len(kinds) and kinds[end] == kinds[end - length]:
            end += 1
        times = (end - start) // length
        if length * (times - 1) > best[0] * (best[1] - 1):
            best = length, times
    return best
