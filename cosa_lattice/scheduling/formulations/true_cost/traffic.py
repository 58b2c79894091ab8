"""The cost model's reads, fills and updates, as logarithms that are linear in the tiling."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.cost.roofline import words_touched
from cosa_lattice.scheduling.data.workload import Tensor
from cosa_lattice.scheduling.formulations.common import windows
from cosa_lattice.scheduling.formulations.common.builder import Linear, is_one, log, total
from cosa_lattice.scheduling.formulations.common.tiling import Tiling
from cosa_lattice.scheduling.formulations.true_cost.chords import Revisits
from cosa_lattice.scheduling.formulations.true_cost.reuse import Reuse

Access = Literal["reads", "fills", "updates"]
ACCESSES: tuple[Access, ...] = ("reads", "fills", "updates")

# An output with a window axis can be visited a fractional number of times.
_LEAST_FRACTIONAL_VISITS = 1.01


@dataclass(frozen=True, eq=False)
class Count:
    """Words for one instance, while `on` is 1. `low` and `high` bound the sum over all instances."""

    tensor: Tensor
    level: int
    access: Access
    log_words: Linear
    on: Linear
    low: float
    high: float
    revisits: Revisits | None = None

    def observe(self, cost: Cost) -> int:
        counts = cost.levels[self.level].tensors.get(self.tensor.name)
        return 0 if counts is None else int(getattr(counts, self.access))

    def observe_visits(self, cost: Cost) -> float:
        counts = cost.levels[self.level].tensors[self.tensor.name]
        return 1 + self.observe(cost) / max(1, counts.updates - counts.reads)


class Traffic:
    """One tensor's tiles and counts at the levels that may keep it."""

    def __init__(self, tiling: Tiling, reuse: Reuse, tensor: Tensor) -> None:
        self._tiling, self._builder, self._reuse, self.tensor = tiling, tiling.builder, reuse, tensor
        space = tiling.space
        self._keepers = [index for index in range(space.depth) if tiling.may_keep(tensor, index)]
        # Gaps between strided words are fetched too, so a tile can outgrow the MACs that use it by this much.
        self._gaps = math.prod(max(stride for _, stride in axis) for axis in space.axes(tensor))
        self._low = words_touched(space, tensor)
        self._high = self._gaps * math.prod(max(sizes) for sizes in space.sizes.values())
        self.tiles = {
            index: windows.tile(tiling, tensor, index, reuse.orders[:index]) for index in self._keepers
        }
        self._delivered = self._words_delivered()
        self._served = self._words_served()
        self.serves: Access = "updates" if tensor is space.workload.output else "reads"
        self._multicast: dict[int, Linear] = {}
        self.counts = [count for index in self._keepers for count in self._counts(index)]

    def _where(self, index: int) -> tuple[str, str]:
        return self._tiling.names[index], self.tensor.name

    def _log_steps_above(self, index: int) -> Linear:
        return self._tiling.log_loops(self._tiling.space.dimensions, range(index), ["temporal"])

    def _words_delivered(self) -> dict[int, Linear]:
        free, delivered = self._reuse.log_free[self.tensor.name], {}
        for index, tile in self.tiles.items():
            if index:
                words = tile.log_words - tile.log_overlap + self._log_steps_above(index) - free[index - 1]
                delivered[index] = self._define("log_delivered", index, words)
        return delivered

    def _words_served(self) -> dict[int, Linear]:
        """From the MACs outward: what a level serves is what its distinct children ask for."""
        tiling, served = self._tiling, {}
        asked = self._log_steps_above(tiling.space.depth)
        for index in reversed(range(tiling.space.depth)):
            asked = asked + self._reuse.fanouts[self.tensor.name, index].log_distinct_tiles
            if index in self.tiles:
                served[index] = self._define("log_served", index, asked)
                if index:
                    asked = self._asked_of_parent(index, served[index])
        return served

    def _asked_of_parent(self, index: int, served: Linear) -> Linear:
        """A level asks for its deliveries if it keeps the tensor, and else for all that it would serve."""
        builder, where, kept = self._builder, self._where(index), self._tiling.keep[self.tensor.name, index]
        if is_one(kept):
            return self._delivered[index]
        asked = builder.variable("log_asked", *where, high=log(self._high))
        # What passes a bypassed level can fall short of its would-be deliveries by gaps and by overlap.
        shortfall = log(self._gaps) * (1 - kept) + self.tiles[index].log_unlisted_overlap
        builder.at_least(asked, self._delivered[index] - shortfall, "asked_if_kept", *where)
        builder.at_least(asked, served - log(self._high / self._low) * kept, "asked_if_bypassed", *where)
        return asked

    def log_passing(self, index: int) -> Linear:
        """The words served, over all instances, by the tensor's nearest keeper at or above a level."""
        return self._served[index] + self._tiling.log_instances(index) - self._log_multicast_above(index)

    def _log_multicast_above(self, index: int) -> Linear:
        """How many instances of a bypassed level share each word from the level that serves them."""
        tiling, builder, kept = self._tiling, self._builder, self._tiling.keep[self.tensor.name, index]
        if is_one(kept) or tiling.space.most_instances[index] == 1:
            return 0
        if index not in self._multicast:
            parent = max(above for above in self._keepers if above < index)
            between = range(parent, index)
            distinct = total(self._reuse.fanouts[self.tensor.name, at].log_distinct_tiles for at in between)
            shared = tiling.log_loops(tiling.space.dimensions, between, ["spatial"]) - distinct
            self._multicast[index] = multicast = builder.variable("log_multicast", *self._where(index))
            builder.at_most(
                multicast, shared + self._log_multicast_above(parent), "multicast", *self._where(index)
            )
            most = log(tiling.space.most_instances[index])
            builder.at_most(multicast, most * (1 - kept), "multicast", *self._where(index), "bypassed")
        return self._multicast[index]

    def _define(self, family: str, index: int, log_words: Linear) -> Linear:
        builder, where = self._builder, self._where(index)
        words = builder.variable(family, *where, high=log(self._high))
        builder.equal(words, log_words, family.removeprefix("log_"), *where)
        everywhere = words + self._tiling.log_instances(index)
        builder.at_least(everywhere, log(self._low), "every_word_moves", *where)
        return words

    def _counts(self, index: int) -> Iterator[Count]:
        kept = self._tiling.keep[self.tensor.name, index]
        visits: dict[Access, Linear] = {"reads": self._served[index]}
        if index:
            visits["fills"] = self._delivered[index]
        if self.tensor is not self._tiling.space.workload.output:
            for access, words in visits.items():
                yield Count(self.tensor, index, access, words, kept, self._low, self._high)
            return
        yield Count(self.tensor, index, "updates", self._served[index], kept, self._low, self._high)
        plain = all(map(windows.is_plain, self._tiling.space.axes(self.tensor)))
        least = 2 if plain else _LEAST_FRACTIONAL_VISITS
        share, most = self._log_own_share(index), self._high / self._low
        for access, words in visits.items() if most >= least else ():
            revisits = Revisits(
                self._builder, (*self._where(index), access), words - share, kept, least, most
            )
            log_words, low = words + revisits.log_fraction, self._low * (least - 1)
            yield Count(self.tensor, index, access, log_words, revisits.on, low, self._high, revisits)

    def _log_own_share(self, index: int) -> Linear:
        """The part of the output that one instance of a level ever holds."""
        tiling, parts = self._tiling, [self.tiles[0].log_words]
        for above in range(index):
            inside = tiling.slots_from(above + 1)
            for axis in tiling.space.axes(self.tensor) if tiling.space.fanout(above) > 1 else ():
                together = windows.log_width(tiling, axis, [*inside, (above, "spatial")])
                parts.append(windows.log_width(tiling, axis, inside) - together)
        return total(parts)
