"""Checks the choices and limits that a caller passes."""

from __future__ import annotations

from numbers import Real
from typing import get_args

from cosa_lattice.errors import InputError


def check_choice(what: str, value: str, choices: object) -> None:
    """Refuses a value that is not among the `Literal` type `choices`."""
    if value not in get_args(choices):
        raise InputError(f"unknown {what} {value}; choose from {', '.join(get_args(choices))}")


def check_limits(time_limit: float | None, gap: float) -> None:
    """Refuses a time limit or a gap that is out of range."""
    if time_limit is not None and not (isinstance(time_limit, Real) and time_limit >= 0):
        raise InputError(f"the time limit is a number of seconds, 0 or more, not {time_limit!r}")
    if not (isinstance(gap, Real) and 0 <= gap <= 1):
        raise InputError(f"the gap is a fraction from 0 to 1, as in 0.01, not {gap!r}")
