"""Limits as people type them: 2mm2, 500 mW, 5,000 or 1e6."""

from __future__ import annotations

import re
from collections.abc import Mapping
from fractions import Fraction

import click

_AMOUNT = re.compile(r"((?:\d{1,30}\.?\d{0,30}|\.\d{1,30})(?:e[-+]?\d{1,2})?)\s*([a-z]*2?)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")


def area_mm2(text: str) -> float:
    """An area."""
    return float(_amount(text, {"mm2": 1, "um2": Fraction(1, 10**6)}))


def watts(text: str) -> float:
    """A power."""
    return float(_amount(text, {"W": 1, "mW": Fraction(1, 10**3), "uW": Fraction(1, 10**6)}))


def cycles(text: str) -> int:
    """A number of cycles. Only here can a comma be no decimal comma."""
    number = _amount(text.replace(",", "") if _THOUSANDS.fullmatch(text) else text, {"cycles": 1})
    if number.denominator > 1:
        raise click.BadParameter(f"{text!r} is no whole number")
    return int(number)


def _amount(text: str, units: Mapping[str, int | Fraction]) -> Fraction:
    """A number in the first of some units, which is also that of a number alone."""
    scales = {"": 1, **{unit.lower(): scale for unit, scale in units.items()}}
    match = _AMOUNT.fullmatch(text.strip().lower().replace("^", ""))
    if not match or match[2] not in scales or not Fraction(match[1]):
        raise click.BadParameter(f"{text!r} is no number above 0, alone or in {' or '.join(units)}")
    return Fraction(match[1]) * scales[match[2]]
