"""Amounts a second, as people write them: a clock such as `1 GHz`, and a bandwidth such as `25.6 GB/s`."""

from __future__ import annotations

import math
import re
from decimal import Decimal
from fractions import Fraction
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.quantities import exact_number, number_and_unit
from cosa_lattice.formats.common.spelling import excerpt

_POWER_OF_TEN = {"GHz": 9, "MHz": 6, "kHz": 3, "Hz": 0}
_PER_SECOND = re.compile(r"(.*)(?:/ ?(?:s|sec|second)|ps)")
_PREFIXES = {
    "": 1,
    "k": 1000,
    **{prefix: 1000**power for power, prefix in enumerate("KMGTP", 1)},
    **{f"{prefix}i": 1024**power for power, prefix in enumerate("KMGTP", 1)},
}
_BITS: dict[str, int] = {
    prefix + unit: size * bits
    for prefix, size in _PREFIXES.items()
    for units, bits in ((("B", "byte", "bytes", "Byte", "Bytes"), 8), (("b", "bit", "bits"), 1))
    for unit in units
}


def clock_hz(value: Any) -> float:
    """A clock rate in Hz. It needs its unit, since a bare 800 may be meant as MHz."""
    amount, unit = number_and_unit(value) or (Fraction(0), "")
    powers = {name.lower(): power for name, power in _POWER_OF_TEN.items()}
    if unit.lower() not in powers or amount * 10 ** powers[unit.lower()] < 1:
        raise InputError(
            f"{excerpt(value)} is no clock rate; give it a unit, and 1 Hz or more, as in 1 GHz or 800 MHz"
        )
    return float(amount * 10 ** powers[unit.lower()])


def clock_text(hz: float) -> str:
    """A spelling that `clock_hz` reads back exactly."""
    unit, power = next(each for each in _POWER_OF_TEN.items() if hz >= 10 ** each[1])
    return f"{Decimal(repr(float(hz))).scaleb(-power).normalize():f} {unit}"


def words_per_cycle(value: Any, word_bits: int, hz: float | None) -> float:
    """A bandwidth, from a number of words a cycle or from bytes or bits a second at a clock of `hz`."""
    if (words := exact_number(value)) is not None:
        return words.numerator if words.denominator == 1 else float(words)
    bits = _bits_per_second(value)
    if hz is None:
        raise InputError(
            f"{excerpt(value)} needs a clock; give the accelerator one, as in `clock: 1 GHz`, "
            "or give a number of words a cycle"
        )
    if word_bits < 1:
        raise InputError(f"{excerpt(value)} needs a word_bits of 1 or more, not {word_bits}")
    words = bits / word_bits / Fraction(repr(float(hz)))
    return words.numerator if words.denominator == 1 else _rounded_up(words)


def _bits_per_second(value: Any) -> Fraction:
    """As in data sheets of links and DRAM, and unlike in a capacity, GB is 10**9 bytes."""
    is_short_text = isinstance(value, str) and len(value) <= limits.NUMBER_CHARACTERS
    match = _PER_SECOND.fullmatch(value.strip()) if is_short_text else None
    amount, unit = (match and number_and_unit(match[1])) or (Fraction(0), "")
    if amount <= 0 or unit not in _BITS:
        raise InputError(
            f"give a number of words a cycle, or a rate above 0 such as 25.6 GB/s, 16 GiB/s or 100 Gb/s "
            f"(B is bytes and b is bits), not {excerpt(value)}"
        )
    return amount * _BITS[unit]


def _rounded_up(words: Fraction) -> float:
    """Cycles are rounded up, so a bandwidth a hair too low would add one where the words divide exactly."""
    nearest = float(words)
    return nearest if Fraction(repr(nearest)) >= words else math.nextafter(nearest, math.inf)
