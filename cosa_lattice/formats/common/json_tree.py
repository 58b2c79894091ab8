"""Parses JSON into dictionaries and lists that know their lines.

The standard parser gives no lines. They are counted from the text's outline, and only if one is asked for.
"""

from __future__ import annotations

import json
from array import array
from functools import cached_property
from typing import Any

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.json_outline import checked_outline, object_lines
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList


def build(text: str, file: str) -> Any:
    """The value of a JSON text. One that passes a limit on lists or nesting is refused unparsed."""
    builder = _Builder(file, checked_outline(text, file))
    try:
        value = json.loads(text, object_pairs_hook=builder.next_object)
    except json.JSONDecodeError as error:
        problem = f"this is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
        raise InputError(problem, Origin(file, error.lineno)) from None
    except InputError:
        raise
    except ValueError:
        raise InputError("a number has too many digits", Origin(file)) from None
    return _list(value, Origin(file, 1)) if type(value) is list else value


class _Builder:
    """Makes each object as the parser closes it, and numbers it and its keys as `object_lines` does."""

    def __init__(self, file: str, outline: str) -> None:
        self.file = file
        self._outline = outline
        self._numbered = 0

    @cached_property
    def lines(self) -> array[int]:
        """The line of each object and key, by its number."""
        return object_lines(self._outline, self.file)

    def next_object(self, pairs: list[tuple[str, Any]]) -> LocatedDict:
        """The next object to close, from the parser's keys and values."""
        first = self._numbered
        self._numbered += 1 + len(pairs)
        entries = _Object(pairs, _LazyOrigin(self, first))
        if len(entries) < len(pairs):
            self._refuse_repeated_key(pairs, first)
        for number, (key, value) in enumerate(pairs, first + 1):
            if type(value) is list:
                entries[key] = _list(value, _LazyOrigin(self, number))
        return entries

    def _refuse_repeated_key(self, pairs: list[tuple[str, Any]], first: int) -> None:
        numbers: dict[str, int] = {}
        for number, (key, _) in enumerate(pairs, first + 1):
            if numbers.setdefault(key, number) != number:
                problem = f"{key} is given twice, first on line {self.lines[numbers[key]]}; keep one"
                raise InputError(problem, Origin(self.file, self.lines[number]))


class _LazyOrigin(Origin):
    """Where an object or a key stands. It prints, compares and pickles as a plain `Origin`."""

    __slots__ = ("builder", "number")
    builder: _Builder
    number: int

    def __init__(self, builder: _Builder, number: int) -> None:
        object.__setattr__(self, "builder", builder)
        object.__setattr__(self, "number", number)

    @property
    def file(self) -> str:
        """The file's name."""
        return self.builder.file

    @property
    def line(self) -> int:
        """The line. The first that is asked for has the lines of the whole file counted."""
        return self.builder.lines[self.number]

    def __repr__(self) -> str:
        return repr(Origin(self.file, self.line))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Origin) and (self.file, self.line) == (other.file, other.line)

    def __hash__(self) -> int:
        return hash(Origin(self.file, self.line))

    def __reduce__(self) -> tuple[type[Origin], tuple[str, int]]:
        return Origin, (self.file, self.line)


class _Object(LocatedDict):
    """A JSON object, whose keys get their origins when the first is asked for."""

    origin: _LazyOrigin

    def __init__(self, pairs: list[tuple[str, Any]], origin: _LazyOrigin) -> None:
        self.update(pairs)
        self.origin, self.tag = origin, None

    @cached_property
    def origins(self) -> dict[str, Origin]:  # type: ignore[override]
        """Where each key stands."""
        builder, first = self.origin.builder, self.origin.number + 1
        return {key: _LazyOrigin(builder, number) for number, key in enumerate(self, first)}


def _list(items: list[Any], origin: Origin) -> LocatedList:
    return LocatedList((_list(item, origin) if type(item) is list else item for item in items), origin)
