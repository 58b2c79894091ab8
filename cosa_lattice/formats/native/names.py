"""What the names in a list of layers stand for, and why one stands for nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.fields import text
from cosa_lattice.formats.common.spelling import did_you_mean, excerpt, normal_key
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList
from cosa_lattice.formats.native.edges import Source


class Scope:
    """The names of one list, or of one round of a repeated block, which also sees those around it."""

    def __init__(self, entries: LocatedList, outer: Scope | None = None, prefix: str = "") -> None:
        self.entries, self.outer, self.prefix = entries, outer, prefix
        self._sources: defaultdict[str, list[Source]] = defaultdict(list)

    def add(self, name: str, source: Source) -> None:
        """Names a source. Outside a block, the name is led by the block's and by the round."""
        self._sources[name].append(source)
        if self.outer:
            self.outer.add(self.prefix.removeprefix(self.outer.prefix) + name, source)

    def alias(self, name: str, source: Source) -> None:
        """Names a source in this scope alone."""
        self._sources[name].append(source)

    def find(self, reader: str, name: str) -> Source:
        """The earlier source that `reader` means by `name`."""
        for scope in self._outwards():
            if len(sources := scope._sources.get(name, ())) > 1:
                raise InputError(
                    f"{reader} reads {name}, and {len(sources)} layers have that name; rename one"
                )
            if sources:
                return sources[0]
        for scope in self._outwards():
            if self.prefix.startswith(f"{scope.prefix}{name}.1."):
                raise InputError(
                    f"{reader} reads {name}, whose first round has no input; give the block reads"
                )
            scope._refuse_if_later(reader, name)
        known = [each for scope in self._outwards() for each in scope._sources]
        advice = did_you_mean(name, known[-1000:]) or " Name an earlier layer, or add an input of that name."
        raise InputError(f"{reader} reads the unknown layer {excerpt(name)}.{advice}")

    def _outwards(self) -> Iterator[Scope]:
        yield self
        if self.outer:
            yield from self.outer._outwards()

    def _refuse_if_later(self, reader: str, name: str) -> None:
        entries = [_by_normal_key(entry) for entry in self.entries if isinstance(entry, LocatedDict)]
        named = {own: entry for entry in entries for own in _texts(entry.get("name", entry.get("layer")))}
        if name not in named:
            return
        read_by, waiting = {name: reader}, [name]
        while waiting and reader not in read_by:
            entry = named.get(current := waiting.pop(), {})
            for source in _texts([entry.get(key) for key in ("reads", "adds", "edges")]):
                if source not in read_by:
                    read_by[source] = current
                    waiting.append(source)
        if reader not in read_by:
            raise InputError(
                f"{reader} reads {name}, which comes later; list each layer after those it reads"
            )
        cycle = [reader, read_by[reader]]
        while cycle[-1] != reader:
            cycle.append(read_by[cycle[-1]])
        shown = cycle[::-1] if len(cycle) <= 8 else [*cycle[:-5:-1], "...", reader]
        raise InputError(f"the layers form a cycle: {' reads '.join(shown)}")


def _by_normal_key(entry: LocatedDict) -> dict[str, Any]:
    return {normal_key(key): value for key, value in entry.items()}


def _texts(value: Any) -> Iterator[str]:
    """The names in a value that has not been checked yet."""
    if isinstance(value, dict):
        yield from _texts(value.get("source", list(value.values())))
    elif isinstance(value, list):
        for each in value:
            yield from _texts(each)
    else:
        with suppress(InputError):
            yield text(value)
