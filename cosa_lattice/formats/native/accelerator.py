"""The `accelerator` key: levels, outermost first, the MAC and any vector unit."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields, described, flag, integer, number
from cosa_lattice.formats.common.quantities import size_bits, size_text
from cosa_lattice.formats.common.rates import clock_hz, clock_text, words_per_cycle
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.tree import errors_at
from cosa_lattice.formats.native import constraints
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level, Mac, Macro, VectorUnit
from cosa_lattice.scheduling.data.constraints import Constraint
from cosa_lattice.scheduling.data.technology import technology_name

_BANDWIDTH_KEYS = ("read_bandwidth", "write_bandwidth", "shared_bandwidth")
_FIGURE_KEYS = ("read_pj", "write_pj", "update_pj", "area_um2", "leak_pj")
_PLAIN_KEYS = {
    **dict.fromkeys(_FIGURE_KEYS, number),
    **dict.fromkeys((*_BANDWIDTH_KEYS, "buffering"), number),
    **dict.fromkeys(("block", "cluster"), integer),
    **dict.fromkeys(("dram", "gated", "overlap"), flag),
}
_LEVEL_KEYS = (
    "name",
    "capacity",
    "word_bits",
    "fanout",
    *_PLAIN_KEYS,
    "tensor_bits",
    "macros",
    *constraints.LEVEL_KEYS,
)
_MAC_KEYS = ("name", "word_bits", "energy_pj", "cycles", "sum_bits", "area_um2", "leak_pj", "gated")
_VECTOR_KEYS = ("name", "lanes", "energy_pj", "area_um2", "leak_pj")
_KEYS = (
    "name",
    "clock",
    "technology",
    "word_bits",
    "levels",
    "mac",
    "vector",
    "span_mesh",
    "narrow_sums",
    "min_utilisation",
    "constraints",
)


def read(value: Any, origin: Origin, remarks: Remarks, clock: float | None = None) -> Accelerator:
    """The accelerator under the `accelerator` key, with the constraints written inside it.

    Bandwidths that are given a second are read at `clock`, if that is to replace the accelerator's own.
    """
    fields = Fields(value, "the accelerator", origin, _KEYS)
    word_bits = fields.integer("word_bits", Level.word_bits)
    hz = fields.read("clock", clock_hz, None)
    entries = fields.sequence("levels")
    limits.check(len(entries), limits.LEVELS, "levels", fields.at("levels"))
    levels: dict[str, Level] = {}
    rules: list[Constraint] = []
    unsized = []
    for entry, place in entries.located():
        keys = Fields(entry, described("level", entry), place, _LEVEL_KEYS)
        level = _level(keys, word_bits, clock or hz)
        if levels.setdefault(level.name, level) is not level:
            raise InputError(f"two levels are named {level.name}; rename one", place)
        rules += constraints.read_on_level(keys, level.name)
        unsized += [] if "word_bits" in keys or "word_bits" in fields else [level.name]
    if unsized:
        remarks.note(f"No word_bits for {', '.join(unsized)}: a word is {word_bits} bits.")
    rules += constraints.read_utilisation(fields)
    if "constraints" in fields:
        for entry, place in fields.sequence("constraints").located():
            rules += constraints.read_entry(entry, place, list(levels))
    name, mac = fields.text("name", Path(origin.file).stem), _mac(fields, word_bits)
    flags = fields.flag("span_mesh", True), fields.flag("narrow_sums", False)
    technology, vector = fields.read("technology", technology_name, None), _vector(fields)
    with errors_at(origin):
        return Accelerator(
            name,
            tuple(levels.values()),
            mac,
            tuple(rules),
            *flags,
            clock_hz=hz,
            technology=technology,
            vector=vector,
        )


def _level(fields: Fields, default_word_bits: int, hz: float | None) -> Level:
    word_bits = fields.integer("word_bits", default_word_bits)
    kinds = _PLAIN_KEYS | dict.fromkeys(_BANDWIDTH_KEYS, lambda rate: words_per_cycle(rate, word_bits, hz))
    given: dict[str, Any] = {key: fields.read(key, kind) for key, kind in kinds.items() if key in fields}
    with errors_at(fields.origin):
        return Level(
            name=fields.text("name"),
            capacity_bits=fields.read("capacity", lambda size: size_bits(size, word_bits), None),
            word_bits=word_bits,
            fanout=fields.read("fanout", fanout, (1, 1)),
            tensor_bits=fields.each("tensor_bits", number),
            macros=_macros(fields, word_bits),
            **given,
        )


def _macros(level: Fields, word_bits: int) -> tuple[Macro, ...]:
    macros: dict[int, Macro] = {}
    for entry, place in level.sequence("macros").located() if "macros" in level else ():
        fields = Fields(entry, f"a macro of {level.what}", place, ("capacity", *_FIGURE_KEYS))
        bits = fields.read("capacity", lambda size: size_bits(size, word_bits))
        if bits in macros:
            raise InputError(f"{level.what} has two macros of {size_text(bits)}; keep one", place)
        with errors_at(place):
            macros[bits] = Macro(bits, **{key: fields.number(key, None) for key in _FIGURE_KEYS})
    return tuple(macros.values())


def fanout(value: Any) -> tuple[int, int]:
    """A fan-out as X by Y, from `16`, `[4, 4]` or `4x4`."""
    if isinstance(value, str):
        value = re.split("[xX]", value)
    sides = [integer(side) for side in (value if isinstance(value, list) else [value])]
    if len(sides) not in (1, 2):
        raise InputError("give a number of instances, or a mesh as [X, Y]")
    limits.check(max(sides), limits.DIMENSION_SIZE, "instances")
    return sides[0], sides[1] if len(sides) == 2 else 1


def _mac(accelerator: Fields, word_bits: int) -> Mac:
    if "mac" not in accelerator:
        return Mac(word_bits=word_bits)
    fields = Fields(accelerator.mapping("mac"), "the MAC", accelerator.at("mac"), _MAC_KEYS)
    with errors_at(fields.origin):
        return Mac(
            fields.text("name", Mac.name),
            fields.integer("word_bits", word_bits),
            fields.number("energy_pj", None),
            fields.integer("cycles", Mac.cycles),
            fields.integer("sum_bits", None),
            area_um2=fields.number("area_um2", None),
            leak_pj=fields.number("leak_pj", None),
            gated=fields.flag("gated", Mac.gated),
        )


def _vector(accelerator: Fields) -> VectorUnit | None:
    if "vector" not in accelerator:
        return None
    fields = Fields(accelerator.mapping("vector"), "the vector unit", accelerator.at("vector"), _VECTOR_KEYS)
    with errors_at(fields.origin):
        return VectorUnit(
            fields.integer("lanes"),
            fields.number("energy_pj", None),
            fields.number("area_um2", None),
            fields.number("leak_pj", None),
            fields.text("name", VectorUnit.name),
        )


def to_native(accelerator: Accelerator) -> dict[str, Any]:
    """An accelerator as the value of the `accelerator` key."""
    data: dict[str, Any] = {
        "name": accelerator.name,
        "levels": [_written_level(level) for level in accelerator.levels],
        "mac": _without_none(dataclasses.asdict(accelerator.mac) | {"gated": accelerator.mac.gated or None}),
    }
    if accelerator.vector:
        data["vector"] = _without_none(dataclasses.asdict(accelerator.vector))
    if accelerator.technology:
        data["technology"] = accelerator.technology
    if accelerator.clock_hz:
        data["clock"] = clock_text(accelerator.clock_hz)
    if not accelerator.span_mesh:
        data["span_mesh"] = False
    if accelerator.narrow_sums:
        data["narrow_sums"] = True
    if accelerator.constraints:
        data["constraints"] = constraints.to_native(accelerator.constraints)
    return data


def _written_level(level: Level) -> dict[str, Any]:
    x, y = level.fanout
    return _without_none(
        {
            "name": level.name,
            "capacity": None if level.capacity_bits is None else size_text(level.capacity_bits),
            "word_bits": level.word_bits,
            "fanout": [x, y] if y > 1 else x if x > 1 else None,
            **{key: getattr(level, key) for key in _PLAIN_KEYS if getattr(level, key) != getattr(Level, key)},
            "tensor_bits": dict(level.tensor_bits) or None,
            "macros": [_written_macro(macro) for macro in level.macros] or None,
        }
    )


def _written_macro(macro: Macro) -> dict[str, Any]:
    figures = {key: getattr(macro, key) for key in _FIGURE_KEYS}
    return _without_none({"capacity": size_text(macro.capacity_bits), **figures})


def _without_none(data: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in data.items() if value is not None}
