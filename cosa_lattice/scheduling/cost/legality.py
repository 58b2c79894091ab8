"""Whether the hardware can run a mapping, and whether the mapping obeys the user's constraints."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from cosa_lattice.scheduling.cost.model import holds_unfinished_sums, splits_sums, words_at_home
from cosa_lattice.scheduling.data.binding import keeps_set_by
from cosa_lattice.scheduling.data.constraints import (
    CapacityShare,
    Constraint,
    Factor,
    LoopOrder,
    MinUtilisation,
    Split,
)
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.widths import exact
from cosa_lattice.scheduling.data.workload import Tensor, Workload
from cosa_lattice.scheduling.mapspace.mesh import obeys_split
from cosa_lattice.scheduling.mapspace.space import Mapspace


def faults(space: Mapspace, mapping: Mapping) -> list[str]:
    """Why the mapping is illegal: the level, the tensor, and what it needs against what there is."""
    return list(_naming_faults(space, mapping)) or [
        *_coverage_faults(space, mapping),
        *_sum_faults(space, mapping),
        *_fanout_faults(space, mapping),
        *_capacity_faults(space, mapping),
    ]


def _naming_faults(space: Mapspace, mapping: Mapping) -> Iterator[str]:
    names = [level.name for level in space.accelerator.levels]
    if [level.level for level in mapping.levels] != names:
        yield f"the mapping must have the levels {', '.join(names)}, in that order"
    tensors = {tensor.name for tensor in space.workload.tensors}
    for level in mapping.levels:
        for dimension, _ in level.temporal + level.spatial_x + level.spatial_y:
            if dimension not in space.sizes:
                yield f"{level.level} has a loop over {dimension}, which the layer lacks"
        for name in sorted({*level.keeps} - tensors):
            yield f"{level.level} keeps {name}, which the layer lacks"
    for name in sorted(tensors - {name for level in mapping.levels for name in level.keeps}):
        yield f"no level keeps {name}"


def _coverage_faults(space: Mapspace, mapping: Mapping) -> Iterator[str]:
    for dimension, covered in mapping.extents(0, tuple(space.sizes)).items():
        if covered not in space.sizes[dimension]:
            size = space.workload.sizes[dimension]
            yield f"the factors of {dimension} multiply to {covered}, but the layer has {dimension}={size}"


def _sum_faults(space: Mapspace, mapping: Mapping) -> Iterator[str]:
    output = space.workload.output.name
    if (home := mapping.home(output)) and splits_sums(covered_layer(space, mapping), mapping, home):
        level = mapping.levels[home].level
        yield f"{output} ends at {level}, whose instances hold parts of the same sums that nothing adds up"


def _fanout_faults(space: Mapspace, mapping: Mapping) -> Iterator[str]:
    for level, mapped in zip(space.accelerator.levels, mapping.levels, strict=True):
        for axis, loops, size in zip("XY", (mapped.spatial_x, mapped.spatial_y), level.fanout, strict=True):
            if (needed := math.prod(loop.size for loop in loops)) > size:
                unrolled = " ".join(f"{name}={factor}" for name, factor in loops if factor > 1)
                yield (
                    f"the spatial loops of {level.name} ({unrolled}) need {needed:,} instances along {axis}, "
                    f"but its fan-out has {size:,}"
                )


def _capacity_faults(space: Mapspace, mapping: Mapping) -> Iterator[str]:
    for index, level in enumerate(space.accelerator.levels):
        if (room := space.room(index)) is None:
            continue
        own = (tensor for tensor in space.workload.tensors if space.takes_room(tensor, index))
        tiles = kept_tiles(space, mapping, index, own)
        widths = {tensor: _tile_width(space, mapping, tensor, index) for tensor in tiles}
        bits = math.ceil(sum(words * exact(widths[tensor]) for tensor, words in tiles.items()))
        if bits > room:
            each = ", ".join(
                f"{tensor.name} {words}{_why_large(space, mapping, tensor, index)}"
                for tensor, words in tiles.items()
            )
            whole_words = all(width == level.word_bits for width in widths.values())
            unit, size = ("words", level.word_bits) if whole_words else ("bits", 1)
            buffering = f" for each of {level.buffering:g} buffers" if level.buffering > 1 else ""
            yield (
                f"{level.name} needs {bits // size} {unit} for its tiles (words: {each}), "
                f"but has {room // size}{buffering}"
            )


def _why_large(space: Mapspace, mapping: Mapping, tensor: Tensor, index: int) -> str:
    width = _tile_width(space, mapping, tensor, index)
    whole = " as this is its home and holds all of it" * (0 < index == mapping.home(tensor.name))
    return f" unfinished sums of {width} bits" * (width > space.bits(tensor, index)) + whole


def kept_tiles(
    space: Mapspace, mapping: Mapping, index: int, among: Iterable[Tensor] | None = None
) -> dict[Tensor, int]:
    """The words in the tile of each tensor that a level keeps. At its home, that is all that it serves.

    `among` narrows the tensors.
    """
    extents = mapping.extents(index, tuple(space.sizes))
    return {
        tensor: words_at_home(space.workload, mapping, tensor)
        if 0 < index == mapping.home(tensor.name)
        else tensor.words(extents)
        for tensor in (space.workload.tensors if among is None else among)
        if tensor.name in mapping.levels[index].keeps
    }


def _tile_width(space: Mapspace, mapping: Mapping, tensor: Tensor, index: int) -> float:
    """The bits that each word of a kept tile takes."""
    bits, wide = space.bits(tensor, index), space.widths.unfinished[index]
    may_be_wide = tensor is space.workload.output and wide > bits
    if may_be_wide and holds_unfinished_sums(covered_layer(space, mapping), mapping, index, space.member):
        return wide
    return bits


def covered_layer(space: Mapspace, mapping: Mapping) -> Workload:
    """The layer as the mapping pads it."""
    sizes = mapping.extents(0, tuple(space.sizes))
    return space.workload if sizes == space.workload.sizes else replace(space.workload, sizes=sizes)


def disobeyed(space: Mapspace, mapping: Mapping) -> list[Constraint]:
    """The dataflow constraints that the mapping breaks."""
    return [rule for rule in space.constraints if not _obeys(space, mapping, rule)]


def disobeyed_notes(space: Mapspace, mapping: Mapping) -> tuple[str, ...]:
    """A note for each dataflow constraint that the mapping breaks."""
    return tuple(f"The mapping does not obey this constraint: {rule}." for rule in disobeyed(space, mapping))


def _obeys(space: Mapspace, mapping: Mapping, rule: Constraint) -> bool:
    if isinstance(rule, MinUtilisation):
        in_use = mapping.instances(space.depth)
        return rule.least_of(space.accelerator.mac_count) <= in_use <= space.most_macs_in_use
    index = space.accelerator.index(rule.level)
    level = mapping.levels[index]
    if isinstance(rule, Factor):
        size = math.prod(mapping.factor(name, index, rule.kind) for name in rule.dimensions)
        wanted = rule.size or space.workload.sizes.get(rule.dimension, 1)
        return {"=": size == wanted, "<=": size <= wanted, ">=": size >= wanted}[rule.relation]
    if isinstance(rule, LoopOrder):
        return follows([loop.dimension for loop in level.temporal if loop.size > 1], rule.innermost)
    if isinstance(rule, Split):
        return obeys_split(rule, space.sizes, (level.spatial_x, level.spatial_y))
    if isinstance(rule, CapacityShare):
        tiles = kept_tiles(space, mapping, index, space.workload.tensors_called(rule.tensor))
        return all(_within_share(space, mapping, tensor, index, words) for tensor, words in tiles.items())
    return all((tensor.name in level.keeps) == kept for tensor, kept in keeps_set_by(rule, space.workload))


def _within_share(space: Mapspace, mapping: Mapping, tensor: Tensor, index: int, words: int) -> bool:
    unfinished = _tile_width(space, mapping, tensor, index) > space.bits(tensor, index)
    limit = space.tile_limit(tensor, index, unfinished=unfinished)
    return limit is None or words <= limit


def follows(loops: list[str], innermost: tuple[str, ...]) -> bool:
    """Whether the loops, innermost first, begin with those of them that `innermost` lists, in its order."""
    prescribed = [name for name in innermost if name in loops]
    return loops[: len(prescribed)] == prescribed


def away_from_home(space: Mapspace, mapping: Mapping) -> list[Tensor]:
    """The tensors that a legal mapping has start or end at another level than the mapspace does."""
    return [tensor for tensor in space.workload.tensors if mapping.home(tensor.name) != space.home(tensor)]


def allowed(space: Mapspace, mapping: Mapping) -> bool:
    """Whether the mapping is legal, obeys every dataflow constraint, and leaves each tensor its home."""
    return not (faults(space, mapping) or disobeyed(space, mapping) or away_from_home(space, mapping))
