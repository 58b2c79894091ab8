"""A layer's on-chip floor: its mapspace with no limit on the buffer and no trips to the outermost level."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

from cosa_lattice.scheduling.data.constraints import Keep, LoopOrder
from cosa_lattice.scheduling.data.member import Member
from cosa_lattice.scheduling.data.widths import Widths
from cosa_lattice.scheduling.data.workload import Tensor
from cosa_lattice.scheduling.fusion.search.traffic import Stream
from cosa_lattice.scheduling.fusion.space.layers import LayerShape, Tile
from cosa_lattice.scheduling.mapspace.space import Mapspace

_READ, _FILL, _UPDATE = range(3)


class Floor:
    """A relaxation of every way to run a layer, and what each streamed tensor adds to it at least.

    The tensors that the buffer must keep are pinned. The others come from a stand-in for the outermost
    level, which has no limit of bandwidth and is as cheap as any level down to the buffer.
    """

    def __init__(self, shape: LayerShape) -> None:
        assert shape.space
        self._shape, self._space, self._index = shape, shape.space, shape.buffer.index or 0
        self._levels = shape.buffer.searched.levels
        self.kept = frozenset(
            tensor.name
            for tensor in shape.layer.tensors
            if tensor.name in shape.pinnable
            and self._space.keep_choices(tensor, self._index) == {True}
            and not any(self._space.may_keep(tensor, outer) for outer in range(1, self._index))
        )
        """The names of the tensors that go from the outermost level to the buffer, unless they are pinned."""

    @cached_property
    def lacks_the_stall(self) -> bool:
        """Whether the buffer does not overlap, and all of its stall comes on top of the floor's cycles."""
        index, buffer = self._index, self._levels[self._index]
        if not index or buffer.overlap or any(level.bandwidths for level in self._levels[1:index]):
            return False
        # The floor loses nothing if a tensor that could be pinned comes straight from the stand-in.
        unfilled = self._shape.pinnable if index == 1 else self.kept
        return buffer.bandwidths.keys() <= {"read"} or all(
            tensor.name in unfilled or not self._space.may_keep(tensor, index)
            for tensor in self._shape.layer.tensors
        )

    def _pj_per_bit(self, index: int, access: int) -> float:
        level = self._levels[index]
        return level.access_pj[access] / (level.block * level.word_bits)

    @cached_property
    def _stand_in_pj(self) -> list[float]:
        return [min(self._pj_per_bit(i, access) for i in range(self._index + 1)) for access in range(3)]

    @cached_property
    def _widths(self) -> Widths:
        def least_first(widths: tuple[float, ...]) -> tuple[float, ...]:
            return min(widths[: self._index + 1]), *widths[1:]

        own = self._space.widths
        element = {name: least_first(widths) for name, widths in own.element.items()}
        return Widths(element, least_first(own.unfinished), own.sum_bits)

    def mapspace(self, tile: Tile) -> Mapspace:
        """The relaxation for a tile, which also bounds every tile that divides it."""
        shape, outermost = self._shape, self._levels[0]
        read, fill, update = self._stand_in_pj
        stand_in = replace(
            outermost,
            capacity_bits=None,
            word_bits=1,
            block=1,
            read_pj=read,
            write_pj=fill,
            update_pj=update,
            read_bandwidth=None,
            write_bandwidth=None,
            shared_bandwidth=None,
        )
        design = replace(shape.buffer.searched, levels=(stand_in, *self._levels[1:]))
        # A tensor that is pinned in a member has no fills, which one that the buffer keeps here would have.
        unfilled = {Keep(self._levels[self._index].name, name) for name in shape.pinnable - self.kept}
        rules = [
            rule
            for rule in shape.rules(dict.fromkeys(self.kept, self._index))
            if rule not in unfilled and not (isinstance(rule, LoopOrder) and rule.level == outermost.name)
        ]
        layer = replace(shape.layer, sizes=shape.sizes(tile), count=1)
        member = Member(*shape.steps(tile), shape.buffer.index, None, self.kept)
        return Mapspace(design, layer, None, rules, self._widths, member)

    def streaming_pj(self, tensor: Tensor) -> float:
        """What a word costs beyond the floor, for its one trip from or to the outermost level."""
        shape = self._shape
        access = _UPDATE if tensor is shape.layer.output else _READ
        if self._space.home(tensor):
            return 0.0
        outermost = self._pj_per_bit(0, access) * shape.bits(tensor, 0)
        if tensor.name not in self.kept:
            return outermost - self._stand_in_pj[access] * self._widths.element[tensor.name][0]
        return outermost + (access == _READ) * self._pj_per_bit(self._index, _FILL) * shape.bits(
            tensor, self._index
        )

    def stream(self, tensor: Tensor, words: int, measure: str) -> Stream:
        """A tensor in `kept`, with the cost of one more pass over its words.

        That is in `pj`, in the bits of a kind of bandwidth at the outermost level, or in the buffer's `fill`.
        """
        shape, index = self._shape, self._index
        bits = again = shape.bits(tensor, index)
        costs = {"pj": self.streaming_pj(tensor), "read": shape.bits(tensor, 0), "write": 0.0}
        if tensor is shape.layer.output:
            wide, again = self._space.widths.unfinished[0], shape.sum_bits
            outermost = wide * (self._pj_per_bit(0, _READ) + self._pj_per_bit(0, _UPDATE))
            costs = {"pj": outermost + again * self._pj_per_bit(index, _FILL), "read": wide, "write": wide}
        costs |= {"shared": costs["read"] + costs["write"], "fill": again}
        return Stream(tensor, float(bits), float(again), float(words * costs[measure]))
