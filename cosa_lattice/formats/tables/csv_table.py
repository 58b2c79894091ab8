"""The header, rows and numbers of a CSV file, whatever its separator, title lines and blank rows."""

from __future__ import annotations

import csv
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.output import FORMULA_STARTS
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import excerpt, normal_key

_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 50
_FILLED_LINE = re.compile(r'^[ \t,;|"]*+[^\n]', re.M)
_LINE = re.compile(r"[^\n]+")
_LINE_WITH_END = re.compile(r"[^\n]*+\n|[^\n]++")
_BRACKETS = str.maketrans("()[]", "    ")  # around a unit, as in Memory (GiB)
_DASHES = ("-", "\u2013", "\u2014")
_UNKNOWN = ("n/a", "#n/a", "na", "null", "none", "nan")
_TOTALS = ("total", "totals", "sum", "grand total")
_ONE_GROUP = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
_GROUPED = re.compile(
    r"[1-9][0-9]{0,2}([., '\u00a0\u202f\u2019])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?"
)
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]*,[0-9]+(?:[eE][-+]?[0-9]+| ?[A-Za-z]*)")


@dataclass(frozen=True)
class CsvTable:
    """`columns` are the header's names, folded; an unnamed column is an empty string."""

    file: str
    separator: str
    columns: tuple[str, ...]
    header_line: int
    content: str
    body_start: int

    @property
    def origin(self) -> Origin:
        return Origin(self.file, self.header_line)

    def check_length(self, limit: int, what: str) -> None:
        rows = _FILLED_LINE.finditer(self.content, self.body_start)
        if self.content.count("\n", self.body_start) > limit and any(islice(rows, limit, None)):
            raise limits.past(limit, what, Origin(self.file))

    def rows(self, remarks: Remarks, aliases: Mapping[str, str]) -> Iterator[tuple[dict[str, str], Origin]]:
        """The filled cells of each row by column, each column under the name that `aliases` gives it."""
        columns = [aliases.get(column, column) for column in self.columns]
        if twice := [column for column in columns if column and columns.count(column) > 1]:
            raise InputError(f"two columns mean {twice[0]}; keep one", self.origin)
        empty = True
        for cells, origin in self._records():
            first = next(filter(None, cells), "#")
            if self._is_header(first, cells):
                continue
            if first.startswith("#") and not first[1:2].isdigit():  # but #12 is a name
                if sum(map(bool, cells)) > 1:
                    remarks.note(f"{self.file}: rows that start with # are left out.")
                continue
            if any(cells[len(columns) :]):
                problem = f"the row has {len(cells)} cells and the header {len(columns)}"
                raise InputError(f'{problem}; put quotes around a cell that holds "{self.separator}"', origin)
            pairs = zip(columns, cells, strict=False)
            row = {column: cell for column, cell in pairs if column and cell and cell not in _DASHES}
            if first.lower().rstrip(":") in _TOTALS or (row.keys() <= {"name"} and len(columns) > 1):
                remarks.warn(
                    f"the row {excerpt(first)} is taken for a total or a remark, and left out", origin
                )
            else:
                empty = False
                yield row, origin
        if empty:
            remarks.warn("the table has no rows", self.origin)

    def _is_header(self, first: str, cells: list[str]) -> bool:
        return first.lower()[:2] == next(filter(None, self.columns))[:2] and _names(cells) == self.columns

    def _records(self) -> Iterator[tuple[list[str], Origin]]:
        body = (line[0] for line in _LINE_WITH_END.finditer(self.content, self.body_start))
        reader = csv.reader(body, delimiter=self.separator, skipinitialspace=True)
        line = self.header_line + 1
        try:
            for cells in reader:
                if self.header_line + reader.line_num > line and any(
                    cell.count(self.separator) > 1 and "\n" in cell for cell in cells
                ):
                    raise InputError(
                        "a quote opens here and swallows the rows below; close it", Origin(self.file, line)
                    )
                yield [_unguarded(cell.strip()) for cell in cells], Origin(self.file, line)
                line = self.header_line + reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"this is not valid CSV: {error}", Origin(self.file, line)) from None

    def number(self, cell: str, whole: bool = False) -> str:
        """The cell with a decimal point and no grouping of thousands. Other text is returned as it is."""
        if cell.isdigit():
            return cell
        if match := _ONE_GROUP.fullmatch(cell):
            return self._one_group(cell, match[1], whole)
        if match := _GROUPED.fullmatch(cell):
            return cell.replace(match[1], "").replace(",", ".")
        return cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell

    def _one_group(self, cell: str, mark: str, whole: bool) -> str:
        """1,500 and 1.500 depend on the locale, which the separator tells: `;` goes with decimal commas."""
        if (mark, self.separator) == (",", ","):
            return cell.replace(",", "")
        if not whole and (mark == ",") == (self.separator == ";"):
            return cell.replace(",", ".")
        if whole and not cell.endswith("000"):
            return cell.replace(mark, "")
        if (mark, self.separator) == (".", ","):
            return cell
        whole_number, decimal = cell.replace(mark, ""), f"{cell.replace(',', '.')}0"
        raise InputError(f"{excerpt(cell)} is ambiguous; write {whole_number} or {decimal}")


def word(row: Mapping[str, str], column: str) -> str | None:
    """A cell of text, where N/A and the like mean none. In a column of numbers they are errors."""
    cell = row.get(column)
    return None if cell is None or cell.lower() in _UNKNOWN else cell


def _unguarded(cell: str) -> str:
    """Undoes the apostrophe that keeps a cell from being a formula."""
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(FORMULA_STARTS) else cell


def _names(cells: list[str]) -> tuple[str, ...]:
    names = [normal_key(cell.lstrip("#").translate(_BRACKETS)) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return tuple("" if name.startswith("unnamed:") else name for name in names)


def find_header(content: str, file: str, vocabulary: Collection[str]) -> CsvTable | None:
    """The first line that holds the most known column names, under the separator that gives them."""
    best, most = None, 0
    for _, line in zip(range(_MOST_TITLE_LINES), _LINE.finditer(content), strict=False):
        number = content.count("\n", 0, line.start()) + 1
        for separator in _SEPARATORS:
            limits.check(line[0].count(separator), limits.COLUMNS, "columns", Origin(file, number))
            cells = next(
                csv.reader([line[0][: csv.field_size_limit()]], delimiter=separator, skipinitialspace=True)
            )
            columns = _names(cells)
            if (known := len({column for column in columns if column in vocabulary})) > most:
                best, most = CsvTable(file, separator, columns, number, content, line.end() + 1), known
    return best
