"""Checks the types of what a caller passes to a constructor, so that a wrong one is named at once."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Mapping
from itertools import repeat
from typing import Any

from cosa_lattice.errors import InputError, Origin


def wrong_value(what: str, wanted: str, value: object, origin: Origin | None = None) -> InputError:
    """The error that says what an argument must be, and what it was."""
    return InputError(f"{what} must be {wanted}, not {reprlib.repr(value)}", origin)


def check_text(value: object, what: str, origin: Origin | None = None) -> None:
    """Refuses `value` unless it is text."""
    if not isinstance(value, str):
        raise wrong_value(what, "text", value, origin)


def tuple_of(
    kind: type, value: object, what: str, wanted: str, origin: Origin | None = None
) -> tuple[Any, ...]:
    """Some items of one type, as a tuple. One item stands for a list of one, and None for an empty list."""
    if value is None:
        return ()
    several = type(value) is tuple or (isinstance(value, Iterable) and not isinstance(value, str | Mapping))
    items = tuple(value) if several else (value,)  # type: ignore[arg-type]
    for item in items:
        if not isinstance(item, kind) or isinstance(item, bool):
            raise wrong_value(what, wanted, item, origin)
    return items


def by_name(value: object, what: str, origin: Origin | None) -> Mapping[str, Any]:
    """A mapping whose keys are text. None stands for an empty one."""
    if value is None:
        return {}
    if not isinstance(value, (dict, Mapping)) or not all(map(isinstance, value, repeat(str))):
        raise wrong_value(what, "a dictionary by name", value, origin)
    return value


def labels_as_text(value: object, owner: str, origin: Origin | None) -> Mapping[str, str]:
    """The labels of `owner`, with any number among their values made text."""
    labels = by_name(value, f"the labels of {owner}", origin)
    if all(isinstance(each, str) for each in labels.values()):
        return labels
    for name, each in labels.items():
        if not isinstance(each, str | int | float):
            raise wrong_value(f"the label {name} of {owner}", "text", each, origin)
    return {name: str(each) for name, each in labels.items()}
