"""Window axes such as `2*P + R`, whose sizes are no products: each case gets a binary and its exact value."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from cosa_lattice.scheduling.cost.model import distinct_offsets
from cosa_lattice.scheduling.data.workload import Axis, Tensor, axis_width
from cosa_lattice.scheduling.formulations.common.builder import Linear, is_one, log, total
from cosa_lattice.scheduling.formulations.common.loop_order import LevelOrder
from cosa_lattice.scheduling.formulations.common.tiling import Tiling
from cosa_lattice.scheduling.mapspace.space import Slot

# The effort of a case that is looked at and passed over.
_COST_OF_LOOKING = 0.05


@dataclass(frozen=True)
class Slide:
    """The first loop above a level, of this `size`, with `stride` tiles unrolled between its steps."""

    dimension: str
    size: int
    stride: int
    saving: float


@dataclass(frozen=True)
class Tile:
    """The logarithms of a tile's size, and of what overlap between successive tiles saves.

    Overlap is not modelled for a tile too large to keep. It would save at most `log_unlisted_overlap`.
    """

    log_words: Linear
    log_overlap: Linear
    log_unlisted_overlap: Linear


def is_plain(axis: Axis) -> bool:
    return len(axis) == 1 and axis[0][1] == 1


def tile(tiling: Tiling, tensor: Tensor, index: int, orders: Sequence[LevelOrder] = ()) -> Tile:
    """A tensor's tile at a level. Overlap is modelled if the `orders` of the levels above are given."""
    slots = tiling.slots_from(index)
    limit = tiling.space.tile_limit(tensor, index) or math.inf
    must_fit = tiling.space.keep_choices(tensor, index) == {True}
    widths, savings, unlisted = [], [], []
    for axis in tiling.space.axes(tensor):
        if is_plain(axis):
            widths.append(log_width(tiling, axis, slots))
            continue
        cases: list[tuple[dict[str, int], Slide | None]] = []
        for extents in _extent_cases(tiling, axis, index):
            fits, before = axis_width(axis, extents) <= limit, len(cases)
            if fits or not must_fit:
                cases.append((extents, None))
            if fits and orders:
                cases += [(extents, slide) for slide in _slides(tiling, axis, extents, orders)]
            tiling.effort.spend(len(cases) - before + _COST_OF_LOOKING)
        chosen = _choose_extents(tiling, axis, slots, [extents for extents, _ in cases], tensor.name, index)
        widths.append(
            total(log(axis_width(axis, case[0])) * on for case, on in zip(cases, chosen, strict=True))
        )
        unlisted += [
            log(_most_overlap(axis, extents)) * on
            for (extents, _), on in zip(cases, chosen, strict=True)
            if axis_width(axis, extents) > limit
        ]
        slides = [(slide, on) for (_, slide), on in zip(cases, chosen, strict=True) if slide]
        savings += [log(slide.saving) * on for slide, on in slides]
        for name, _ in axis:
            if own := [(slide, on) for slide, on in slides if slide.dimension == name]:
                _slide_comes_first(tiling, name, own, orders)
    return Tile(total(widths), total(savings), total(unlisted))


def _most_overlap(axis: Axis, extents: dict[str, int]) -> float:
    """No slide saves more than the width over the shortest step."""
    return max(1.0, axis_width(axis, extents) / min(stride * extents[name] for name, stride in axis))


def tile_fits(tiling: Tiling, tensor: Tensor, index: int, tile: Tile) -> int:
    """A kept tile fits its level, or its share of it. Returns the size of the whole tensor."""
    space, where = tiling.space, (tiling.names[index], tensor.name)
    whole = tensor.words({name: max(sizes) for name, sizes in space.sizes.items()})
    limit, kept = space.tile_limit(tensor, index), tiling.keep[tensor.name, index]
    if limit is not None and limit < whole:
        room = log(limit or 0.5)
        tiling.builder.at_most(tile.log_words, room + (log(whole) - room) * (1 - kept), "tile_fits", *where)
        if is_one(kept) and limit:
            alone = [axis[0][0] for axis in space.axes(tensor) if len(axis) == 1]
            tiling.product_fits(alone, tiling.slots_from(index), limit, "tile_primes", *where)
    return whole


def log_width(tiling: Tiling, axis: Axis, slots: list[Slot]) -> Linear:
    """How wide an axis is under the loops in `slots`."""
    if is_plain(axis):
        return total(tiling.log_loop(axis[0][0], *slot) for slot in slots)
    tiling.effort.spend(math.prod(len(tiling.space.extents(name)) for name, _ in axis))
    cases = list(_extent_cases(tiling, axis, None))
    chosen = _choose_extents(tiling, axis, slots, cases, "width", 0)
    return total(log(axis_width(axis, extents)) * on for extents, on in zip(cases, chosen, strict=True))


def _extent_cases(tiling: Tiling, axis: Axis, index: int | None) -> Iterator[dict[str, int]]:
    """The extents that the axis's dimensions can have at a level, or anywhere."""
    space, options = tiling.space, {}
    for name, _ in axis:
        largest = math.inf if index is None else space.largest_extent(name, index)
        options[name] = [
            size for size in (space.sizes[name] if index == 0 else space.extents(name)) if size <= largest
        ]
    return (dict(zip(options, sizes, strict=True)) for sizes in product(*options.values()))


def _choose_extents(
    tiling: Tiling, axis: Axis, slots: list[Slot], cases: list[dict[str, int]], label: str, index: int
) -> list[Linear]:
    chosen = tiling.builder.one_of(len(cases), "window", tiling.names[index], label, axis[0][0])
    for name, _ in axis:
        options = [(extents[name], on) for extents, on in zip(cases, chosen, strict=True)]
        tiling.tie(name, slots, options, "window_extent", always=True)
    return chosen


def _slides(
    tiling: Tiling, axis: Axis, extents: dict[str, int], orders: Sequence[LevelOrder]
) -> Iterator[Slide]:
    """Each first loop under which successive tiles of these extents overlap."""
    width = axis_width(axis, extents)
    for name, coefficient in axis:
        sizes, extent = tiling.space.extents(name), extents[name]
        able = [order.index for order in orders if order.starts_with(name)]
        longest = max((tiling.largest[name, (index, "temporal")] for index in able), default=1)
        widest = math.prod(tiling.largest[name, (order.index, "spatial")] for order in orders)
        for stride in sizes:
            step = coefficient * extent * stride
            if step >= width or stride > widest:
                break
            tiling.effort.spend()
            for size in sizes[1:]:
                if size <= longest and tiling.space.divides(extent * stride * size, name):
                    yield Slide(name, size, stride, size * width / (width + (size - 1) * step))


def _slide_comes_first(
    tiling: Tiling, name: str, slides: list[tuple[Slide, Linear]], orders: Sequence[LevelOrder]
) -> None:
    """The chosen slide is the first loop of some level above, and those between have no temporal loop."""
    builder, below = tiling.builder, tiling.names[len(orders)]
    sources = {
        order.index: builder.binary("slide_from", below, name, tiling.names[order.index])
        for order in orders
        if order.starts_with(name)
    }
    builder.equal(total(sources.values()), total(on for _, on in slides), "one_slide_source", below, name)
    longest = max(slide.size for slide, _ in slides)
    log_stride = total(log(slide.stride) * on for slide, on in slides)
    lengths = []
    for index, on in sources.items():
        where = (below, name, tiling.names[index])
        builder.at_most(on, total(orders[index].starts_with(name)), "slide_is_first", *where)
        lengths.append(builder.variable("slide_length", *where))
        builder.at_most(lengths[-1], tiling.log_loop(name, index, "temporal"), "slide_length", *where, "size")
        builder.at_most(lengths[-1], log(longest) * on, "slide_length", *where, "source")
        between = range(index, len(orders))
        widest = min(
            max(tiling.space.sizes[name]), math.prod(tiling.largest[name, (at, "spatial")] for at in between)
        )
        if widest > 1:
            unrolled = tiling.log_loops([name], between, ["spatial"])
            builder.at_most(unrolled, log_stride + log(widest) * (1 - on), "slide_stride", *where)
    builder.at_most(
        total(log(slide.size) * on for slide, on in slides), total(lengths), "slide_size", below, name
    )
    for order in orders:
        if passing := [on for index, on in sources.items() if index < order.index]:
            for other in order.dimensions:
                tiling.forbid(other, (order.index, "temporal"), total(passing), "nothing_before_slide")


@dataclass(frozen=True)
class Fanout:
    """How many different tiles a fan-out holds, and by dimension the binaries that make some coincide."""

    log_distinct_tiles: Linear
    coinciding: dict[str, list[Linear]]


def fanout(tiling: Tiling, tensor: Tensor, index: int) -> Fanout:
    parts = []
    coinciding: dict[str, list[Linear]] = {}
    for axis in tiling.space.axes(tensor):
        parts += [tiling.log_loop(name, index, "spatial") for name, _ in axis]
        unrollable = tuple(term for term in axis if tiling.largest[term[0], (index, "spatial")] > 1)
        if len(unrollable) > 1:
            savings = _coincidences(tiling, tensor, unrollable, index)
            parts += [-log(saving) * on for saving, on in savings]
            coinciding |= {name: [on for _, on in savings] for name, _ in unrollable}
    return Fanout(total(parts), coinciding)


def _coincidences(tiling: Tiling, tensor: Tensor, axis: Axis, index: int) -> list[tuple[float, Linear]]:
    """Each way for spatial loops on one axis to reach the same tile twice: what it saves, and its binary."""
    space, builder = tiling.space, tiling.builder
    choices = []
    for name, _ in axis:
        sizes = space.extents(name)
        inside = space.largest_extent(name, index + 1) if index + 1 < space.depth else 1
        unrolled = tiling.largest[name, (index, "spatial")]
        pairs = product([e for e in sizes if e <= inside], [s for s in sizes if s <= unrolled])
        choices.append([(e, s) for e, s in pairs if space.divides(e * s, name)])
    tiling.effort.spend(_COST_OF_LOOKING * math.prod(map(len, choices)))
    cases = []
    for case in product(*choices):
        loops = tuple((stride * extent, size) for (_, stride), (extent, size) in zip(axis, case, strict=True))
        instances = math.prod(size for _, size in case)
        tiling.effort.spend()
        if instances <= space.fanout(index) and (distinct := distinct_offsets(loops)) < instances:
            tiling.effort.spend(1)
            cases.append(
                (case, instances / distinct, builder.binary("coincide", tiling.names[index], tensor.name))
            )
    if cases:
        builder.at_most(
            total(on for _, _, on in cases), 1, "one_coincidence", tiling.names[index], tensor.name
        )
        for place, (name, _) in enumerate(axis):
            spatial: list[Slot] = [(index, "spatial")]
            for part, slots in enumerate([tiling.slots_from(index + 1), spatial]):
                options = [(case[place][part], on) for case, _, on in cases]
                tiling.tie(name, slots, options, "coincidence", always=False)
    return [(saving, on) for _, saving, on in cases]
