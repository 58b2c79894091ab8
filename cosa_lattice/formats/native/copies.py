"""`count` on a node or a request. Copies are counted against the limit before any is made."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from cosa_lattice import limits
from cosa_lattice.allocation.batch.request import Request, renamed
from cosa_lattice.allocation.node.copying import copy_with
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import integer, text
from cosa_lattice.formats.common.tree import LocatedDict

T = TypeVar("T", Node, Request)


@dataclass(slots=True)
class Copies(Generic[T]):
    """A node or request before its copies are made: `template` under `name`, or as NAME-0, NAME-1, ...

    `times` are fields in which it differs from `template`, which many rows of a table may share.
    """

    template: T
    name: str
    origin: Origin | None
    count: int | None = None
    times: Mapping[str, Any] | None = None


_Reader = Callable[[Any, Origin], Copies[T]]


def count(value: Any) -> int:
    """A value as a number of copies, 1 or more."""
    if (copies := integer(value)) < 1:
        raise InputError(f"give 1 or more, not {copies}")
    return copies


def within_limit(entries: Iterable[Copies[T]], what: str) -> tuple[Copies[T], ...]:
    """All of `entries`, or a refusal at the first whose copies pass the limit on `what`."""
    read, total, most = [], 0, limits.LISTS[(what,)]
    for entry in entries:
        total += entry.count or 1
        limits.check(total, most, what, entry.origin)
        read.append(entry)
    return tuple(read)


def expanded(entries: Iterable[Copies[T]]) -> list[T]:
    """The nodes or requests that `entries` stand for."""
    made = []
    for entry in entries:
        template, origin, times = entry.template, entry.origin, entry.times or {}
        if entry.count is not None:
            if isinstance(template, Request) and template.apart and not template.copy_of:
                template = replace(template, copy_of=entry.name)
            names = (f"{entry.name}-{n}" for n in range(entry.count))
            made += [_renamed(template, name, origin, times) for name in names]
        elif entry.name == template.name and origin is template.origin and not times:
            made.append(template)
        else:
            made.append(_renamed(template, entry.name, origin, times))
    return made


def _renamed(template: T, name: str, origin: Origin | None, times: Mapping[str, Any]) -> T:
    if isinstance(template, Request):
        return renamed(template, name, origin, times)
    return copy_with(template, name=name, origin=origin)


def is_plain_name(value: object) -> bool:
    """Whether `text` is sure to accept a value."""
    return isinstance(value, str) and value.isprintable() and bool(value.strip())


def reading_repeats_once(read: _Reader[T]) -> _Reader[T]:
    """`read`, for entries of which many differ only in their name: a large file has few different ones."""
    seen: dict[tuple[str, str], Copies[T]] = {}

    def read_or_copy(entry: Any, origin: Origin) -> Copies[T]:
        if not (isinstance(entry, LocatedDict) and is_plain_name(name := entry.get("name"))):
            return read(entry, origin)
        # As text, 1, 1.0 and true differ. The file counts because an entry may name another beside it.
        key = origin.file, repr({**entry, "name": None})
        if first := seen.get(key):
            return Copies(first.template, text(name), origin, first.count)
        seen[key] = read(entry, origin)
        return seen[key]

    return read_or_copy
