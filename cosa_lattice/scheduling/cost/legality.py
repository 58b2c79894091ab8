"""Whether the hardware can run a mapping, and whether the mapping obeys the user's constraints."""

from __future__ import annotations

import math
from collections.abc import Iterator

from cosa_lattice.scheduling.data.constraints import (
    CapacityShare,
    Constraint,
    Factor,
    LoopOrder,
    MinUtilisation,
    Split,
)
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.workload import Tensor
from cosa_lattice.scheduling.mapspace.mesh import obeys_split
from cosa_lattice.scheduling.mapspace.space import Mapspace


def faults(space: Mapspace, mapping: Mapping) -> list[str]:
    """Why the mapping is illegal: the level, the tensor, and what it needs against what there is."""
    return list(_naming_faults(space, mapping)) or [
        *_coverage_faults(space, mapping),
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


def _coverage_faults(space: Mapspace, mapping: Mapping) -> Iterator[str]:
    for dimension, covered in mapping.extents(0, tuple(space.sizes)).items():
        if covered not in space.sizes[dimension]:
            size = space.workload.sizes[dimension]
            yield f"the factors of {dimension} multiply to {covered}, but the layer has {dimension}={size}"
    for tensor in space.workload.tensors:
        if tensor.name not in mapping.levels[0].keeps:
            yield f"{mapping.levels[0].level} is the outermost level, so it must keep {tensor.name}"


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
        if level.usable_bits is None:
            continue
        tiles = kept_tiles(space, mapping, index)
        bits = sum(words * space.bits(tensor, index) for tensor, words in tiles.items())
        if bits > level.usable_bits:
            each = ", ".join(f"{tensor.name} {words}" for tensor, words in tiles.items())
            whole_words = all(space.bits(tensor, index) == level.word_bits for tensor in tiles)
            unit, size = ("words", level.word_bits) if whole_words else ("bits", 1)
            buffering = f" for each of {level.buffering:g} buffers" if level.buffering > 1 else ""
            yield (
                f"{level.name} needs {bits // size} {unit} for its tiles (words: {each}), "
                f"but has {level.usable_bits // size}{buffering}"
            )


def kept_tiles(space: Mapspace, mapping: Mapping, index: int) -> dict[Tensor, int]:
    """The words in the tile of each tensor that a level keeps."""
    extents = mapping.extents(index, tuple(space.sizes))
    keeps = mapping.levels[index].keeps
    return {tensor: tensor.words(extents) for tensor in space.workload.tensors if tensor.name in keeps}


def disobeyed(space: Mapspace, mapping: Mapping) -> list[Constraint]:
    """The dataflow constraints that the mapping breaks."""
    return [rule for rule in space.constraints if not _obeys(space, mapping, rule)]


def disobeyed_notes(space: Mapspace, mapping: Mapping) -> tuple[str, ...]:
    """A note for each dataflow constraint that the mapping breaks."""
    return tuple(f"The mapping does not obey this constraint: {rule}." for rule in disobeyed(space, mapping))


def _obeys(space: Mapspace, mapping: Mapping, rule: Constraint) -> bool:
    if isinstance(rule, MinUtilisation):
        return mapping.instances(space.depth) >= rule.fraction * space.accelerator.mac_count - 1e-9
    index = space.accelerator.index(rule.level)
    level = mapping.levels[index]
    if isinstance(rule, Factor):
        size = mapping.factor(rule.dimension, index, rule.kind)
        wanted = rule.size or space.workload.sizes.get(rule.dimension, 1)
        return {"=": size == wanted, "<=": size <= wanted, ">=": size >= wanted}[rule.relation]
    if isinstance(rule, LoopOrder):
        return follows([loop.dimension for loop in level.temporal if loop.size > 1], rule.innermost)
    if isinstance(rule, Split):
        return obeys_split(rule, space.sizes, (level.spatial_x, level.spatial_y))
    if isinstance(rule, CapacityShare):
        tiles, named = kept_tiles(space, mapping, index), space.workload.tensors_called(rule.tensor)
        limits = [(tiles.get(tensor, 0), space.tile_limit(tensor, index)) for tensor in named]
        return all(limit is None or words <= limit for words, limit in limits)
    return all((tensor.name in level.keeps) == kept for tensor, kept in space.keeps_set_by(rule))


def follows(loops: list[str], innermost: tuple[str, ...]) -> bool:
    """Whether the loops, innermost first, begin with those of them that `innermost` lists, in its order."""
    prescribed = [name for name in innermost if name in loops]
    return loops[: len(prescribed)] == prescribed


def allowed(space: Mapspace, mapping: Mapping) -> bool:
    """Whether the mapping is legal and obeys every dataflow constraint."""
    return not faults(space, mapping) and not disobeyed(space, mapping)
