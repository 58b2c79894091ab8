"""Copies of frozen objects that are made without checking each field again."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from functools import cache
from itertools import repeat
from operator import attrgetter, call
from typing import Any, TypeVar

T = TypeVar("T")
_Setter = Callable[[Any, Any], None]


def copy_with(original: T, **changes: object) -> T:
    """`dataclasses.replace` for a class with slots, but with no checks. Both objects share their values."""
    kind: type = type(original)
    values_of, setters = _slots(kind)
    copy: T = object.__new__(kind)
    list(map(call, setters.values(), repeat(copy), values_of(original)))
    for name, value in changes.items():
        setters[name](copy, value)
    return copy


@cache
def _slots(kind: type) -> tuple[Callable[[Any], tuple[Any, ...]], dict[str, _Setter]]:
    names = [each.name for each in fields(kind)]
    return attrgetter(*names), {name: getattr(kind, name).__set__ for name in names}
