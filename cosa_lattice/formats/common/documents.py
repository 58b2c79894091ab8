"""YAML and JSON files as trees that know their lines."""

from __future__ import annotations

import re
from bisect import bisect_right
from pathlib import Path
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.files import read_text
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList

YAML_SUFFIXES = (".yaml", ".yml")

_INCLUDE = re.compile(r"""^[ \t]*\{\{ *include_text\( *['"]([^'"\n]+)['"] *\) *\}\}[ \t]*(?:#.*)?$""", re.M)
_MOST_INCLUDES = 100


def read_documents(path: Path) -> list[LocatedDict | LocatedList]:
    """The documents of a JSON or YAML file, leaving out empty ones."""
    if path.suffix.lower() == ".json":
        return parse_json(read_text(path), str(path))
    return parse_yaml(read_text(path, limits.YAML_BYTES), str(path))


def parse_json(text: str, file: str) -> list[LocatedDict | LocatedList]:
    """The document of a JSON text as a list of one, or of none if the text is blank."""
    from cosa_lattice.formats.common import json_tree

    return _containers([json_tree.build(text, file)] if text and not text.isspace() else [], file)


def parse_yaml(text: str, file: str) -> list[LocatedDict | LocatedList]:
    """The documents of a YAML text that are not empty, with the files that it includes spliced in."""
    from cosa_lattice.formats.common import yaml_tree

    source = _Source()
    source.add(text, file)
    return _containers(yaml_tree.build("".join(source.pieces), source.locate), file)


def _containers(documents: list[Any], file: str) -> list[LocatedDict | LocatedList]:
    for document in documents:
        if not isinstance(document, LocatedDict | LocatedList | None):
            expected = "expected keys such as accelerator, layers, nodes or requests"
            raise InputError(f"{expected}, and found only {excerpt(document)}", Origin(file, 1))
    return [document for document in documents if document is not None]


class _Source:
    """YAML with its `include_text` lines replaced by the files that they name."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._starts: list[int] = []
        self._origins: list[tuple[str, int]] = []
        self._lines = self._characters = self._includes = 0

    def locate(self, index: int) -> Origin:
        """The file and line that a line of the spliced text, counted from 0, came from."""
        piece = bisect_right(self._starts, index) - 1
        file, first = self._origins[piece]
        return Origin(file, first + index - self._starts[piece])

    def add(self, text: str, file: str) -> None:
        """Appends a file's text, and those of the files that it includes."""
        self._characters += len(text)
        limits.check(self._characters, limits.YAML_BYTES, "characters of YAML", Origin(file))
        position, line = 0, 1
        for include in _INCLUDE.finditer(text):
            line += self._append(text[position : include.start()], file, line)
            self._include(Path(file).parent / include[1], Origin(file, line))
            position = include.end()
        self._append(text[position:], file, line)

    def _append(self, piece: str, file: str, line: int) -> int:
        self.pieces.append(piece)
        self._starts.append(self._lines)
        self._origins.append((file, line))
        lines = piece.count("\n")
        self._lines += lines
        return lines

    def _include(self, path: Path, origin: Origin) -> None:
        self._includes += 1
        limits.check(self._includes, _MOST_INCLUDES, "includes (does a file include itself?)", origin)
        if path.suffix.lower() not in YAML_SUFFIXES or not path.is_file():
            raise InputError(f"include_text names {path}, and there is no such YAML file", origin)
        self.add(read_text(path, limits.YAML_BYTES) + "\n", str(path))
