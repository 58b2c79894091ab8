"""The cost of a mapping, counted as timeloop-model counts it. docs/cost-model.md states the rules."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from collections.abc import Mapping as Table
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from cosa_lattice.scheduling.cost.cycles import (
    Bits,
    Flow,
    LevelCycles,
    bandwidth_cycles,
    level_cycles,
    total_cycles,
    transfer_flows,
)
from cosa_lattice.scheduling.cost.leakage import leaks
from cosa_lattice.scheduling.cost.offsets import distinct_offsets, positions_served
from cosa_lattice.scheduling.data.accelerator import Accelerator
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
        cycles: The cycles that its traffic takes, for each kind of bandwidth that it has. Its own part
            of `stall_cycles` is left out.
        read_bits: The bits that one instance reads.
        written_bits: The bits that one instance is filled and updated with.
        stall_cycles: If it does not overlap, the cycles for which the levels beneath wait for its transfers.
    """

    name: str
    instances: int
    tensors: Table[str, TensorCost]
    used_bits: int
    fullness: float | None
    cycles: Table[str, int]
    read_bits: int = 0
    written_bits: int = 0
    stall_cycles: int = 0

    @property
    def energy_pj(self) -> float:
        """The energy of its accesses, over all tensors and instances."""
        return sum(tensor.energy_pj for tensor in self.tensors.values())


@dataclass(frozen=True)
class Cost:
    """The energy and cycles of a mapping, and what they are made of.

    Attributes:
        levels: Each level's counts, outermost first.
        mac_energy_pj: The energy of all the multiply-accumulates.
        compute_cycles: The cycles that the MACs would take if no bandwidth held them up.
        utilisation: The fraction of the MACs that are in use.
        leak_pj: The energy that each part leaks in a cycle, over its instances, by its name.
        vector_energy_pj: The energy of the vector unit's operations.
        vector_cycles: The cycles that the vector unit would take if nothing held it up.
    """

    levels: tuple[LevelCost, ...]
    mac_energy_pj: float
    compute_cycles: int
    utilisation: float
    leak_pj: Table[str, float] = field(default_factory=dict, kw_only=True)
    vector_energy_pj: float = field(default=0.0, kw_only=True)
    vector_cycles: int = field(default=0, kw_only=True)

    @cached_property
    def energy_pj(self) -> float:
        """The energy of the levels, the MACs and the vector unit, and the leakage."""
        arithmetic = self.mac_energy_pj + self.vector_energy_pj
        return arithmetic + sum(level.energy_pj for level in self.levels) + self.leakage_pj

    @property
    def leakage_pj(self) -> float:
        """The energy that leaks in all its cycles."""
        return sum(self.leak_pj.values()) * self.cycles if self.leak_pj else 0.0

    @cached_property
    def cycles(self) -> int:
        """The cycles of the slowest of the MACs, the vector unit and the bandwidths, with their stalls."""
        levels = (LevelCycles(level.cycles, level.stall_cycles) for level in self.levels)
        return total_cycles(max(self.compute_cycles, self.vector_cycles), levels)

    @property
    def stall_cycles(self) -> int:
        """The cycles for which the MACs wait for the levels that do not overlap."""
        return sum(level.stall_cycles for level in self.levels)

    @property
    def edp(self) -> float:
        """The energy-delay product, in pJ times cycles."""
        return self.energy_pj * self.cycles

    @property
    def limited_by(self) -> str:
        """What sets the cycles: `compute`, `vector`, a bandwidth by its level and kind, or a level's `stall`.

        Of a resource and the stalls that hold it up, it is the one that takes the longest.
        """
        stalls: list[tuple[str, int]] = []
        chains = []
        for level in self.levels:
            stalls += [(f"{level.name} stall", level.stall_cycles)]
            chains += [[(f"{level.name} {kind} bandwidth", n), *stalls] for kind, n in level.cycles.items()]
        units = ("compute", self.compute_cycles), ("vector", self.vector_cycles)
        chains[:0] = [[unit, *stalls] for unit in units]
        longest = max(chains, key=lambda chain: sum(count for _, count in chain))
        return max(longest, key=lambda limit: limit[1])[0]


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
    design, in_use = accelerator.priced, [mapping.instances(i) for i in range(len(mapping.levels) + 1)]
    levels = [
        _level_cost(design, workload, widths, index, instances, counts, member)
        for index, instances in enumerate(in_use[:-1])
    ]
    if not all(level.overlap for level in design.levels):
        flows = [*_flows(workload, widths, counts, len(levels)), *transfer_flows(design, member)]
        levels = with_stalls(levels, level_cycles(design, flows))
    return Cost(
        levels=tuple(levels),
        mac_energy_pj=member.steps * workload.macs * design.mac.operation_pj,
        compute_cycles=member.steps * mapping.steps * design.mac.cycles,
        utilisation=in_use[-1] / design.mac_count,
        leak_pj=leaks(design, in_use),
        vector_cycles=member.vector_cycles,
    )


def with_stalls(levels: Sequence[LevelCost], cycles: Sequence[LevelCycles]) -> list[LevelCost]:
    """The levels' costs with these cycles."""
    return [
        replace(level, cycles=bandwidths, stall_cycles=stall)
        for level, (bandwidths, stall) in zip(levels, cycles, strict=True)
    ]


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


def _bits_moved(count: _Count, bits: Bits, wide: Bits) -> tuple[Bits, Bits, Bits, Bits]:
    """The bits of the reads, the fills and the updates, and what the unfinished updates add."""
    # The output is read and filled only to be added to.
    return count.reads * wide, count.fills * wide, count.updates * bits, count.unfinished * (wide - bits)


def _widths_at(workload: Workload, widths: Widths, tensor: Tensor, index: int) -> tuple[Bits, Bits]:
    """The bits of an element, and of one that is an unfinished sum."""
    bits = exact(widths.element[tensor.name][index])
    return bits, exact(widths.unfinished[index]) if tensor is workload.output else bits


def flows_of(workload: Workload, widths: Widths, cost: Cost) -> Iterator[Flow]:
    """The traffic of a mapping that has this cost."""
    counts: dict[str, _Counts] = {tensor.name: {} for tensor in workload.tensors}
    for index, level in enumerate(cost.levels):
        for name, own in level.tensors.items():
            counts[name][index] = _Count(*(getattr(own, key) for key in _Count._fields))
    return _flows(workload, widths, counts, len(cost.levels))


def _flows(workload: Workload, widths: Widths, counts: dict[str, _Counts], macs: int) -> Iterator[Flow]:
    for tensor in workload.tensors:
        own = counts[tensor.name]
        for index, child in pairwise([*own, macs]):
            read, filled, *updated = _bits_moved(own[index], *_widths_at(workload, widths, tensor, index))
            yield from (Flow(index, child, read, sum(updated)), Flow(index, index, 0, filled))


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
    used_bits: Bits = 0
    read_bits: Bits
    written_bits: Bits
    read_bits, written_bits = member.transfers[index] if index < len(member.transfers) else (0, 0)
    for tensor in workload.tensors:
        if index not in counts[tensor.name]:
            continue
        tile, reads, fills, delivered, updates, unfinished = count = counts[tensor.name][index]
        bits, wide = _widths_at(workload, widths, tensor, index)
        moves = _bits_moved(count, bits, wide)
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
