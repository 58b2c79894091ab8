"""One shape of layer as a member of groups: what it can leave to the buffer, and the mapspace of a tile."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.cost.offsets import words_reached
from cosa_lattice.scheduling.data.constraints import Constraint, Factor, JointFactor, Keep, KeepOnly
from cosa_lattice.scheduling.data.graph import Elementwise
from cosa_lattice.scheduling.data.widths import exact, plain_bits
from cosa_lattice.scheduling.data.workload import Tensor, Workload, is_plain
from cosa_lattice.scheduling.fusion.space.buffer import Buffer, Load, Transfer, TransferKind, can_hold
from cosa_lattice.scheduling.mapspace.space import Mapspace

Tile = tuple[int, ...]
"""The size of each of a layer's dimensions in one step of the shared loops, in the layer's order."""
ADDED = "(added)"
"""What a layer's counts call the tensors that are added to its output."""


class LayerShape:
    """The layers of one shape. `space` is their mapspace when they run alone; an elementwise one has none.

    A *pinned* tensor is in the buffer while the layer runs. Any other is *streamed* from its usual home.
    """

    def __init__(self, layer: Workload, space: Mapspace | None, buffer: Buffer) -> None:
        self.layer, self.space, self.buffer = layer, space, buffer
        self.whole: Tile = tuple(layer.sizes.values())
        self.pinnable = frozenset(tensor.name for tensor in layer.tensors if self._can_pin(tensor))

    def _can_pin(self, tensor: Tensor) -> bool:
        buffer = self.buffer
        if self.space is None:
            return buffer.takes_outputs if tensor is self.layer.output else buffer.takes_inputs
        return buffer.index is not None and can_hold(self.space, tensor, buffer.index)

    def bits(self, tensor: Tensor, level: int) -> float:
        """The width of an element at a level. The output's is that of a finished result."""
        if self.space:
            return self.space.bits(tensor, level)
        return plain_bits(self.buffer.accelerator.levels[level], self.layer, tensor)

    @cached_property
    def sum_bits(self) -> float:
        """The width of an unfinished sum in the buffer."""
        index = self.buffer.index or 0
        return self.space.widths.unfinished[index] if self.space else self.bits(self.layer.output, index)

    @cached_property
    def shareable(self) -> frozenset[str]:
        """The dimensions that a shared loop may run over."""
        layer, space = self.layer, self.space
        names = {name for name, size in layer.sizes.items() if size > 1}
        names -= {name for axis in layer.output.axes if not is_plain(axis) for name, _ in axis}
        windowed = {name for each in layer.inputs for axis in each.axes if len(axis) > 1 for name, _ in axis}
        positions = [name for axis in layer.output.axes for name, _ in axis if name in windowed & names]
        # Only rows: a loop over columns too would need halos in two directions.
        names -= windowed - {*positions[:1]}
        if space is None:
            return frozenset(names - layer.summed)
        if any(space.home(tensor) for tensor in layer.tensors):
            return frozenset()
        wholly = {name for rule in self._factors if rule.size is None for name in rule.dimensions}
        return frozenset(name for name in names - wholly if not space.limits_loop(name, 0))

    @property
    def normalised(self) -> tuple[str, ...]:
        """The dimensions that a softmax or a norm normalises over."""
        return self.layer.across if isinstance(self.layer, Elementwise) else ()

    @property
    def is_softmax(self) -> bool:
        """Whether it is a softmax."""
        return isinstance(self.layer, Elementwise) and self.layer.operation == "softmax"

    @cached_property
    def _factors(self) -> list[Factor]:
        return [rule for rule in self.space.constraints if isinstance(rule, Factor)] if self.space else []

    def sizes(self, tile: Tile) -> dict[str, int]:
        """A tile's sizes by dimension."""
        return dict(zip(self.layer.sizes, tile, strict=True))

    def distance(self, sizes: Mapping[str, int], tile: Tile | None = None) -> int:
        """The product of the factors in which some sizes differ from a tile's, or the whole layer's."""
        own = self.sizes(tile or self.whole)
        return math.prod(
            math.lcm(size, own[name]) // math.gcd(size, own[name]) for name, size in sizes.items()
        )

    def steps(self, tile: Tile) -> tuple[int, int]:
        """How often a tile runs, and the part of that which adds to the same elements of the output."""
        trips = {name: self.layer.sizes[name] // size for name, size in self.sizes(tile).items()}
        return math.prod(trips.values()), math.prod(trips[name] for name in self.layer.summed)

    def admits(self, tile: Tile) -> bool:
        """Whether the design's constraints bind a tile just as they bind the whole layer.

        The search adds no loop to a tile that is refused, so every part of such a tile is refused too.
        """
        if self.space is None or tile == self.whole:
            return True
        sizes, fixed = self.sizes(tile), dict.fromkeys(self.layer.sizes, 1)
        for rule in self._factors:
            if rule.size and rule.relation != "<=":
                if rule.size > math.prod(sizes.get(name, 1) for name in rule.dimensions):
                    return False
                if rule.relation == "=" and not isinstance(rule, JointFactor) and rule.dimension in sizes:
                    fixed[rule.dimension] = math.lcm(fixed[rule.dimension], rule.size)
        design = self.buffer.accelerator
        # A lone dimension may span a mesh, which the same loops of the whole layer may not.
        one_axis_each = not design.span_mesh and any(min(level.fanout) > 1 for level in design.levels)
        if one_axis_each and sum(size > 1 for size in tile) <= 1 < len(self.space.dimensions):
            return False
        return all(size % fixed[name] == 0 for name, size in sizes.items())

    def touched(self, tensor: Tensor, tile: Tile) -> int:
        """The words of a tensor that one step uses."""
        return words_reached(tensor, self.sizes(tile))

    def rules(self, homes: dict[str, int]) -> Iterator[Constraint]:
        """The layer's constraints, with the named tensors kept nowhere outside these levels."""
        assert self.space
        yield from (rule for rule in self.space.constraints if not isinstance(rule, Keep | KeepOnly))
        for tensor in self.layer.tensors:
            for index, level in enumerate(self.buffer.accelerator.levels):
                choices = self.space.keep_choices(tensor, index)
                if index <= homes.get(tensor.name, -1):
                    choices = {index == homes[tensor.name]}
                if len(choices) < 2:
                    yield from (Keep(level.name, tensor.name, kept) for kept in choices or (True, False))

    def mapspace(self, tile: Tile, pinned: frozenset[str], room: float, load: Load) -> Mapspace:
        """The mappings of a tile, in the `room` that its group leaves and beside the `load` of its transfers.

        A pinned output has its room already, but for the extra bits of sums that the mapping leaves there.
        """
        assert self.space
        buffer, output, reserved = self.buffer, self.layer.output, pinned
        if self.room_for_sums(tile, pinned):
            reserved -= {output.name}
            room += math.ceil(output.words(self.sizes(tile)) * exact(self.bits(output, buffer.index or 0)))
        limit = None if room == math.inf else int(room)
        steps, summing = self.steps(tile)
        member = replace(
            buffer.member(load), steps=steps, summing_steps=summing, room_bits=limit, reserved=reserved
        )
        layer = replace(self.layer, sizes=self.sizes(tile), count=1)
        rules = list(self.rules(dict.fromkeys(pinned, buffer.index or 0)))
        return Mapspace(buffer.searched, layer, None, rules, self.space.widths, member)

    def room_for_sums(self, tile: Tile, pinned: frozenset[str]) -> int:
        """The bits by which a pinned output grows if the mapping leaves unfinished sums in it."""
        output = self.layer.output
        if output.name not in pinned or self.steps(tile)[1] > 1:
            return 0
        extra = exact(self.sum_bits) - exact(self.bits(output, self.buffer.index or 0))
        return math.ceil(output.words(self.sizes(tile)) * extra)

    def own_bits(self, tile: Tile, pinned: frozenset[str], cost: Cost) -> int:
        """What a mapping of this cost takes of the buffer, beyond the tensors that are pinned there."""
        index, bits = self.buffer.index, []
        for tensor in self.layer.tensors if index and self.space else ():
            if index and (counts := cost.levels[index].tensors.get(tensor.name)):
                if tensor.name not in pinned:
                    bits.append(
                        counts.tile * exact(self.sum_bits if counts.unfinished else self.bits(tensor, index))
                    )
                elif counts.unfinished:
                    bits.append(self.room_for_sums(tile, pinned))
        return math.ceil(sum(bits))

    def transfer(self, tensor: Tensor, level: int, kind: TransferKind, words: int) -> Transfer:
        """Some words of one of its tensors, moved at a level."""
        return Transfer(level, kind, tensor.name, words, math.ceil(words * exact(self.bits(tensor, level))))

    def fetching(self, tensor: Tensor, words: int) -> list[Transfer]:
        """The transfers that bring some words of a tensor from the outermost level into the buffer."""
        index = self.buffer.index
        filling = [self.transfer(tensor, index, "fills", words)] if index else []
        return [self.transfer(tensor, 0, "reads", words), *filling]

    def adding(self, held: bool) -> list[Transfer]:
        """The transfers that read a tensor into the finished output, one word for each of the output's."""
        output, index = self.layer.output, self.buffer.index
        words = output.words(self.layer.sizes)
        fetching = [] if held else self.fetching(output, words)
        reading = [self.transfer(output, index, "reads", words)] if index else []
        return [each._replace(tensor=ADDED) for each in (*fetching, *reading)]

    def elementwise(self, tile: Tile, pinned: frozenset[str]) -> Sequence[Transfer]:
        """All that an elementwise layer moves. What it streams passes through the buffer, if it may."""
        steps, index, transfers = self.steps(tile)[0], self.buffer.index or 0, []
        for tensor in self.layer.tensors:
            words = steps * self.touched(tensor, tile)
            kind: TransferKind = "updates" if tensor is self.layer.output else "reads"
            if tensor.name not in pinned:
                transfers.append(self.transfer(tensor, 0, kind, words))
            if tensor.name in self.pinnable:
                transfers.append(self.transfer(tensor, index, kind, words))
                if tensor.name not in pinned and kind == "reads":
                    transfers.append(self.transfer(tensor, index, "fills", words))
        return transfers
