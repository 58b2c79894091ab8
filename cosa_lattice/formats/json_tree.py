"""JSON text as `Map` and `Seq`. The standard parser gives no lines, so a scan of the punctuation does."""

from __future__ import annotations

import json
import re
from array import array
from collections.abc import Iterator
from itertools import chain
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.tree import Map, Seq

_CHUNK = 2**20
_NOT_STRUCTURE = bytes(byte for byte in range(ord(" "), 256) if chr(byte) not in "{}[],:")
_KEY_OF_MARK = dict(zip("\1\2\3", limits.ENTRIES_UNDER, strict=True))


def build(text: str, file: str) -> Any:
    lines = iter(_object_lines(text, file))
    try:
        value = json.loads(text, object_pairs_hook=lambda pairs: _map(pairs, file, lines))
    except json.JSONDecodeError as error:
        problem = f"this is not valid JSON: {error.msg} at column {error.colno}"
        raise InputError(problem, Origin(file, error.lineno)) from None
    except InputError:
        raise
    except ValueError:
        raise InputError("a number has too many digits", Origin(file)) from None
    return _seq(value, Origin(file, 1)) if type(value) is list else value


def _marks(text: str) -> Iterator[str]:
    """Pieces of the text outside strings: its punctuation, its line ends, and a mark for each limited key."""
    text = re.sub(r"\\.", "", text)
    in_string = 0
    for start in range(0, len(text), _CHUNK):
        chunk = text[start : start + _CHUNK]
        for mark, key in _KEY_OF_MARK.items():
            chunk = chunk.replace(f'"{key}"', mark)
        pieces = chunk.split('"')
        yield "".join(pieces[in_string::2]).encode().translate(None, _NOT_STRUCTURE).decode()
        in_string = (in_string + len(pieces) - 1) % 2


def _object_lines(text: str, file: str) -> array[int]:
    """For each object, in the order in which they close: its own line, then the line of each key."""
    closed, line, commas = array("i"), 1, 0
    keys: list[int] = []
    what, most = "entries in a list", limits.LIST_ENTRIES
    enclosing: list[tuple[list[int], int]] = []
    for mark in chain.from_iterable(_marks(text)):
        if mark == ":":
            keys.append(line)
        elif mark == "\n":
            line += 1
        elif mark == ",":
            commas += 1
            if commas >= most:
                raise InputError(f"too many {what}; the limit is {most:,}", Origin(file, line))
            if len(enclosing) == 1:
                what, most = "entries in a list", limits.LIST_ENTRIES
        elif mark in "{[":
            enclosing.append((keys, commas))
            keys, commas = [line], 0
            if len(enclosing) > limits.NESTING:
                limits.check(len(enclosing), limits.NESTING, "levels of nesting", Origin(file, line))
        elif mark in "}]" and enclosing:
            if mark == "}":
                closed.extend(keys)
            keys, commas = enclosing.pop()
        elif mark in _KEY_OF_MARK and len(enclosing) == 1:
            what = _KEY_OF_MARK[mark]
            most = limits.ENTRIES_UNDER[what]
    return closed


def _map(pairs: list[tuple[str, Any]], file: str, lines: Iterator[int]) -> Map:
    entries = Map((), Origin(file, next(lines)))
    for key, value in pairs:
        line = next(lines)
        if key in entries:
            problem = f"{key} is given twice, first on line {entries.at(key).line}; keep one"
            raise InputError(problem, Origin(file, line))
        if line != entries.origin.line:
            entries.origins[key] = Origin(file, line)
        entries[key] = _seq(value, entries.at(key)) if type(value) is list else value
    return entries


def _seq(items: list[Any], origin: Origin) -> Seq:
    return Seq((_seq(item, origin) if type(item) is list else item for item in items), origin)
