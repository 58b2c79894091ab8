"""Amounts as exact numbers, so that ten tenths make one."""

from __future__ import annotations

import math
from collections.abc import Mapping
from fractions import Fraction

from cosa_lattice.allocation.node.arguments import by_name
from cosa_lattice.errors import InputError, Origin

Quantity = int | Fraction
LARGEST_AMOUNT = 10**24


def exact(value: object, what: str, origin: Origin | None = None) -> Quantity:
    """`value` as an exact amount. A float counts as the decimal that it prints as."""
    if isinstance(value, float) and math.isfinite(value):
        value = Fraction(str(value))
    if isinstance(value, bool) or not isinstance(value, int | Fraction) or not 0 <= value <= LARGEST_AMOUNT:
        raise InputError(f"{what} must be a number from 0 to 1e24, not {_shown(value)}", origin)
    return value.numerator if value.denominator == 1 else value


def exact_amounts(amounts: Mapping[str, object], owner: str, origin: Origin | None) -> dict[str, Quantity]:
    """Each of the resources of `owner` as an exact amount."""
    named = by_name(amounts, f"the resources of {owner}", origin)
    return {
        name: value
        if type(value) is int and 0 <= value <= LARGEST_AMOUNT
        else exact(value, f"{name} of {owner}", origin)
        for name, value in named.items()
    }


def check_whole(value: object, low: int, high: int, what: str, origin: Origin | None = None) -> None:
    """Refuses `value` unless it is an integer from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        raise InputError(
            f"{what} must be a whole number from {low:,} to {high:,}, not {_shown(value)}", origin
        )


def _shown(value: object) -> str:
    return f"the text {value!r}" if isinstance(value, str) else str(value)


def quantity_text(value: Quantity) -> str:
    """An amount as a decimal where one is exact, and otherwise as a ratio: 0.25, 1/3."""
    places = next((n for n in range(25) if 10**n % value.denominator == 0), None)
    if not places:
        return str(value)
    digits = str(value.numerator * 10**places // value.denominator).zfill(places + 1)
    return f"{digits[:-places]}.{digits[-places:]}"
