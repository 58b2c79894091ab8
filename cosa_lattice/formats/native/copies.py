"""`count` on a node or a request. Copies are counted against the limit before any is made."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

from cosa_lattice import limits
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import integer

T = TypeVar("T", Node, Request)


@dataclass(slots=True)
class Copies(Generic[T]):
    """`template` under another name; with a `count`, as NAME-0, NAME-1 and so on."""

    template: T
    name: str
    origin: Origin | None
    count: int | None = None


def count(value: Any) -> int:
    if (copies := integer(value)) < 1:
        raise InputError(f"give 1 or more, not {copies}")
    return copies


def within_limit(entries: Iterable[Copies[T]], what: str) -> tuple[Copies[T], ...]:
    """Reads `entries` only as far as the limit on `what`."""
    read, total = [], 0
    for entry in entries:
        total += entry.count or 1
        limits.check(total, limits.LISTS[(what,)], what, entry.origin)
        read.append(entry)
    return tuple(read)


def expanded(entries: Iterable[Copies[T]]) -> list[T]:
    made = []
    for entry in entries:
        template, origin = entry.template, entry.origin
        if entry.count is not None:
            made += [replace(template, name=f"{entry.name}-{n}", origin=origin) for n in range(entry.count)]
        elif entry.name == template.name and origin is template.origin:
            made.append(template)
        else:
            made.append(replace(template, name=entry.name, origin=origin))
    return made
