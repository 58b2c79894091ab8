"""The cost model's reads, fills and updates, as logarithms that are linear in the tiling."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from math import log
from typing import Literal, NamedTuple

import pulp

from cosa_lattice.milp.formulation import Binary, Index, Linear, is_one
from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.cost.roofline import words_touched
from cosa_lattice.scheduling.data.workload import Tensor, is_plain
from cosa_lattice.scheduling.formulations.common.tiling import Tiling
from cosa_lattice.scheduling.formulations.common.windows import Tiles
from cosa_lattice.scheduling.formulations.true_cost.variables.overlap import Overlap, slides
from cosa_lattice.scheduling.formulations.true_cost.variables.reuse import Reuse
from cosa_lattice.scheduling.formulations.true_cost.variables.revisits import Revisits
from cosa_lattice.scheduling.formulations.true_cost.variables.unfinished import Unfinished, unfinished_updates

Access = Literal["reads", "fills", "updates", "unfinished"]
"""The last are the updates that are unfinished sums, counted again for their extra bits."""
ACCESSES: tuple[Access, ...] = ("reads", "fills", "updates", "unfinished")

# An output with a window axis can be visited a fractional number of times.
_LEAST_FRACTIONAL_VISITS = 1.01


@dataclass(frozen=True, eq=False)
class WordCount:
    """The words that one instance of a level reads, is filled with or updates of a tensor, while `on` is 1.

    Each moves `bits`. `low` and `high` bound the sum over all instances. With a `receiver`, they count only
    where that is the level which they serve.
    """

    tensor: Tensor
    level: int
    access: Access
    bits: float
    log_words: Linear
    on: Binary
    low: float
    high: float
    revisits: Revisits | None = None
    receiver: int | None = None

    def words(self, cost: Cost) -> int:
        """The count in the cost of a mapping."""
        counts = cost.levels[self.level].tensors.get(self.tensor.name)
        if self.receiver is not None:
            keeps = [
                self.tensor.name in each.tensors for each in cost.levels[self.level + 1 : self.receiver + 1]
            ]
            counts = counts if keeps[-1] and not any(keeps[:-1]) else None
        return 0 if counts is None else int(getattr(counts, self.access))

    def visits(self, cost: Cost) -> float:
        """How often each output word is visited, in the cost of a mapping."""
        counts = cost.levels[self.level].tensors[self.tensor.name]
        visited = counts.delivered if self.access == "fills" else counts.updates
        return visited / max(1, visited - self.words(cost))


class StridedVisits(NamedTuple):
    """The logarithm of the visits to each output word, and that of the words visited over the share.

    The second can fall short, as the share includes positions that a stride skips.
    """

    log_visits: pulp.LpVariable
    log_over_share: pulp.LpAffineExpression


class Traffic:
    """One tensor's words at each level that may keep it, by level and for one instance.

    `log_delivered` is what the level receives if it keeps the tensor, and `log_served` what it hands down.
    `log_asked` is what it asks of the level above: the first if it keeps the tensor, and else the second.
    """

    def __init__(self, tiling: Tiling, tiles: Tiles, reuse: Reuse, tensor: Tensor) -> None:
        self._tiling, self._tiles, self._reuse, self.tensor = tiling, tiles, reuse, tensor
        space, named = tiling.space, tiling.named
        self.levels = [index for index in range(space.depth) if space.may_keep(tensor, index)]
        self.kept = {index: tiling.keep[tensor.name, index] for index in self.levels}
        # Gaps between strided words are fetched too, so a tile can outgrow the MACs that use it by this much.
        self.gaps = math.prod(max(stride for _, stride in axis) for axis in space.axes(tensor))
        steps = space.member.steps
        self.low, self.high = steps * words_touched(space, tensor), steps * self.gaps * space.most_macs
        """The least and the most words that a level serves, over all its instances."""
        self.tiles = {
            i: tiles.add(tensor, i, partial(slides, tiling, reuse.orders[:i]) if i > self.levels[0] else None)
            for i in self.levels
        }
        self.overlaps = {i: Overlap(tiling, self.tiles[i], reuse.orders[:i]) for i in self.levels[1:]}

        def words(family: str, levels: list[int]) -> dict[int, pulp.LpVariable]:
            return {i: named.continuous(family, *self.index(i), high=log(self.high)) for i in levels}

        self.log_delivered = words("log_delivered", self.levels[1:])
        self.log_served = words("log_served", self.levels)
        self.log_asked = words("log_asked", [i for i in self.levels if not is_one(self.kept[i])])
        self.log_multicast: dict[int, pulp.LpVariable] = {}
        """How many instances of a bypassed level share each word from the level that serves them."""
        self.serves: Access = "updates" if tensor is space.workload.output else "reads"
        self.unfinished: dict[int, Unfinished] = {}
        """By level, where the output's unfinished sums are wider than its results."""
        self.strided_visits: dict[tuple[int, Access], StridedVisits] = {}
        """By level and access, where the output has a stride or a window."""
        self.counts = [count for index in self.levels for count in self._counts(index)]

    def index(self, level: int) -> Index:
        """The indices that name this tensor's variables and rows at a level."""
        return self._tiling.levels[level], self.tensor.name

    def log_distinct_tiles(self, levels: range) -> pulp.LpAffineExpression:
        """The logarithm of how many different tiles the fan-outs beneath these levels hold."""
        return pulp.lpSum([self._reuse.distinct_tiles[self.tensor.name, i].log_count for i in levels])

    def log_passing(self, level: int) -> pulp.LpAffineExpression:
        """The words served, over all instances, by the tensor's nearest keeper at or above a level."""
        for index in reversed(self.levels[: self.levels.index(level) + 1]):
            if is_one(self.kept[index]) or self._tiling.space.most_instances[index] == 1:
                break
            if index not in self.log_multicast:
                self.log_multicast[index] = self._tiling.named.continuous("log_multicast", *self.index(index))
        return self.log_served[level] + self._tiling.log_instances(level) - self.log_multicast.get(level, 0)

    def _counts(self, level: int) -> Iterator[WordCount]:
        space, kept = self._tiling.space, self.kept[level]
        bits = space.bits(self.tensor, level)
        visits: dict[Access, pulp.LpVariable] = {"reads": self.log_served[level]}
        if level in self.log_delivered:
            visits["fills"] = self.log_delivered[level]
        if self.tensor is space.workload.output:
            yield WordCount(self.tensor, level, "updates", bits, visits["reads"], kept, self.low, self.high)
            yield from self._counts_of_sums(level, visits)
            return
        for access, words in visits.items():
            yield WordCount(self.tensor, level, access, bits, words, kept, self.low, self.high)

    def _counts_of_sums(self, level: int, visits: dict[Access, pulp.LpVariable]) -> Iterator[WordCount]:
        """The output's reads and fills, which its first visits are spared, and its unfinished updates."""
        space, named, count = self._tiling.space, self._tiling.named, partial(WordCount, self.tensor, level)
        plain = all(map(is_plain, space.axes(self.tensor)))
        summing, wide = space.member.summing_steps, space.widths.unfinished[level]
        least = max(2, summing) if plain else _LEAST_FRACTIONAL_VISITS
        most, low = summing * self.high / self.low, self.low / summing * (least - 1)
        share = self._tiles.log_share(self.tensor, level) + log(space.member.first_steps)
        revisits: dict[Access, Revisits] = {}
        for access, words in visits.items() if most >= least else ():
            index = (*self.index(level), access)
            log_visits = words - share
            if not (plain or space.accelerator.narrow_sums):
                variable = named.continuous("log_visits", *index)
                self.strided_visits[level, access] = StridedVisits(variable, log_visits)
                log_visits = pulp.lpSum([variable])
            revisits[access] = own = Revisits.new(named, index, log_visits, self.kept[level], least, most)
            yield count(access, wide, words + own.log_fraction, own.on, low, self.high, own)
        if unfinished := unfinished_updates(self._tiling, level, revisits.get("reads")):
            self.unfinished[level] = unfinished
            extra, log_words = (
                wide - space.bits(self.tensor, level),
                visits["reads"] + unfinished.log_fraction,
            )
            yield count("unfinished", extra, log_words, unfinished.on, low, self.high)
