"""Parses JSON into dictionaries and lists that know their lines."""

from __future__ import annotations

import json
import re
from array import array
from collections.abc import Iterator
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList

_ANY_LIST = "entries in a list"
_CHUNK = 2**20
_LOOKS = (16, 32, 64)  # after this many chunks, so that a list far past its limit is not scanned to its end
_NOT_STRUCTURE = bytes(byte for byte in range(ord(" "), 256) if chr(byte) not in "{}[],:")
_KEY_OF_MARK = dict(zip("\1\2\3", limits.ENTRIES_UNDER, strict=True))


def build(text: str, file: str) -> Any:
    pieces = []
    for count, piece in enumerate(_marks(text), 1):
        pieces.append(piece)
        if count in _LOOKS:
            _check_lists("".join(pieces), file)
    marks = "".join(pieces)
    _check_lists(marks, file)
    lines = iter(_object_lines(marks, file))
    try:
        value = json.loads(text, object_pairs_hook=lambda pairs: _map(pairs, file, lines))
    except json.JSONDecodeError as error:
        problem = f"this is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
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


def _check_lists(marks: str, file: str) -> None:
    """Objects of plain values are dropped first, which leaves little more than a comma for each entry."""
    commas, what = [0], _ANY_LIST
    for run in re.finditer(r",+|[^:]", re.sub(r"\{[:,]*+\}", "", marks.replace("\n", ""))):
        mark = run[0][0]
        if mark == ",":
            commas[-1] += len(run[0])
            what = _ANY_LIST if len(commas) == 2 else what
            if commas[-1] >= (most := limits.ENTRIES_UNDER.get(what, limits.LIST_ENTRIES)):
                raise limits.past(most, what, Origin(file))
        elif mark in "{[":
            commas.append(0)
        elif mark in "}]" and len(commas) > 1:
            commas.pop()
        elif len(commas) == 2:
            what = _KEY_OF_MARK.get(mark, what)
        if len(commas) > limits.NESTING + 1:  # refused later, where the line is known
            return


def _object_lines(marks: str, file: str) -> array[int]:
    """For each object, in the order in which they close: its own line, then the line of each key."""
    closed, line = array("i"), 1
    keys: list[int] = []
    enclosing: list[list[int]] = []
    for mark in marks.replace(",", ""):
        if mark == ":":
            keys.append(line)
        elif mark == "\n":
            line += 1
        elif mark in "{[":
            enclosing.append(keys)
            keys = [line]
            if len(enclosing) > limits.NESTING:
                limits.check(len(enclosing), limits.NESTING, "levels of nesting", Origin(file, line))
        elif mark in "}]" and enclosing:
            if mark == "}":
                closed.extend(keys)
            keys = enclosing.pop()
    return closed


def _map(pairs: list[tuple[str, Any]], file: str, lines: Iterator[int]) -> LocatedDict:
    entries = LocatedDict((), Origin(file, next(lines)))
    for key, value in pairs:
        line = next(lines)
        if key in entries:
            problem = f"{key} is given twice, first on line {entries.at(key).line}; keep one"
            raise InputError(problem, Origin(file, line))
        if line != entries.origin.line:
            entries.origins[key] = Origin(file, line)
        entries[key] = _seq(value, entries.at(key)) if type(value) is list else value
    return entries


def _seq(items: list[Any], origin: Origin) -> LocatedList:
    return LocatedList((_seq(item, origin) if type(item) is list else item for item in items), origin)
