"""Reads the name and the values of one varied key."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.fields import integer
from cosa_lattice.formats.common.quantities import size_bits
from cosa_lattice.formats.common.rates import words_per_cycle
from cosa_lattice.formats.common.spelling import did_you_mean, excerpt, normal_key
from cosa_lattice.formats.native.accelerator import fanout
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level
from cosa_lattice.sweeps.grid import DIM, FIELD_OF_KEY, LANES, VariedKey

EXAMPLE = "GlobalBuffer.capacity=32KiB,64KiB"

_CLOCK = ("clock", "clock_hz")


def dim_of(name: str) -> str | None:
    """The size of a network that `dim.NAME` or a bare `NAME` stands for. `None` for a key of the hardware."""
    owner, dot, rest = (part.strip() for part in name.partition("."))
    size = rest if dot else owner
    if (dot and owner.lower() != DIM) or _key(size) in (*FIELD_OF_KEY, LANES, *_CLOCK):
        return None
    return size or None


def target(base: Accelerator, name: str) -> tuple[str, str]:
    """The level, the vector unit or `dim`, and the key of it, that a user's `LEVEL.KEY` names."""
    if size := dim_of(name):
        return DIM, size
    owner, _, key = (part.strip() for part in name.rpartition("."))
    key = _key(key)
    if key in _CLOCK:
        raise InputError(
            "cannot vary the clock: a sweep counts in cycles, which a clock changes only through bandwidths "
            "that are given a second. Vary those, as in DRAM.shared_bandwidth=12.8GB/s,25.6GB/s"
        )
    if not owner:
        raise InputError(f"cannot vary {excerpt(name)}; write LEVEL.KEY=A,B,C, as in {EXAMPLE}")
    names = [level.name for level in base.levels]
    alike = [owner] if owner in names else [each for each in names if each.lower() == owner.lower()]
    is_vector = owner.lower() in ("vector", base.vector and base.vector.name.lower())
    if is_vector and (key == LANES or not alike):
        return _vector(base, name, key), LANES
    if len(alike) != 1:
        raise InputError(
            f"cannot vary {excerpt(name)}: {base.name} has no level {excerpt(owner)}."
            f"{did_you_mean(owner, names)} Its levels are {', '.join(names)}."
        )
    if key not in FIELD_OF_KEY:
        advice = "" if key == "bandwidth" else did_you_mean(key, FIELD_OF_KEY)
        raise InputError(f"cannot vary {excerpt(name)}.{advice} The keys are {', '.join(FIELD_OF_KEY)}.")
    return alike[0], key


def read_key(base: Accelerator, name: str, texts: Sequence[str]) -> VariedKey:
    """One key with every value checked. A value that comes again has the text that it first had."""
    owner, key = target(base, name)
    is_dim = dim_of(name) is not None
    spellings: dict[Any, str] = {}
    in_order = []
    for text in texts:
        value = size_of(name, text) if is_dim else _checked_value(base, owner, key, text)
        in_order.append(spellings.setdefault(value, text))
    values = {text: value for value, text in spellings.items()}
    return VariedKey(owner, key, values, texts=tuple(in_order), is_dim=is_dim)


def size_of(name: str, text: str) -> int:
    """One value of a network's size."""
    try:
        size = integer(text)
    except InputError:
        size = -1
    if size >= 0:
        return size
    if "." not in name:
        raise InputError(f"cannot vary {excerpt(name)}; write LEVEL.KEY=A,B,C, as in {EXAMPLE}")
    raise InputError(f"cannot vary {name} to {excerpt(text)}: a size is a whole number, 0 or more")


def _key(text: str) -> str:
    return "fanout" if normal_key(text) == "fan_out" else normal_key(text)


def _vector(base: Accelerator, name: str, key: str) -> str:
    if base.vector is None:
        raise InputError(
            f"cannot vary {excerpt(name)}: {base.name} has no vector unit; add `vector: {{lanes: 16}}` to it"
        )
    if key != LANES:
        raise InputError(f"cannot vary {excerpt(name)}. The one key of a vector unit is {LANES}.")
    return base.vector.name


def _checked_value(base: Accelerator, owner: str, key: str, text: str) -> Any:
    """A level and a vector unit check themselves."""
    try:
        if key == LANES and base.vector:
            return replace(base.vector, lanes=integer(text)).lanes
        level = base.levels[base.index(owner)]
        value = _value(level, key, text, base.clock_hz)
        replace(level, **{FIELD_OF_KEY[key]: value})
    except InputError as error:
        raise InputError(f"cannot vary {owner}.{key} to {excerpt(text)}: {error.message}") from None
    return value


def _value(level: Level, key: str, text: str, hz: float | None) -> Any:
    if key == "capacity":
        return size_bits(text, level.word_bits)
    if key == "fanout":
        return fanout(text)
    return None if text.lower() in ("unlimited", "inf") else words_per_cycle(text, level.word_bits, hz)
