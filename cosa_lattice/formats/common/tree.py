"""Dictionaries and lists that remember where each entry was written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin


class LocatedDict(dict[str, Any]):
    """A dictionary that knows where it and each of its keys were written.

    `origins` need only hold the keys that stand on another line than `origin`. `tag` is its YAML tag.
    """

    __slots__ = ("origin", "origins", "tag")

    def __init__(self, entries: Mapping[str, Any] | Iterable[tuple[str, Any]], origin: Origin) -> None:
        super().__init__(entries)
        self.origin = origin
        self.origins: dict[str, Origin] = {}
        self.tag: str | None = None

    def at(self, key: str) -> Origin:
        """Where a key stands, or else the dictionary."""
        return self.origins.get(key, self.origin)

    def only(self, keys: Iterable[str]) -> LocatedDict:
        """A copy with just those of `keys` that it has."""
        part = LocatedDict(((key, self[key]) for key in keys if key in self), self.origin)
        part.origins, part.tag = self.origins, self.tag
        return part


class LocatedList(list[Any]):
    """A list that knows where it and each of its items were written."""

    __slots__ = ("origin", "origins", "tag")

    def __init__(self, items: Iterable[Any], origin: Origin) -> None:
        super().__init__(items)
        self.origin = origin
        self.origins: dict[int, Origin] = {}
        self.tag: str | None = None

    def at(self, index: int) -> Origin:
        """Where an item stands."""
        item = self[index]
        return (
            item.origin
            if isinstance(item, LocatedDict | LocatedList)
            else self.origins.get(index, self.origin)
        )

    def located(self) -> Iterator[tuple[Any, Origin]]:
        """Each item with its place."""
        return ((item, self.at(index)) for index, item in enumerate(self))


def as_located(value: Any, origin: Origin, depth: int = 0) -> Any:
    """Plain data as `LocatedDict` and `LocatedList`, all of it placed at `origin`."""
    if value is None or isinstance(value, (str, int, LocatedDict, LocatedList)):
        return value
    limits.check(depth, limits.NESTING, "levels of nesting", origin)
    if isinstance(value, Mapping):
        return LocatedDict(
            ((str(key), as_located(item, origin, depth + 1)) for key, item in value.items()), origin
        )
    if isinstance(value, list | tuple):
        return LocatedList((as_located(item, origin, depth + 1) for item in value), origin)
    return value


@contextmanager
def errors_at(origin: Origin | None) -> Iterator[None]:
    """Gives `origin` to any input error raised inside that has no place yet."""
    try:
        yield
    except InputError as error:
        raise error.at(origin) from None
