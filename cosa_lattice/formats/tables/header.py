"""Finds a table's header line, and with it the separator of the whole file."""

from __future__ import annotations

import csv
import re
from collections.abc import Collection
from dataclasses import dataclass

from cosa_lattice import limits
from cosa_lattice.errors import Origin
from cosa_lattice.formats.common.spelling import normal_key_with_unit

_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 50
_LINE = re.compile(r"[^\n]+")


@dataclass(frozen=True)
class CsvTable:
    """The text of a CSV file, with its header found.

    Attributes:
        file: The file's name.
        separator: What stands between cells.
        columns: The header's names in normal form. An unnamed column is an empty string.
        header_line: The header's line, counted from 1.
        content: The whole text.
        body_start: Where in `content` the rows start.
    """

    file: str
    separator: str
    columns: tuple[str, ...]
    header_line: int
    content: str
    body_start: int

    @property
    def origin(self) -> Origin:
        """Where the header stands."""
        return Origin(self.file, self.header_line)


def find_header(content: str, file: str, vocabulary: Collection[str]) -> CsvTable | None:
    """The table whose header line and separator give the most known column names; None if there are none."""
    best, most = None, 0
    for _, line in zip(range(_MOST_TITLE_LINES), _LINE.finditer(content), strict=False):
        number = content.count("\n", 0, line.start()) + 1
        for separator in _SEPARATORS:
            limits.check(line[0].count(separator), limits.COLUMNS, "columns", Origin(file, number))
            cells = next(
                csv.reader([line[0][: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
            )
            columns = column_names(cells)
            if (known := len({column for column in columns if column in vocabulary})) > most:
                best, most = CsvTable(file, separator, columns, number, content, line.end() + 1), known
    return best


def column_names(cells: list[str]) -> tuple[str, ...]:
    """The cells of a header in normal form, without the unnamed columns at its end."""
    names = [normal_key_with_unit(cell.lstrip("#")) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return tuple("" if name.startswith("unnamed:") else name for name in names)
