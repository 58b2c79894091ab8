"""JSON text as `Map` and `Seq`. The standard parser gives no lines, so a scan of the punctuation does."""

from __future__ import annotations

import json
import re
from array import array
from collections.abc import Iterator
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.tree import Map, Seq

# One mark of structure, after any strings and plain values. Possessive, so that no input backtracks.
_MARKS = re.compile(r'(?:[^"{}\[\],:\n]++|"(?:[^"\\\n]++|\\.)*+"?)*+([{}\[\],:\n]|\Z)')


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


def _object_lines(text: str, file: str) -> array[int]:
    """For each object, in the order in which they close: its own line, then the line of each key."""
    closed, line = array("i"), 1
    keys: list[int] = []
    commas = 0
    enclosing: list[tuple[list[int], int]] = []
    for match in _MARKS.finditer(text):
        mark = match[1]
        if mark == ":":
            keys.append(line)
        elif mark == ",":
            commas += 1
            if commas >= limits.LIST_ENTRIES:
                limits.check(commas + 1, limits.LIST_ENTRIES, "entries in a list", Origin(file, line))
        elif mark == "\n":
            line += 1
        elif mark in ("{", "["):
            enclosing.append((keys, commas))
            keys, commas = [line], 0
            if len(enclosing) > limits.NESTING:
                limits.check(len(enclosing), limits.NESTING, "levels of nesting", Origin(file, line))
        elif enclosing:
            if mark == "}":
                closed.extend(keys)
            keys, commas = enclosing.pop()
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
