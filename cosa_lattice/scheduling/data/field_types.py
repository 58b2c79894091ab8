"""Checks a dataclass's fields against their annotations, so that a caller's wrong type is named at once."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import fields
from functools import cache, lru_cache
from numbers import Number
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from cosa_lattice.errors import InputError

_Test = Callable[[Any], bool]


def check_field_types(made: Any) -> None:
    """Refuses a field that is not of its declared kind. Any number will do, and a list for a tuple."""
    kind: type = type(made)
    for name, test in _tests(kind):
        if not test(value := getattr(made, name)):
            declared = next(each.type for each in fields(made) if each.name == name)
            raise InputError(
                f"the {name} of a {kind.__name__} must be {declared}, not {reprlib.repr(value)}; "
                "load reads the values that files take"
            )


@cache
def _tests(kind: type) -> list[tuple[str, _Test]]:
    # A subclass may have annotations of its own, which are its author's to check.
    own = next(each for each in kind.__mro__ if each.__module__.startswith("cosa_lattice."))
    return [(name, _test(hint)) for name, hint in get_type_hints(own).items() if name != "name"]


def _test(hint: Any) -> _Test:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is UnionType:
        choices = list(map(_test, parts))
        return lambda value: any(test(value) for test in choices)
    if origin is Mapping:
        key, item = map(_test, parts)
        return lambda value: (
            isinstance(value, Mapping) and all(map(key, value)) and all(map(item, value.values()))
        )
    if origin is tuple and parts[-1] is ...:
        item = _remembered(_test(parts[0])) if get_origin(parts[0]) is tuple else _test(parts[0])
        # Text passes for names of one letter each, as in "PQ".
        return lambda value: _is_list(value, parts[0] is str) and all(map(item, value))
    if origin is tuple:
        items = list(map(_test, parts))
        return lambda value: (
            _is_list(value)
            and len(value) == len(items)
            and all(t(each) for t, each in zip(items, value, strict=True))
        )
    if hint in (int, float):
        return lambda value: isinstance(value, int | float | Number)
    return lambda value: origin is not None or hint is bool or isinstance(value, hint)


def _remembered(test: _Test) -> _Test:
    """The layers of a network share a few axes, and testing each again would slow reading by half."""
    cached = lru_cache(1024)(test)

    def remembered(value: Any) -> bool:
        try:
            return cached(value)
        except TypeError:  # a list cannot be a key
            return test(value)

    return remembered


def _is_list(value: object, or_text: bool = False) -> bool:
    return or_text if isinstance(value, str) else isinstance(value, tuple | Collection)
