"""Reads a large list from kubectl item by item, so that its text is never all in memory."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.kubernetes.pods import PodTrimmer
from cosa_lattice.formats.common.tree import LocatedDict

LEAST_BYTES = 2**18
"""A smaller file is left to the general parser."""
_CHUNK = 2**20
_LARGEST_ITEM = 16 * _CHUNK  # etcd stores far less
_OPENING = re.compile(r'\s*\{\s*"apiVersion":\s*"v1",\s*(?:"kind":\s*"List",\s*)?"items":\s*\[\s*')
_AFTER_ITEM = re.compile(r"\s*([,\]])\s*(?=\S)")


def read_list(path: Path) -> LocatedDict | None:
    """The list in a large file of `kubectl get -o json`, with its pods trimmed.

    It is None for any other file, and for a small one with a fault, which the general parser then names.
    """
    origin = Origin(str(path), 1)
    try:
        if not path.is_file() or (size := path.stat().st_size) < LEAST_BYTES:
            return None
        with path.open(encoding="utf-8-sig") as file:
            head = file.read(_CHUNK)
            if not (opening := _OPENING.match(head)):
                return None
            limits.check(size, limits.DUMP_BYTES, "bytes in one output of kubectl", Origin(origin.file))
            scanner = _Scanner(file, head, opening.end())
            try:
                items = _trimmed(scanner, origin.file)
            except (json.JSONDecodeError, RecursionError):
                if size <= limits.TEXT_BYTES:
                    return None
                problem = "the item that starts here is not valid JSON; was the output cut off?"
                raise InputError(problem, Origin(origin.file, scanner.line)) from None
    except InputError:
        raise
    except (OSError, ValueError):
        return None
    return LocatedDict({"apiVersion": "v1", "kind": "List", "items": items}, origin)


def _trimmed(scanner: _Scanner, file: str) -> list[Any]:
    trimmer, items = PodTrimmer(), list[Any]()
    for item in scanner.items():
        origin = Origin(file, scanner.line)
        if isinstance(item, dict):
            item = _without_bulk(item, trimmer, origin)
        items.append(item)
        if len(items) > limits.LIST_ENTRIES:
            raise limits.past(limits.LIST_ENTRIES, "entries in a list", origin)
    return items


def _without_bulk(item: dict[str, Any], trimmer: PodTrimmer, origin: Origin) -> object:
    if item.get("kind") == "Pod":
        try:
            return trimmer.pod(item, origin)
        except InputError:  # the reader meets the same fault, and warns of it
            return LocatedDict(item, origin)
    for part, key in ("status", "images"), ("metadata", "managedFields"):
        if isinstance(item.get(part), dict):
            item[part].pop(key, None)
    return LocatedDict(item, origin)


class _Scanner:
    """Walks the items of the list. `line` is where the last one started."""

    def __init__(self, file: TextIO, head: str, start: int) -> None:
        self._file, self._text, self._start = file, head, start
        self._decode = json.JSONDecoder().raw_decode
        self.line = 1 + head.count("\n", 0, start)

    def items(self) -> Iterator[Any]:
        """Each item. Raises JSONDecodeError if the text is not such a list to its end."""
        while True:
            item, after = self._next()
            yield item
            self.line += self._text.count("\n", self._start, after.end())
            self._start = after.end()
            if after[1] == "]":
                rest = self._text[self._start :] + self._file.read(_CHUNK)
                if "items" in json.loads('{"": 0' + rest) or self._file.read(1):
                    raise json.JSONDecodeError("more follows the list", rest, 0)
                return

    def _next(self) -> tuple[Any, re.Match[str]]:
        while True:
            try:
                item, end = self._decode(self._text, self._start)
                if after := _AFTER_ITEM.match(self._text, end):
                    return item, after
            except json.JSONDecodeError:
                pass  # the chunk may end inside the item
            rest, more = self._text[self._start :], self._file.read(_CHUNK)
            if not more or len(rest) > _LARGEST_ITEM:
                raise json.JSONDecodeError("an item does not end", rest, 0)
            self._text, self._start = rest + more, 0
