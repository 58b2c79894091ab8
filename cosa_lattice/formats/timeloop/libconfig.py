"""Timeloop's older `.cfg` files, through libconf's parser, with lines kept for messages."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import libconf

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.files import read_text
from cosa_lattice.formats.common.tree import LocatedDict, as_located

_MOST_FILES = 100
_INCLUDE = re.compile(r'^[ \t]*@include +"([^"\n]+)"[ \t]*$', re.M)
_ADVICE = "Check the brackets and quotes, and write each setting as name = value;"


def parse(path: Path) -> LocatedDict:
    """The settings of a `.cfg` file and the files that it includes."""
    tokens, depth = [], 0
    for token in _Source().tokens(path):
        depth += (token.type in ("{", "(", "[")) - (token.type in ("}", ")", "]"))
        limits.check(depth, limits.NESTING, "levels of nesting", _origin(token))
        tokens.append(token)
    if not tokens:
        raise InputError("the file is empty; give an arch, a problem or a mapspace", Origin(str(path)))
    stream = libconf.TokenStream(tokens)
    try:
        return cast(LocatedDict, _Parser(stream).parse())
    except libconf.ConfigParseError:
        found = "it ends early" if stream.finished() else f"{stream.peek().text[:60]} is out of place"
        problem = f"this is not valid libconfig: {found}. {_ADVICE}"
        raise InputError(problem, _origin(stream.peek() or tokens[-1])) from None


def _origin(token: Any) -> Origin:
    return Origin(token.filename, token.row)


class _Source:
    """Tokens with each `@include` spliced in. libconf would follow them without limit."""

    def __init__(self) -> None:
        self._files = self._characters = 0

    def tokens(self, path: Path) -> Iterator[Any]:
        """The tokens of a file and of those that it includes."""
        text = read_text(path, limits.CFG_BYTES)
        self._files, self._characters = self._files + 1, self._characters + len(text)
        limits.check(self._files, _MOST_FILES, "includes (does a file include itself?)", Origin(str(path)))
        limits.check(self._characters, limits.CFG_BYTES, "characters of libconfig", Origin(str(path)))
        tokenizer = libconf.Tokenizer(str(path))
        for index, piece in enumerate(_INCLUDE.split(text)):
            if index % 2 == 0:
                try:
                    yield from tokenizer.tokenize(piece)
                except (libconf.ConfigParseError, ValueError):
                    problem = f"this is not valid libconfig, at column {tokenizer.column}. {_ADVICE}"
                    raise InputError(problem, Origin(str(path), tokenizer.row)) from None
            elif piece.lower().endswith(".cfg") and (path.parent / piece).is_file():
                yield from self.tokens(path.parent / piece)
            else:
                problem = f"@include names {piece}, and there is no such .cfg file"
                raise InputError(problem, Origin(str(path), tokenizer.row))


class _Parser(libconf.Parser):  # type: ignore[misc]
    """libconf's parser, made to keep lines and to refuse a repeated name."""

    def setting_list_or_empty(self) -> LocatedDict:
        """The settings of one group."""
        entries = LocatedDict((), _origin(self.tokens.peek() or self.tokens.tokens[-1]))
        while (token := self.tokens.peek()) and (setting := self.setting()):
            name, value = setting
            if name in entries:
                problem = f"{name} is given twice, first on line {entries.at(name).line}; keep one"
                raise InputError(problem, _origin(token))
            entries[name], entries.origins[name] = as_located(value, _origin(token)), _origin(token)
        return entries

    def integer64(self) -> int | None:
        """A 64-bit integer as a plain `int`."""
        value = super().integer64()
        return None if value is None else int(value)
