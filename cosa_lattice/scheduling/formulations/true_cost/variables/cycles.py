"""Cycles: what the counts take of each bandwidth, and the stalls of the levels that do not overlap."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log

import pulp

from cosa_lattice.milp.formulation import Binary, Index, Linear, is_one
from cosa_lattice.scheduling.cost.cycles import Flow, stalling_level, transfer_flows
from cosa_lattice.scheduling.formulations.common.hardware import NEGLIGIBLE_SHARE
from cosa_lattice.scheduling.formulations.common.tiling import Tiling
from cosa_lattice.scheduling.formulations.true_cost.variables.sums import PERCENT, Sum, Summand, WholeNumber
from cosa_lattice.scheduling.formulations.true_cost.variables.traffic import ACCESSES, Traffic, WordCount

_CARRIES = {"read": ("reads",), "write": ("fills", "updates", "unfinished"), "shared": ACCESSES}


@dataclass(frozen=True, eq=False)
class Awaited:
    """A count that is part of a level's transfers while `on` is 1.

    That is so if the count is not 0, the level keeps the tensor, and no level `between` the two does.
    """

    index: Index
    on: pulp.LpVariable
    counted: Binary
    kept: Binary
    between: list[Binary]


class Cycles:
    """The logarithm of a mapping's cycles, and the sums that they cover.

    Attributes:
        number: The cycles.
        stall_percent: For each level that does not overlap, its stall as a share of the cycles.
        bandwidths: What the counts take of each bandwidth, in the room that the stalls above it leave.
        stalls: What a level's transfers take of each bandwidth on their way, in the room of its stall.
        compute: Where there are stalls, the MACs' cycles, and any vector unit's, in the room they leave.
        awaited: The counts that are part of a level's transfers in some mappings, and not in others.
    """

    def __init__(self, tiling: Tiling, traffic: list[Traffic], least: float) -> None:
        self._tiling, self._named, self._space = tiling, tiling.named, tiling.space
        self._design = design = self._space.accelerator
        self._slowest = [tiling.hardware.slowest_bandwidths(index) for index in range(self._space.depth)]
        self._counts = [count for each in traffic for count in each.counts]
        self._transfers = list(transfer_flows(design, self._space.member))
        self.number = WholeNumber.new(self._named, "cycles", (), least, self._most())
        self.stall_percent = {
            index: self._named.continuous("stall_percent", level.name, high=PERCENT)
            for index, level in enumerate(design.levels)
            if not level.overlap
        }
        self.awaited: list[Awaited] = []
        self.bandwidths = list(self._bandwidths())
        self.stalls = [total for index in self.stall_percent for total in self._stalls(index)]
        self.compute = [self._compute(), *self._vector()] if self.stall_percent else []

    @property
    def sums(self) -> list[Sum]:
        """All the sums whose total is the cycles."""
        return [*self.bandwidths, *self.stalls, *self.compute]

    def _sum(self, family: str, index: Index, summands: list[Summand], room: Linear | None) -> Sum:
        return Sum(self._named, family, index, summands, self.number.log_value, self.number.low, room)

    def _left_by_stalls(self, level: int) -> Linear | None:
        above = [percent for index, percent in self.stall_percent.items() if index <= level]
        return PERCENT - pulp.lpSum(above) if above else None

    def _words_per_cycle(self, count: WordCount, bandwidth: float) -> float:
        return bandwidth * self._design.levels[count.level].word_bits / count.bits

    def _most(self) -> float:
        space, levels = self._space, self._design.levels
        traffic = sum(
            self._flow_cycles(flow, kind) for flow in self._transfers for kind in self._slowest[flow.level]
        ) + sum(
            count.high / self._words_per_cycle(count, bandwidth)
            for count in self._counts
            for bandwidth in self._slowest[count.level].values()
        )
        # Each stall is rounded up by itself.
        stalls = sum(not level.overlap for level in levels)
        compute = space.member.steps * space.most_macs * self._design.mac.cycles
        return float(max(compute, space.member.vector_cycles) + traffic + stalls + 1)

    def _flow_cycles(self, flow: Flow, kind: str) -> float:
        level = self._design.levels[flow.level]
        bits = {"read": flow.read, "write": flow.written, "shared": flow.read + flow.written}[kind]
        return float(bits / level.word_bits / self._slowest[flow.level][kind])

    def _summands(self, index: Index, kind: str, counts: list[WordCount], flows: list[Flow]) -> list[Summand]:
        """The cycles that some counts, and some transfers of a fused group, take of one bandwidth."""
        summands = [self._count_cycles(index, kind, each) for each in counts if each.access in _CARRIES[kind]]
        if cycles := sum(self._flow_cycles(flow, kind) for flow in flows):
            summands.append(Summand.constant((*index, "transfers"), cycles))
        return summands

    def _count_cycles(self, index: Index, kind: str, count: WordCount) -> Summand:
        rate = self._tiling.hardware.rate(count.level, kind, count.bits)
        own = self._tiling.levels[count.level], kind, count.tensor.name, count.access
        return Summand(
            (*index, count.tensor.name, count.access),
            count.log_words - rate.log(own, count.high / self.number.low / NEGLIGIBLE_SHARE),
            count.low / self._space.most_instances[count.level] / rate.high,
            count.high / rate.low,
            count.on,
            lambda cost: count.words(cost) / rate.at(cost),
        )

    def _own_stall(self, count: WordCount) -> bool:
        """Whether a count is part of the transfers of its own level."""
        receiver = count.level if count.access == "fills" else self._space.depth
        return stalling_level(self._design, count.level, receiver) == count.level

    def _bandwidths(self) -> Iterator[Sum]:
        for at, level in enumerate(self._design.levels):
            counts = [count for count in self._counts if count.level == at and not self._own_stall(count)]
            flows = [f for f in self._transfers if f.level == at != stalling_level(self._design, *f[:2])]
            for kind in self._slowest[at]:
                summands = self._summands((level.name, kind), kind, counts, flows)
                yield self._sum("bandwidth", (level.name, kind), summands, self._left_by_stalls(at))

    def _stalls(self, stalling: int) -> Iterator[Sum]:
        design = self._design
        for at, level in enumerate(design.levels[: stalling + 1]):
            if not self._slowest[at] or stalling_level(design, at, stalling) != stalling:
                continue
            counts = list(self._transfers_of(stalling, at))
            flows = [
                f for f in self._transfers if (f.level, stalling_level(design, *f[:2])) == (at, stalling)
            ]
            for kind in self._slowest[at]:
                index = design.levels[stalling].name, level.name, kind
                summands = self._summands(index, kind, counts, flows)
                yield self._sum("stall", index, summands, self.stall_percent[stalling])

    def _transfers_of(self, stalling: int, level: int) -> Iterator[WordCount]:
        """The counts at a level that may be part of the transfers of `stalling`, each on while it is."""
        for count in (count for count in self._counts if count.level == level):
            kept = [self._tiling.keep[count.tensor.name, index] for index in range(level + 1, stalling + 1)]
            may_reach = self._space.may_keep(count.tensor, stalling) and not any(map(is_one, kept[:-1]))
            if level == stalling:
                yield from [count] * self._own_stall(count)
            elif count.access != "fills" and may_reach:
                yield self._awaited(count, stalling, kept)

    def _awaited(self, count: WordCount, stalling: int, kept: list[Binary]) -> WordCount:
        between: list[Binary] = [each for each in kept[:-1] if not isinstance(each, int)]
        if is_one(kept[-1]) and not between:
            return count
        levels = self._tiling.levels
        index = levels[stalling], levels[count.level], count.tensor.name, count.access
        on = self._named.continuous("awaited", *index, high=1)
        self.awaited.append(Awaited(index, on, count.on, kept[-1], between))
        return replace(count, on=on, receiver=stalling)

    def _compute(self) -> Sum:
        space, cycles = self._space, self._design.mac.cycles
        work = space.member.steps * cycles
        summand = Summand(
            ("MAC",),
            self._tiling.log_steps(space.depth) + log(cycles),
            work * space.workload.macs / space.most_instances[-1],
            work * space.most_macs,
            1,
            lambda cost: cost.compute_cycles,
        )
        return self._sum("compute", (), [summand], self._left_by_stalls(space.depth))

    def _vector(self) -> Iterator[Sum]:
        """With no stalls, the least cycles have the vector unit's already."""
        if cycles := self._space.member.vector_cycles:
            summand = Summand.constant(("vector",), cycles)
            yield self._sum("compute", ("vector",), [summand], self._left_by_stalls(self._space.depth))
