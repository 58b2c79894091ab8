"""The `mapping` key: an entry for each level that has loops, or that keeps other tensors than it would."""

from __future__ import annotations

from typing import Any

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.fields import Fields, integer, one_of
from cosa_lattice.formats.common.tree import LocatedList, errors_at
from cosa_lattice.formats.native.constraints import level_name
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.binding import bypasses, constraints_on
from cosa_lattice.scheduling.data.mapping import LevelMapping, Loop, Mapping
from cosa_lattice.scheduling.data.workload import Workload

_LOOP_KEYS = ("temporal", "spatial_x", "spatial_y")
_KEYS = ("level", *_LOOP_KEYS, "keeps")


def read(entries: LocatedList, accelerator: Accelerator, layer: Workload) -> Mapping:
    """The mapping under the `mapping` key, with a level that it leaves out given no loops."""
    names = [level.name for level in accelerator.levels]
    given: dict[str, LevelMapping] = {}
    for entry, origin in entries.located():
        fields = Fields(entry, "the mapping", origin, _KEYS)
        level = fields.read("level", lambda value: level_name(names, value))
        if level in given:
            raise InputError(f"the mapping has two entries for {level}; merge them", origin)
        with errors_at(origin):
            keeps = _named(fields, layer) if "keeps" in fields else _allowed(accelerator, layer, level)
            given[level] = LevelMapping(level, keeps, *(_loops(fields, key, layer) for key in _LOOP_KEYS))
    return Mapping(
        tuple(given.get(name) or LevelMapping(name, _allowed(accelerator, layer, name)) for name in names)
    )


def _loops(fields: Fields, key: str, layer: Workload) -> tuple[Loop, ...]:
    loops = fields.each(key, integer)
    return tuple(Loop(one_of(dimension, layer.sizes, "dimension"), size) for dimension, size in loops.items())


def _named(fields: Fields, layer: Workload) -> tuple[str, ...]:
    known = [tensor.name for tensor in layer.tensors]
    kept: dict[str, None] = {}
    for name in fields.names("keeps"):
        kept |= dict.fromkeys(
            [each.name for each in layer.tensors_called(name)] or [one_of(name, known, "tensor")]
        )
    return tuple(kept)


def _allowed(accelerator: Accelerator, layer: Workload, level: str) -> tuple[str, ...]:
    """Every tensor that the accelerator's constraints do not send past the level."""
    passed = bypasses(constraints_on(accelerator, layer), layer)
    return tuple(tensor.name for tensor in layer.tensors if (level, tensor.name) not in passed)


def to_native(mapping: Mapping) -> list[dict[str, Any]]:
    """A mapping as the value of the `mapping` key."""
    return [
        {
            "level": level.level,
            **{key: dict(getattr(level, key)) for key in _LOOP_KEYS if getattr(level, key)},
            "keeps": list(level.keeps),
        }
        for level in mapping.levels
    ]
