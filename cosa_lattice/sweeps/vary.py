"""Reads `LEVEL.KEY=A,B,C` into a grid of designs."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sized
from collections.abc import Mapping as Table
from dataclasses import replace
from itertools import islice
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.quantities import size_bits
from cosa_lattice.formats.common.rates import words_per_cycle
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import did_you_mean, excerpt, normal_key
from cosa_lattice.formats.native.accelerator import fanout
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level
from cosa_lattice.sweeps.grid import FIELD_OF_KEY, Grid, VariedKey

Vary = Table[str, Any] | Iterable[str] | str
"""The values of each `LEVEL.KEY`, or the text of one or more `--vary` flags."""

MOST_DESIGNS = 100_000

_EXAMPLE = "GlobalBuffer.capacity=32KiB,64KiB"


def read_grid(base: Accelerator, vary: Vary, remarks: Remarks) -> Grid:
    """The grid that `vary` makes of `base`, with every value checked."""
    given = [(name, _listed(name, values)) for name, values in _pairs(vary)]
    if not given:
        raise InputError(f"nothing is varied; give at least one setting, such as {_EXAMPLE}")
    limits.check(math.prod(len(values) for _, values in given), MOST_DESIGNS, "designs")
    variations: dict[str, VariedKey] = {}
    for name, values in given:
        variation = _variation(base, name, values, remarks)
        if variations.setdefault(variation.name, variation) is not variation:
            raise InputError(f"{variation.name} is varied twice; give all its values in one list")
    return Grid(base, tuple(variations.values()))


def _pairs(vary: Vary) -> Iterator[tuple[str, Any]]:
    if isinstance(vary, Table):
        yield from ((str(name), values) for name, values in vary.items())
        return
    for setting in [vary] if isinstance(vary, str) else vary:
        name, _, values = str(setting).rpartition("=")
        if not name:
            raise InputError(f"cannot vary {excerpt(setting)}; write LEVEL.KEY=A,B,C, as in {_EXAMPLE}")
        yield name, values


def _listed(name: str, values: Any) -> list[str]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = _spelt(values).split(",")
    if isinstance(values, Sized):
        limits.check(len(values), MOST_DESIGNS, "designs")
    texts = [text for value in islice(values, MOST_DESIGNS + 1) if (text := _spelt(value))]
    if not texts:
        raise InputError(f"{name} is given no value; list some, as in {_EXAMPLE}")
    return texts


def _spelt(value: Any) -> str:
    if isinstance(value, tuple | list):
        return "x".join(map(str, value))
    return "unlimited" if value is None else str(value).strip()


def _variation(base: Accelerator, name: str, texts: list[str], remarks: Remarks) -> VariedKey:
    level, key = _target(base, name)
    spellings: dict[Any, str] = {}
    for text in texts:
        try:
            value = _value(level, key, text, base.clock_hz)
            replace(level, **{FIELD_OF_KEY[key]: value})  # a level checks itself
        except InputError as error:
            raise InputError(f"cannot vary {level.name}.{key} to {excerpt(text)}: {error.message}") from None
        if value in spellings:
            remarks.warn(f"{level.name}.{key} has {spellings[value]} again, as {text}; it is taken once")
        spellings.setdefault(value, text)
    return VariedKey(level.name, key, {text: value for value, text in spellings.items()})


def _target(base: Accelerator, name: str) -> tuple[Level, str]:
    level_name, _, key = (part.strip() for part in name.rpartition("."))
    if normal_key(key) in ("clock", "clock_hz"):
        raise InputError(
            "cannot vary the clock: a sweep counts in cycles, which a clock changes only through bandwidths "
            "that are given a second. Vary those, as in DRAM.shared_bandwidth=12.8GB/s,25.6GB/s"
        )
    if not level_name:
        raise InputError(f"cannot vary {excerpt(name)}; write LEVEL.KEY=A,B,C, as in {_EXAMPLE}")
    names = [level.name for level in base.levels]
    alike = [level for level in base.levels if level.name == level_name] or [
        level for level in base.levels if level.name.lower() == level_name.lower()
    ]
    if len(alike) != 1:
        raise InputError(
            f"cannot vary {excerpt(name)}: {base.name} has no level {excerpt(level_name)}."
            f"{did_you_mean(level_name, names)} Its levels are {', '.join(names)}."
        )
    key = "fanout" if normal_key(key) == "fan_out" else normal_key(key)
    if key not in FIELD_OF_KEY:
        advice = "" if key == "bandwidth" else did_you_mean(key, FIELD_OF_KEY)
        raise InputError(f"cannot vary {excerpt(name)}.{advice} The keys are {', '.join(FIELD_OF_KEY)}.")
    return alike[0], key


def _value(level: Level, key: str, text: str, hz: float | None) -> Any:
    if key == "capacity":
        return size_bits(text, level.word_bits)
    if key == "fanout":
        return fanout(text)
    return None if text.lower() in ("unlimited", "inf") else words_per_cycle(text, level.word_bits, hz)
