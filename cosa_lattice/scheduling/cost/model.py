"""The cost of a mapping, counted as timeloop-model counts it. docs/cost-model.md states the rules."""

from __future__ import annotations

import math
from collections.abc import Mapping as Table
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from cosa_lattice.scheduling.cost.offsets import distinct_offsets, positions_served
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.member import ALONE, Member
from cosa_lattice.scheduling.data.widths import Widths, exact
from cosa_lattice.scheduling.data.workload import Tensor, Workload, axis_width


@dataclass(frozen=True)
class TensorCost:
    """What one level spends on one tensor.

    Attributes:
        tile: The words that one instance holds at a time.
        reads: The words that one instance hands to the levels beneath.
        fills: The words that one instance receives from the level above.
        updates: The words of the output that the levels beneath write to one instance.
        energy_pj: The energy of these, over all instances.
        unfinished: The updates that are not yet results, because more is to be added to them.
        delivered: The fills, and the output's first visits, which start at zero and need no fill.
    """

    tile: int
    reads: int
    fills: int
    updates: int
    energy_pj: float
    unfinished: int = 0
    delivered: int = 0


@dataclass(frozen=True)
class LevelCost:
    """What one level holds and spends under a mapping.

    Attributes:
        name: The level's name.
        instances: The copies of the level that are in use.
        tensors: The counts of each tensor that it keeps, by name.
        used_bits: What the tiles take of one instance.
        fullness: That as a fraction of the usable capacity, or `None` if there is no limit.
        cycles: The cycles that its traffic takes, for each kind of bandwidth that it has.
        read_bits: The bits that one instance reads.
        written_bits: The bits that one instance is filled and updated with.
    """

    name: str
    instances: int
    tensors: Table[str, TensorCost]
    used_bits: int
    fullness: float | None
    cycles: Table[str, int]
    read_bits: int = 0
    written_bits: int = 0

    @property
    def energy_pj(self) -> float:
        """The level's energy, over all tensors and instances."""
        return sum(tensor.energy_pj for tensor in self.tensors.values())


@dataclass(frozen=True)
class Cost:
    """The energy and cycles of a mapping, and what they are made of.

    Attributes:
        levels: Each level's counts, outermost first.
        mac_energy_pj: The energy of all the multiply-accumulates.
        compute_cycles: The cycles that the MACs would take if no bandwidth held them up.
        utilisation: The fraction of the MACs that are in use.
    """

    levels: tuple[LevelCost, ...]
    mac_energy_pj: float
    compute_cycles: int
    utilisation: float

    @property
    def energy_pj(self) -> float:
        """The energy of the levels and the MACs."""
        return self.mac_energy_pj + sum(level.energy_pj for level in self.levels)

    @property
    def cycles(self) -> int:
        """The cycles of the MACs or of the busiest bandwidth, whichever are more."""
        return max(
            [self.compute_cycles, *(count for level in self.levels for count in level.cycles.values())]
        )

    @property
    def edp(self) -> float:
        """The energy-delay product, in pJ times cycles."""
        return self.energy_pj * self.cycles

    @property
    def limited_by(self) -> str:
        """What sets the cycles: `compute`, or a bandwidth by its level and kind."""
        limits = [("compute", self.compute_cycles)]
        for level in self.levels:
            limits += [(f"{level.name} {kind} bandwidth", count) for kind, count in level.cycles.items()]
        return max(limits, key=lambda limit: limit[1])[0]


def clusters(accelerator: Accelerator, index: int) -> int:
    """The most instances of a level that are charged for an access."""
    return -(-accelerator.instances(index) // accelerator.levels[index].cluster)


def cost_of(
    accelerator: Accelerator,
    workload: Workload,
    mapping: Mapping,
    widths: Widths | None = None,
    member: Member = ALONE,
) -> Cost:
    """The cost of a mapping whose factors cover the workload. `legality` says whether it is legal.

    `widths` are those of the layer on this design, for a caller that has them already. As a `member` of a
    fused group, the workload is one step's tile and the cost is that of all the steps.
    """
    widths, extents = widths or Widths.of(accelerator, workload), _extents(workload, mapping)
    counts = {
        tensor.name: _counts(workload, mapping, extents, tensor, member, accelerator.narrow_sums)
        for tensor in workload.tensors
    }
    return Cost(
        levels=tuple(
            _level_cost(accelerator, workload, widths, index, mapping.instances(index), counts, member)
            for index in range(len(mapping.levels))
        ),
        mac_energy_pj=member.steps * workload.macs * accelerator.mac.operation_pj,
        compute_cycles=member.steps * mapping.steps * accelerator.mac.cycles,
        utilisation=mapping.instances(len(mapping.levels)) / accelerator.mac_count,
    )


class _Count(NamedTuple):
    tile: int
    reads: int
    fills: int
    delivered: int
    updates: int = 0
    unfinished: int = 0


_Counts = dict[int, _Count]
_Extents = list[dict[str, int]]


def _extents(workload: Workload, mapping: Mapping) -> _Extents:
    dimensions = tuple(workload.sizes)
    return [mapping.extents(index, dimensions) for index in range(len(mapping.levels) + 1)]


def holds_unfinished_sums(workload: Workload, mapping: Mapping, index: int, member: Member) -> bool:
    """Whether the output's tile, at a level that keeps it, ever holds sums that are still to be added to."""
    return (
        _counts(workload, mapping, _extents(workload, mapping), workload.output, member)[index].unfinished > 0
    )


def words_at_home(workload: Workload, mapping: Mapping, tensor: Tensor) -> int:
    """What one instance of a tensor's home holds of it: all that the instance ever serves."""
    home = mapping.home(tensor.name)
    runs = [_extents(workload, mapping)[home]]
    for index in reversed(range(home)):
        runs.append({name: mapping.factor(name, index, "spatial") for name in workload.sizes})
        runs.append({name: mapping.factor(name, index, "temporal") for name in workload.sizes})
    return math.prod(positions_served(axis, runs) for axis in tensor.axes)


def splits_sums(workload: Workload, mapping: Mapping, index: int) -> bool:
    """Whether different instances of a level add to the same elements of the output."""
    unrolled = (loop for level in mapping.levels[:index] for loop in level.spatial_x + level.spatial_y)
    return any(size > 1 and name in workload.summed for name, size in unrolled)


def _counts(
    workload: Workload,
    mapping: Mapping,
    extents: _Extents,
    tensor: Tensor,
    member: Member,
    narrow_sums: bool = False,
) -> _Counts:
    """The words of a tensor at each level that keeps it."""
    keepers = [index for index, level in enumerate(mapping.levels) if tensor.name in level.keeps]
    counts: _Counts = {}
    steps, delivered_here, passes_here = member.steps, 0, 1
    for parent, child in pairwise([*keepers, len(mapping.levels)]):
        delivered_below, passes_below = _delivered(mapping, extents, tensor, child)
        served = delivered_below * math.prod(
            _distinct_tiles(mapping, extents, tensor, index) for index in range(parent, child)
        )
        at_home = 0 < parent == keepers[0]
        tile = words_at_home(workload, mapping, tensor) if at_home else tensor.words(extents[parent])
        if tensor is workload.output:
            share = _own_share(mapping, extents, tensor, parent)
            # The share includes what a stride skips, but nothing after the first pass is a first visit.
            reads, fills = (
                steps * words - member.first_steps * min(share, words if narrow_sums else words // passes)
                for words, passes in ((served, passes_below), (delivered_here, passes_here))
            )
            unfinished = steps * served if splits_sums(workload, mapping, parent) else reads
            counts[parent] = _Count(tile, reads, fills, steps * delivered_here, steps * served, unfinished)
        else:
            counts[parent] = _Count(tile, steps * served, steps * delivered_here, steps * delivered_here)
        delivered_here, passes_here = delivered_below, passes_below
    return counts


def _delivered(mapping: Mapping, extents: _Extents, tensor: Tensor, index: int) -> tuple[int, int]:
    """The words that one instance of a level receives, and in how many passes over the same words."""
    above = [
        (at, loop) for at in reversed(range(index)) for loop in mapping.levels[at].temporal if loop.size > 1
    ]
    words = tile = tensor.words(extents[index])
    moves = tensor.dimensions
    first = next((place for place, (_, loop) in enumerate(above) if loop.dimension in moves), len(above))
    if index == len(mapping.levels):
        first = 0
    elif above and first == 0:
        at, (dimension, size) = above[0]
        step = extents[at + 1][dimension] * mapping.levels[at].spatial.get(dimension, 1)
        axis = next(axis for axis in tensor.axes if dimension in dict(axis))
        width = axis_width(axis, extents[index])
        words += (size - 1) * (tile // width) * min(width, dict(axis)[dimension] * step)
        first = 1
    passes = math.prod(loop.size for _, loop in above[first:] if loop.dimension not in moves)
    return words * math.prod(loop.size for _, loop in above[first:]), passes


def _distinct_tiles(mapping: Mapping, extents: _Extents, tensor: Tensor, index: int) -> int:
    """How many different tiles the fan-out beneath a level holds."""
    unrolled = mapping.levels[index].spatial
    count = 1
    for axis in tensor.axes if unrolled else ():
        loops = [
            (stride * extents[index + 1][name], unrolled[name]) for name, stride in axis if name in unrolled
        ]
        count *= distinct_offsets(tuple(loops))
    return count


def _own_share(mapping: Mapping, extents: _Extents, tensor: Tensor, index: int) -> int:
    """The part of the output that one instance of a level ever holds."""
    share = tensor.words(extents[0])
    for level, below in zip(mapping.levels[:index], extents[1:], strict=False):
        if unrolled := level.spatial:
            together = {name: extent * unrolled.get(name, 1) for name, extent in below.items()}
            share = share * tensor.words(below) // tensor.words(together)
    return share


def _level_cost(
    accelerator: Accelerator,
    workload: Workload,
    widths: Widths,
    index: int,
    instances: int,
    counts: dict[str, _Counts],
    member: Member,
) -> LevelCost:
    level = accelerator.levels[index]
    charged = min(instances, clusters(accelerator, index))
    access_bits, (read_pj, fill_pj, update_pj) = level.block * level.word_bits, level.access_pj
    tensors = {}
    used_bits: int | Fraction = 0
    read_bits: int | Fraction
    written_bits: int | Fraction
    read_bits, written_bits = member.transfers[index] if index < len(member.transfers) else (0, 0)
    for tensor in workload.tensors:
        if index not in counts[tensor.name]:
            continue
        tile, reads, fills, delivered, updates, unfinished = counts[tensor.name][index]
        bits = exact(widths.element[tensor.name][index])
        # The output is read and filled only to be added to.
        wide = exact(widths.unfinished[index]) if tensor is workload.output else bits
        moves = reads * wide, fills * wide, updates * bits, unfinished * (wide - bits)
        prices = zip(moves, (read_pj, fill_pj, update_pj, update_pj), strict=True)
        energy = charged * sum(-(-moved // access_bits) * pj for moved, pj in prices)
        tensors[tensor.name] = TensorCost(tile, reads, fills, updates, energy, unfinished, delivered)
        used_bits += tile * (wide if unfinished else bits)
        read_bits += moves[0]
        written_bits += sum(moves[1:])
    cycles = bandwidth_cycles(level, read_bits, written_bits)
    used, read, written = math.ceil(used_bits), math.ceil(read_bits), math.ceil(written_bits)
    fullness = used / level.usable_bits if level.usable_bits else None
    return LevelCost(level.name, instances, tensors, used, fullness, cycles, read, written)


def bandwidth_cycles(level: Level, read_bits: int | Fraction, written_bits: int | Fraction) -> dict[str, int]:
    """The cycles that one instance's traffic takes, for each kind of bandwidth that a level has."""
    moved = {"read": read_bits, "write": written_bits, "shared": read_bits + written_bits}
    return {kind: _cycles(moved[kind], level.word_bits, limit) for kind, limit in level.bandwidths.items()}


def _cycles(bits: int | Fraction, word_bits: int, bandwidth: float) -> int:
    numerator, denominator = _as_written(bandwidth)
    return -(-bits * denominator // (word_bits * numerator))


@lru_cache(maxsize=256)
def _as_written(bandwidth: float) -> tuple[int, int]:
    # 179 words at 17.9 a cycle take 10 cycles, which the nearest float would round up to 11.
    return Fraction(str(bandwidth)).as_integer_ratio()
