"""The rows of a table, without its blank rows, comments, totals and repeated headers."""

from __future__ import annotations

import copy
import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.output import FORMULA_STARTS
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.formats.tables.header import CsvTable, column_names

TableRow = dict[str, str]
"""The filled cells of one row, by column."""

_FILLED_LINE = re.compile(r'^[ \t,;|"]*+[^\n]', re.M)
_LINE_WITH_END = re.compile(r"[^\n]*+\n|[^\n]++")
_EMPTY = frozenset(("", "-", "\u2013", "\u2014"))
_UNKNOWN = ("n/a", "#n/a", "na", "null", "none", "nan")
_TOTALS = ("total", "totals", "sum", "grand total")


class TableRows:
    """Goes once through a table's rows, each parsed when first needed, so that an early fault is met early.

    `aliases` gives the standard name of each column that the header calls otherwise. `columns` replaces
    the header's names, for a format that goes by position.
    """

    def __init__(
        self, table: CsvTable, aliases: Mapping[str, str], remarks: Remarks, columns: Sequence[str] = ()
    ) -> None:
        self.table = table
        self.aliases = aliases
        self.columns = [aliases.get(column, column) for column in columns or table.columns]
        if twice := [column for column in self.columns if column and self.columns.count(column) > 1]:
            raise InputError(f"two columns mean {twice[0]}; keep one", table.origin)
        self._unparsed = _data_rows(table, self.columns, remarks)
        self._parsed: list[tuple[TableRow, Origin]] = []
        self._reached = 0

    def __iter__(self) -> Iterator[tuple[TableRow, Origin]]:
        parsed = self._parsed
        while True:
            if self._reached == len(parsed):
                if (entry := next(self._unparsed, None)) is None:
                    return
                parsed.append(entry)
            self._reached += 1
            yield parsed[self._reached - 1]

    def remaining(self) -> Iterable[tuple[TableRow, Origin]]:
        """The rows that iteration has not reached, which it will still give."""
        self._parsed.extend(self._unparsed)
        return self._parsed[self._reached :]

    def again(self) -> TableRows:
        """Another pass from the first row, which parses no row twice and so repeats no remark."""
        other = copy.copy(self)
        other._reached = 0
        return other


def check_length(table: CsvTable, limit: int, what: str) -> None:
    """Refuses a table with more than `limit` filled lines, without parsing them."""
    lines = _FILLED_LINE.finditer(table.content, table.body_start)
    if table.content.count("\n", table.body_start) > limit and any(islice(lines, limit, None)):
        raise limits.past(limit, what, Origin(table.file))


def text_cell(row: TableRow, column: str) -> str | None:
    """A cell of text, where N/A and the like mean none. In a column of numbers they are errors."""
    cell = row.get(column)
    return None if cell is None or cell.lower() in _UNKNOWN else cell


def _data_rows(table: CsvTable, columns: list[str], remarks: Remarks) -> Iterator[tuple[TableRow, Origin]]:
    empty = True
    header_start = next(filter(None, table.columns))[:2]  # rules out most rows as a header at little cost
    for cells, origin in _records(table):
        first = next(filter(None, cells), "#")
        if first.lower()[:2] == header_start and column_names(cells) == table.columns:
            continue
        if first.startswith("#") and not first[1:2].isdigit():  # but #12 is a name
            if sum(map(bool, cells)) > 1:
                remarks.note(f"{table.file}: rows that start with # are left out.")
            continue
        beyond = cells[len(columns) :]
        if beyond and not next(filter(None, beyond), "#").startswith("#"):  # a comment may end a row
            problem = f"the row has {len(cells)} cells and the header {len(columns)}"
            raise InputError(f'{problem}; put quotes around a cell that holds "{table.separator}"', origin)
        pairs = zip(columns, cells, strict=False)
        row = {column: cell for column, cell in pairs if cell not in _EMPTY and column}
        if first.lower().rstrip(":") in _TOTALS or (len(row) <= ("name" in row) and len(columns) > 1):
            remarks.warn(f"the row {excerpt(first)} is taken for a total or a remark, and left out", origin)
        else:
            empty = False
            yield row, origin
    if empty:
        remarks.warn("the table has no rows", table.origin)


def _records(table: CsvTable) -> Iterator[tuple[list[str], Origin]]:
    body = (line[0] for line in _LINE_WITH_END.finditer(table.content, table.body_start))
    reader = csv.reader(body, delimiter=table.separator, skipinitialspace=True)
    line, has_guards = table.header_line + 1, "'" in table.content
    try:
        for cells in reader:
            origin = Origin(table.file, line)
            if table.header_line + reader.line_num > line and any(
                cell.count(table.separator) > 1 and "\n" in cell for cell in cells
            ):
                raise InputError("a quote opens here and swallows the rows below; close it", origin)
            cells = list(map(str.strip, cells))
            yield list(map(_without_formula_guard, cells)) if has_guards else cells, origin
            line = table.header_line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"this is not valid CSV: {error}", Origin(table.file, line)) from None


def _without_formula_guard(cell: str) -> str:
    """Undoes the apostrophe that keeps a cell from being a formula."""
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(FORMULA_STARTS) else cell
