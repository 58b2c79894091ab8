"""The least energy and cycles that the streamed tensors and the load of a member add to its floor."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from cosa_lattice.scheduling.data.workload import Tensor
from cosa_lattice.scheduling.fusion.search.floor import Floor
from cosa_lattice.scheduling.fusion.search.traffic import Refetching, refetching
from cosa_lattice.scheduling.fusion.space.buffer import Load
from cosa_lattice.scheduling.fusion.space.layers import LayerShape, Tile


class _Bandwidth(NamedTuple):
    """The bits that one pass puts on a bandwidth, those of more passes, and the bits of a cycle."""

    bits: float
    again: Refetching | None
    rate: float


def _slowest(bandwidths: Iterable[_Bandwidth], room: float) -> float:
    cycles = ((bits + (again.at(room) if again else 0)) / rate for bits, again, rate in bandwidths)
    return max(cycles, default=0)


class Streaming:
    """What a member moves beyond its layer's floor, at least: the `tensors` that it streams, and its load."""

    def __init__(
        self, shape: LayerShape, floor: Floor, tile: Tile, pinned: frozenset[str], load: Load
    ) -> None:
        self._shape, self._floor, self._tile, self._load = shape, floor, tile, load
        self._levels = shape.buffer.accelerator.levels
        self.tensors = [tensor for tensor in shape.layer.tensors if tensor.name not in pinned]
        steps, summing = shape.steps(tile)
        self._words: Mapping[str, int] = {
            each.name: steps * shape.touched(each, tile) for each in self.tensors
        }
        # A streamed output is read back in all but the first of the steps that sum into it.
        self._read_back = self._words.get(shape.layer.output.name, 0) // summing * (summing - 1)

    def energy_pj(self, tensors: Sequence[Tensor]) -> float:
        """What it costs beyond the floor to move some of the tensors once in each step."""
        floor, output = self._floor, self._shape.layer.output
        once = sum(floor.streaming_pj(tensor) * self._words[tensor.name] for tensor in tensors)
        if output in tensors and output.name in floor.kept:
            once += self._read_back * (
                floor.stream(output, 1, "pj").cost_of_pass - floor.streaming_pj(output)
            )
        return once

    def refetching(self, tensors: Iterable[Tensor], measure: str) -> Refetching | None:
        """What the further passes over some of the tensors cost, in one of `Floor.stream`'s measures."""
        floor, shape = self._floor, self._shape
        streams = [floor.stream(t, self._words[t.name], measure) for t in tensors if t.name in floor.kept]
        return refetching(shape.layer, shape.sizes(self._tile), streams) if streams else None

    def dram_cycles(self, room: float) -> float:
        """The cycles that the outermost level's bandwidths take."""
        return _slowest(self._dram, room)

    def stall(self, room: float) -> float:
        """The cycles that hold up all that the floor does, and so add to the floor's."""
        own = 0 if self._levels[0].overlap else self.dram_cycles(room)
        return own + _slowest(self._awaited, room) if self._floor.lacks_the_stall else own

    @cached_property
    def _dram(self) -> list[_Bandwidth]:
        space = self._shape.space
        return self._at_dram([tensor for tensor in self.tensors if space and not space.home(tensor)])

    @cached_property
    def _awaited(self) -> list[_Bandwidth]:
        """What the buffer's transfers pass, unless it is part of the outermost level's own stall."""
        shape, index = self._shape, self._shape.buffer.index or 0
        kept, level = [each for each in self.tensors if each.name in self._floor.kept], self._levels[index]
        inputs = (each for each in kept if each is not shape.layer.output)
        bits = self._load.buffer_writes + sum(self._words[t.name] * shape.bits(t, index) for t in inputs)
        fills = [
            _Bandwidth(float(bits), self.refetching(kept, "fill"), rate * level.word_bits)
            for kind, rate in level.bandwidths.items()
            if kind != "read"
        ]
        return fills + self._at_dram(kept) if self._levels[0].overlap else fills

    def _at_dram(self, tensors: Sequence[Tensor]) -> list[_Bandwidth]:
        shape, level, output = self._shape, self._levels[0], self._shape.layer.output
        bits: dict[str, float] = {"read": self._load.dram_reads, "write": self._load.dram_writes}
        for tensor in tensors:
            bits["write" if tensor is output else "read"] += self._words[tensor.name] * shape.bits(tensor, 0)
        bits["read"] += self._read_back * shape.bits(output, 0) * (output in tensors)
        bits["shared"] = bits["read"] + bits["write"]
        return [
            _Bandwidth(float(bits[kind]), self.refetching(tensors, kind), rate * level.word_bits)
            for kind, rate in level.bandwidths.items()
        ]
