"""Frozen objects that are made in bulk, without checking each field again.

A frozen class sets each field through `object.__setattr__`, which is several times slower than an assignment.
So the object is filled as one of a plain class with the same slots, and then given its own class.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields, make_dataclass
from functools import cache
from operator import attrgetter
from typing import Any, TypeVar

T = TypeVar("T")


def made_of(kind: type[T], *values: object) -> T:
    """An object of a dataclass with slots and no base class, from the values of all its fields."""
    own: type = kind
    made = _unfrozen(own)[0](*values)
    made.__class__ = kind
    return made  # type: ignore[no-any-return]


def copy_with(original: T, **changes: object) -> T:
    """`dataclasses.replace` for such a class, but with no checks. Both objects share their values."""
    kind: type = type(original)
    unfrozen, values_of = _unfrozen(kind)
    copy = unfrozen(*values_of(original))
    for name, value in changes.items():
        setattr(copy, name, value)
    copy.__class__ = kind
    return copy  # type: ignore[no-any-return]


@cache
def _unfrozen(kind: type) -> tuple[type, Callable[[Any], tuple[Any, ...]]]:
    names = [each.name for each in fields(kind)]
    return make_dataclass(kind.__name__, names, slots=True, eq=False, repr=False), attrgetter(*names)
