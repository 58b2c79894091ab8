"""The links of an edge whose two ends list the same axes in the same order."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cosa_lattice.scheduling.data.graph import Link
from cosa_lattice.scheduling.data.workload import Axis, Tensor, Workload, axis_width, is_plain


class Extent(NamedTuple):
    """An axis as a user thinks of it. It may be several of a tensor's: channels are groups times a group's.

    Attributes:
        parts: The place in the tensor and the width of each of those, outermost first.
        padding: The most positions that it may have beyond those of its source.
        unread: The most positions of its source that it may leave out.
    """

    parts: tuple[tuple[int, int], ...]
    padding: int = 0
    unread: int = 0

    @property
    def width(self) -> int:
        """Its positions."""
        return math.prod(width for _, width in self.parts)

    @property
    def is_window(self) -> bool:
        """Whether its source may have another width."""
        return bool(self.padding or self.unread)


def extents_of(layer: Workload, tensor: Tensor) -> tuple[Extent, ...]:
    """An extent for each axis of one of a layer's tensors."""
    return tuple(
        Extent(((place, axis_width(axis, layer.sizes)),), *_slack(layer, axis))
        for place, axis in enumerate(tensor.axes)
    )


def _slack(layer: Workload, axis: Axis) -> tuple[int, int]:
    """A window may pad each side by its filter's span less one, and leave less than a stride unread."""
    strides = [] if is_plain(axis) else [step for name, step in axis if name in layer.output.dimensions]
    if not strides or axis in layer.output.axes:
        return 0, 0
    span = axis_width(tuple(term for term in axis if term[0] not in layer.output.dimensions), layer.sizes)
    return 2 * (span - 1), min(strides) - 1


def merged(extents: Sequence[Extent]) -> Extent:
    """Several extents as one, the first outermost."""
    return Extent(tuple(part for extent in extents for part in extent.parts))


def links_by_position(source: Sequence[Extent], reader: Sequence[Extent]) -> tuple[Link, ...] | None:
    """The links of each extent with that in the same position; None if the shapes do not meet."""
    if len(source) != len(reader):
        return None
    links: list[Link] = []
    for theirs, ours in zip(source, reader, strict=True):
        if not -ours.unread <= ours.width - theirs.width <= ours.padding:
            return None
        if not ours.is_window:
            links += reshape_links(theirs, ours)
        elif wide := [place for place, width in theirs.parts if width == theirs.width > 1]:
            links.append(Link(wide[0], 1, ours.parts[0][0], 1, theirs.width))
    return tuple(sorted(links))


def reshape_links(source: Extent, reader: Extent) -> Iterator[Link]:
    """The factors that two extents of one width have in common, where both count their words in one order."""
    for source_axis, source_outer, source_end in _bounds(source):
        for axis, outer, end in _bounds(reader):
            first, last = math.lcm(source_outer, outer), math.gcd(source_end, end)
            if last > first and last % first == 0:
                yield Link(source_axis, first // source_outer, axis, first // outer, last // first)


def _bounds(extent: Extent) -> Iterator[tuple[int, int, int]]:
    """Each part's place, with the product of the widths outside it, and that times its own."""
    outer = 1
    for place, width in extent.parts:
        yield place, outer, outer * width
        outer *= width


def shape_text(extents: Sequence[Extent], as_reader: bool = False) -> str:
    """A shape for a message. A reader's window gives the widths of the sources that it can read."""
    widths = (
        f"{max(each.width - each.padding, 1)} to {each.width + each.unread}"
        if as_reader and each.is_window
        else str(each.width)
        for each in extents
    )
    return f"[{', '.join(widths)}]"
