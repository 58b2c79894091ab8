"""Numbers as people write them: sizes such as `64 KiB`, and Kubernetes quantities such as `500m`."""

from __future__ import annotations

import math
import re
from fractions import Fraction
from functools import lru_cache
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.spelling import excerpt, normal_key_with_unit

_NUMBER = r"[-+]?(?:[0-9]++(?:_[0-9]++)*+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?"
_AMOUNT = re.compile(rf"({_NUMBER})\s*([A-Za-z]*)")
_RATIO = re.compile(r"([0-9]+)\s*/\s*(0*[1-9][0-9]*)")
_LARGEST = 10**30

_PREFIXES: dict[str, int | Fraction] = {
    "": 1,
    "K": 1000,
    **{prefix: Fraction(1, 1000**power) for power, prefix in enumerate("mun", 1)},
    **{prefix: 1000**power for power, prefix in enumerate("kMGTPE", 1)},
    **{f"{prefix}i": 1024**power for power, prefix in enumerate("KMGTPE", 1)},
}
_NAMED_UNITS = {
    "milli": _PREFIXES["m"],
    **{f"{prefix.lower()}b": size for prefix, size in _PREFIXES.items() if prefix[:1].isupper()},
}
_BITS = {
    **dict.fromkeys(("bit", "bits"), 1),
    **dict.fromkeys(("b", "byte", "bytes"), 8),
    **{f"{prefix}{unit}": 8 * 1024**power for power, prefix in enumerate("kmgt", 1) for unit in ("ib", "b")},
}


def number_and_unit(value: Any) -> tuple[Fraction, str] | None:
    """The exact number, and the unit that follows it."""
    found = None
    if isinstance(value, float):
        found = (_as_printed(value), "") if math.isfinite(value) else None
    elif isinstance(value, int | Fraction) and not isinstance(value, bool):
        found = Fraction(value), ""
    elif isinstance(value, str) and len(value) <= limits.NUMBER_CHARACTERS:
        if value.isdecimal() and value.isascii():  # the usual cell of a table, and far quicker
            found = Fraction(int(value)), ""
        elif match := _AMOUNT.fullmatch(value.strip()):
            found = Fraction(match[1]), match[2]
        elif match := _RATIO.fullmatch(value.strip()):
            found = Fraction(int(match[1]), int(match[2])), ""
    return found if found and abs(found[0]) <= _LARGEST else None


@lru_cache(1024, typed=True)
def _as_printed(value: float) -> Fraction:
    return Fraction(repr(value))


def exact_number(value: Any) -> Fraction | None:
    """A number, or text that is only a number or a ratio; otherwise `None`."""
    found = number_and_unit(value)
    return found[0] if found and not found[1] else None


def quantity(value: Any) -> Fraction:
    """An amount of a resource, exactly: `4`, `0.5`, `500m`, `64Gi` or `64 GiB`."""
    found = number_and_unit(value)
    if found is None or found[0] < 0 or found[1].removesuffix("B") not in _PREFIXES:
        raise InputError(f"{excerpt(value)} is no quantity; give 0 or more, such as 4, 0.5, 500m or 64Gi")
    return found[0] * _PREFIXES[found[1].removesuffix("B")]


def named_unit(name: str) -> int | Fraction | None:
    """The size of the unit that a resource's name ends in, if any: 2**30 for `memory_gib`."""
    return _NAMED_UNITS.get(normal_key_with_unit(name).rpartition("_")[2])


def resource_amount(name: str, value: Any) -> int | Fraction:
    """A `quantity` of a resource, in the unit that its name ends in, if any: `memory_mib: 2Gi` is 2,048."""
    if type(value) is int and 0 <= value <= _LARGEST:  # the usual amount in a state, and far quicker
        return value
    amount, unit = quantity(value), named_unit(name)
    if unit is None or exact_number(value) is not None:
        return amount
    if unit < 1 and value.strip().endswith(("k", "K")):  # thousands of thousandths
        return amount
    if not re.search(r"m$" if unit < 1 else r"(?:[MGTPEi]|[^mun]B)$", value.strip()):
        raise InputError(f"{excerpt(value)} has a unit that does not go with the name's; give a bare number")
    return amount / unit


def size_bits(value: Any, word_bits: int = 8) -> int:
    """A memory size in bits. As in Timeloop and in data sheets of on-chip memory, KB is 1,024 bytes."""
    units = {**_BITS, "word": word_bits, "words": word_bits}
    if word_bits == 8:  # bytes and words agree, so a bare number is clear
        units[""] = 8
    number, unit = number_and_unit(value) or (Fraction(-1), "")
    if number == 0:
        return 0
    if unit in ("b", "Kb", "Mb", "Gb"):
        raise InputError(f"{excerpt(value)} may be bits or bytes; write bits, B, KiB, MiB or GiB")
    if number < 0 or unit.lower() not in units:
        raise InputError(
            f"{excerpt(value)} is no size; give a unit, as in 64 KiB, 512 B, 128 words or 96 bits"
        )
    return int(number * units[unit.lower()])


def size_text(bits: int) -> str:
    """The shortest exact spelling that `size_bits` reads back."""
    for unit in ("GiB", "MiB", "KiB", "B"):
        if bits and bits % _BITS[unit.lower()] == 0:
            return f"{bits // _BITS[unit.lower()]} {unit}"
    return f"{bits} bits"


def plain_number(amount: Fraction | int | float) -> int | float | str:
    """A value for YAML or JSON that `quantity` reads back exactly."""
    if amount == int(amount):
        return int(amount)
    return (
        float(amount) if isinstance(amount, float) or Fraction(repr(float(amount))) == amount else str(amount)
    )
