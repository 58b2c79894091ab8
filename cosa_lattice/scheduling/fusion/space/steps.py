"""What one step of some shared loops covers of each layer and tensor, and the transfers that it takes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from cosa_lattice.scheduling.data.widths import exact
from cosa_lattice.scheduling.fusion.space.buffer import Transfer
from cosa_lattice.scheduling.fusion.space.layers import ADDED, LayerShape, Tile
from cosa_lattice.scheduling.fusion.space.tensors import Access, FusionGraph

Trips = Sequence[tuple[str, int]]
"""The shared loops around one layer: each one's dimension there, and its trips."""

MOST_LAYERS = 9
"""The most layers under one shared loop."""
MOST_LOOPS = 3
"""The most shared loops around one layer."""
MOST_RESIDENT = 4
"""The most tensors that stay in the buffer by choice from one group to the next."""


def tile_of(shape: LayerShape, loops: Trips) -> Tile:
    """The part of a layer that runs in one step."""
    sizes = dict(shape.layer.sizes)
    for dimension, trips in loops:
        sizes[dimension] //= trips
    return tuple(sizes.values())


def words_in_step(access: Access, loops: Trips) -> int:
    """The words of a tensor that one step covers, with its padding but with no halo."""
    array = access.array
    indexing = [(dimension, trips) for dimension, trips in loops if dimension in access.tensor.dimensions]
    widths = list(array.padded)
    for dimension, _ in indexing:
        window = access.windows.get(dimension)
        for axis in access.axes.get(dimension, ()):
            widths[axis] = window.covered if window else array.shape[axis]
    return math.prod(widths) // math.prod(trips for _, trips in indexing)


def bits_in_step(access: Access, loops: Trips) -> int:
    """What those words take of the buffer."""
    return math.ceil(words_in_step(access, loops) * exact(access.array.bits))


def halo_bits(access: Access, loops: Trips, axis: int, rows: int) -> int:
    """What some rows of a tensor take of the buffer, under the loops outside the one over its rows."""
    array = access.array
    is_looped = any(axis in access.axes.get(dimension, ()) for dimension, _ in loops)
    row = words_in_step(access, loops) // (array.shape[axis] if is_looped else array.padded[axis])
    return math.ceil(rows * row * exact(array.bits))


def sum_bits_in_step(graph: FusionGraph, writer: Access, loops: Trips) -> int:
    """The bits by which an output grows while a further loop sums into it, unless one of `loops` does."""
    shape = graph.shapes[writer.node]
    if any(dimension in shape.layer.summed for dimension, _ in loops):
        return 0
    return math.ceil(words_in_step(writer, loops) * max(0, exact(shape.sum_bits) - exact(writer.array.bits)))


def loading(graph: FusionGraph, reader: Access, loops: Trips) -> list[Transfer]:
    """The transfers that bring a step's part of a tensor into the buffer, in every step."""
    words = math.prod(trips for _, trips in loops) * words_in_step(reader, loops)
    return fetching(graph, reader, words)


def storing(graph: FusionGraph, writer: Access) -> list[Transfer]:
    """The transfer that writes a tensor from the buffer to the outermost level, once."""
    return [graph.shapes[writer.node].transfer(writer.tensor, 0, "updates", math.prod(writer.array.shape))]


def fetching(graph: FusionGraph, reader: Access, words: int) -> list[Transfer]:
    """The transfers that bring some words of a tensor from the outermost level into the buffer."""
    transfers = graph.shapes[reader.node].fetching(reader.tensor, words)
    return [each._replace(tensor=ADDED) for each in transfers] if reader.added else transfers
