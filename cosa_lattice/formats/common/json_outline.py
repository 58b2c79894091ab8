"""The outline of a JSON text: its punctuation and line ends, without the strings and numbers.

An outline takes a fraction of a parse to make. It shows how long and deep the lists are, and on which line
each object and key stands.
"""

from __future__ import annotations

import re
from array import array
from collections.abc import Iterator

from cosa_lattice import limits
from cosa_lattice.errors import Origin

_CHUNK = 2**16
_NOT_STRUCTURE = b"\t\r" + bytes(byte for byte in range(ord(" "), 256) if chr(byte) not in "{}[],:")
# The keys that lead to a list with a limit stay in the outline, each as one control character.
_KEY_OF_MARK = {
    chr(code): key for code, key in enumerate(sorted({key for path in limits.LISTS for key in path}), 14)
}
_LEAST_LIMIT = min(limits.LISTS.values())
# Entries too small to pass a limit are dropped before counting, which leaves a long list its commas alone.
_SHORT_LIST = rf"\[,{{0,{_LEAST_LIMIT - 1}}}\]"
_SMALL_OBJECT = re.compile(rf"\{{(?:[:,]++|{_SHORT_LIST}|\{{[:,]*+\}})*+\}}")
_TOKEN = re.compile(r",+|[^:]")


def checked_outline(text: str, file: str) -> str:
    """The outline of `text`. A list that is too long or too deep is refused as soon as the scan meets it."""
    pieces, counter = [], _ListCounter(Origin(file))
    for piece in _pieces(text):
        pieces.append(piece)
        counter.count(piece)
        if counter.deepest > limits.NESTING:
            break
    outline = "".join(pieces)
    if counter.deepest >= limits.NESTING - 1:  # what was dropped may lie two levels deeper
        object_lines(outline, file)  # refuses what is too deep, with its line
    return outline


def object_lines(outline: str, file: str) -> array[int]:
    """The line of each object followed by the line of each of its keys, in the order that objects close."""
    closed, line = array("i"), 1
    keys: list[int] = []
    enclosing: list[list[int]] = []
    for mark in outline.replace(",", ""):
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


def _pieces(text: str) -> Iterator[str]:
    text = re.sub(r"\\.", "", text)
    in_string = end = 0
    while (start := end) < len(text):
        # It ends after a comma if one is near, so that no key is cut in two.
        end = text.rfind(",", start, start + _CHUNK) + 1 or start + _CHUNK
        chunk = text[start:end]
        for mark, key in _KEY_OF_MARK.items():
            chunk = chunk.replace(f'"{key}"', mark)
        pieces = chunk.split('"')
        yield "".join(pieces[in_string::2]).encode().translate(None, _NOT_STRUCTURE).decode()
        in_string = (in_string + len(pieces) - 1) % 2


class _ListCounter:
    """Counts the entries of each open list or object, piece by piece of an outline."""

    def __init__(self, origin: Origin) -> None:
        self.deepest = 0
        self._origin = origin
        self._commas = [0]
        self._keys = [""]  # the key of each, where it leads to a list with a limit
        self._last_key = ""

    def count(self, piece: str) -> None:
        """Refuses a list that is too long, and stops where the nesting is too deep."""
        commas, keys = self._commas, self._keys
        for token in _TOKEN.finditer(_SMALL_OBJECT.sub("", piece.replace("\n", ""))):
            mark = token[0][0]
            if mark == ",":
                commas[-1] += len(token[0])
                if commas[-1] >= _LEAST_LIMIT:
                    self._check_length()
            elif mark in "{[":
                if len(commas) > self.deepest:
                    self.deepest = len(commas)
                    if self.deepest > limits.NESTING:
                        return
                commas.append(0)
                keys.append(self._last_key)
            elif mark in "}]" and len(commas) > 1:
                del commas[-1], keys[-1]
            self._last_key = _KEY_OF_MARK.get(mark, "")

    def _check_length(self) -> None:
        most, what = limits.of_list(tuple(self._keys[2:]))  # the first two are the text and its root
        if self._commas[-1] >= most:
            raise limits.past(most, what, self._origin)
