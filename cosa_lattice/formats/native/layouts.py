"""How each kind of layer lays out its tensors, and the ways in which one layout can be read as another."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from operator import mul
from typing import Literal, NamedTuple

from cosa_lattice.formats.common.links import Extent, extents_of, links_by_position, merged
from cosa_lattice.scheduling.data.graph import Link, links_by_label
from cosa_lattice.scheduling.data.workload import Tensor, Workload

Kind = Literal["conv", "gemm", "einsum"]
_NO_AXIS = -1
_MOST_HEADS = 4096  # that are tried where `heads` is not given


@dataclass(frozen=True)
class Layout:
    """A tensor's axes in their usual order.

    Attributes:
        kind: A `conv` has batch, channels, any depth, height and width. A `gemm` has any B, rows and columns.
            An `einsum` has its axes as they are written.
        extents: Those axes.
        heads: How many of a gemm's B are heads, where that is known. The batch is outside them.
    """

    kind: Kind
    extents: tuple[Extent, ...]
    heads: int | None = None

    @classmethod
    def of(cls, kind: Kind, layer: Workload, tensor: Tensor) -> Layout:
        """The layout of one of a layer's tensors."""
        extents = extents_of(layer, tensor)
        if kind != "conv" or tensor.name == "Weights":
            return cls("einsum" if kind == "conv" else kind, extents)
        first = 3 if "G" in layer.sizes else 2
        # A convolution's input lists the width first, and its output lists it last.
        image = extents[first:] if tensor is layer.output else extents[first:][::-1]
        return cls(kind, (extents[0], merged(extents[1:first]), *image))

    @property
    def widths(self) -> tuple[int, ...]:
        """The positions of each axis."""
        return tuple(extent.width for extent in self.extents)

    @property
    def words(self) -> int:
        """The size of the tensor."""
        return math.prod(self.widths)

    @property
    def is_batched(self) -> bool:
        """Whether it is a gemm's, with B."""
        return self.kind == "gemm" and len(self.extents) == 3

    def transposed(self) -> Layout:
        """The layout with its last two axes swapped."""
        return replace(self, extents=(*self.extents[:-2], *self.extents[-2:][::-1]))

    def with_width(self, position: int, width: int) -> Layout:
        """The layout with another width in one position, where it is then no axis of the tensor."""
        extents = [*self.extents]
        extents[position] = Extent(((_NO_AXIS, width),))
        return replace(self, extents=tuple(extents))


class Reading(NamedTuple):
    """One way to read a tensor.

    Attributes:
        links: Those from each of its sources.
        heads: How many of the reader's B are then heads, where that follows.
        group: How many of the source's heads then lie in the rows of each product.
    """

    links: tuple[tuple[Link, ...], ...]
    heads: int | None = None
    group: int = 1


def readings(sources: Sequence[Layout], reader: Layout, heads: int | None = None) -> list[Reading]:
    """The ways to read one source, or several as their concatenation."""
    if len(sources) > 1:
        return _concatenations(sources, reader)[:1]
    source = sources[0]
    for theirs, ours in _alignments(source, reader):
        if (links := links_by_position(theirs, ours)) is not None:
            inherited = 1 if len(source.extents) == 2 else source.heads
            return [Reading((links,), inherited if reader.is_batched else None)]
    return list(_with_heads(source, reader, heads))


def broadcasts(source: Layout, output: Layout) -> list[Reading]:
    """The ways to combine a source with an output, word by word. Along an axis of width 1 it is repeated."""
    spare = (Extent(()),) * max(len(output.extents) - len(source.extents), 0)
    is_per_channel = output.kind == "conv" and source.kind == "gemm"
    extents = source.extents + spare if is_per_channel else spare + source.extents
    repeated = output
    for position, extent in enumerate(extents[: len(output.extents)]):
        if extent.width == 1:
            repeated = repeated.with_width(position, 1)
    links = links_by_position(extents, repeated.extents)
    return readings([source], output, output.heads) if links is None else [Reading((links,))]


def _alignments(source: Layout, reader: Layout) -> Iterator[tuple[Sequence[Extent], Sequence[Extent]]]:
    """The two ends' axes, paired in each way that moves no word from its place, the likeliest first."""
    theirs, ours = source.extents, reader.extents
    yield theirs, ours
    if "einsum" in (source.kind, reader.kind):
        yield [each for each in theirs if each.width > 1], [each for each in ours if each.width > 1]
    if any(extent.is_window for extent in ours):
        return
    if "einsum" in (source.kind, reader.kind):
        # Axes are either split or merged: to do both is more likely a transposition, or a slip.
        cuts, own_cuts = ({1, *accumulate(each.widths, mul)} for each in (source, reader))
        if (cuts <= own_cuts or own_cuts <= cuts) and not _may_have_heads(source, reader):
            yield [merged(theirs)], [merged(ours)]
    elif source.kind == "gemm":
        yield _as_matrix(source), _as_matrix(reader)
    else:
        if reader.kind == "gemm" or math.prod(reader.widths[2:]) == 1:
            yield [theirs[0], merged(theirs[1:])], _as_matrix(reader)
        if reader.kind == "gemm":
            yield _as_matrix(source), _as_matrix(reader)


def _as_matrix(layout: Layout) -> list[Extent]:
    """Rows and columns. An image has a row for each pixel."""
    extents = layout.extents
    if layout.kind == "conv":
        return [merged([extents[0], *extents[2:]]), extents[1]]
    return [merged(extents[:-1]), *extents[-1:]]


def _may_have_heads(one: Layout, other: Layout) -> bool:
    """Whether one end is a matrix and the other a batched product."""
    return any(a.is_batched and len(b.extents) == 2 for a, b in ((one, other), (other, one)))


def _with_heads(source: Layout, reader: Layout, heads: int | None) -> Iterator[Reading]:
    """The ways to split a matrix's columns into the heads of a batched product, or to merge them again.

    The matrix is (batch, tokens) by (heads, group, channels), and the product (batch, heads) times
    (group, tokens) by channels. The group is the query heads that share one head of keys and values.
    """
    if not _may_have_heads(source, reader):
        return
    is_split = reader.is_batched
    flat, batched = (source, reader) if is_split else (reader, source)
    (rows, columns), (products, _, channels) = flat.widths, batched.widths
    known = source.heads if source.heads and not is_split else heads
    for count in [known] if known else range(1, min(products, _MOST_HEADS) + 1):
        batch, group = max(products // count, 1), columns // (count * channels)
        tokens = rows // batch
        made = (batch * tokens, count * group * channels), (batch * count, group * tokens, channels)
        if made == (flat.widths, batched.widths):
            sizes = {"b": batch, "h": count, "g": group, "t": tokens, "c": channels}
            ends = _factors(flat, ("bt", "hgc"), sizes), _factors(batched, ("bh", "gt", "c"), sizes)
            links = links_by_label(*(ends if is_split else ends[::-1]))
            yield Reading((tuple(sorted(links)),), *((count, group) if is_split else ()))


def _factors(layout: Layout, labels: Sequence[str], sizes: dict[str, int]) -> list[list[tuple[str, int]]]:
    """The factors of each of the tensor's axes, given those of each extent."""
    by_place = {extent.parts[0][0]: own for extent, own in zip(layout.extents, labels, strict=True)}
    return [[(label, sizes[label]) for label in by_place.get(place, "")] for place in range(len(labels))]


def _concatenations(sources: Sequence[Layout], reader: Layout) -> list[Reading]:
    """An image's sources lie along its channels, and any other tensor's along whichever axis they fill."""
    found = []
    for position in [1] if reader.kind == "conv" else reversed(range(len(reader.extents))):
        shares = [_share(source, reader, position) for source in sources]
        if all(shares) and sum(share[0] for share in shares if share) == reader.widths[position]:
            found.append(Reading(tuple(share[1] for share in shares if share)))
    return found


def _share(source: Layout, reader: Layout, position: int) -> tuple[int, tuple[Link, ...]] | None:
    """How much of the reader's axis in `position` a source fills, and its links on the other axes."""
    across = reader.with_width(position, 1).words
    for width in filter(None, (*source.widths[position : position + 1], source.words // across)):
        for theirs, ours in _alignments(source, reader.with_width(position, width)):
            if (links := links_by_position(theirs, ours)) is not None:
                return width, tuple(link for link in links if link.axis != _NO_AXIS)
    return None
