"""The numbers of a table, read under one decimal mark for the whole file.

Most numbers can be read in one way only: 0,5 and 1.234,5 and 1 024. The others, such as 1,500, depend on
the table's decimal mark. That is the mark that the table's other numbers show or, where they show none, the
one that goes with its separator.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cached_property
from typing import NamedTuple

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.formats.tables.rows import TableRow, TableRows

_OTHER_MARK = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}
_FIRST_GROUP = r"[-+]?[1-9][0-9]{0,2}"
_UNIT = r"(?P<unit> ?[A-Za-z]*)"
_AMBIGUOUS = re.compile(rf"(?P<digits>{_FIRST_GROUP}(?P<mark>[.,])[0-9]{{3}}){_UNIT}")
_GROUPED = re.compile(
    rf"{_FIRST_GROUP}(?P<between>[., '\u00a0\u202f\u2019])[0-9]{{3}}(?:(?P=between)[0-9]{{3}})*"
    rf"(?:(?!(?P=between))(?P<mark>[.,])[0-9]+)?{_UNIT}"
)
_DECIMAL = re.compile(rf"[-+]?[0-9]*(?P<mark>[.,])[0-9]+(?:[eE][-+]?[0-9]+)?{_UNIT}")


class _Reading(NamedTuple):
    """The only way to read a cell: its plain spelling, and the decimal mark that it shows, if any."""

    plain: str
    mark: str | None = None


class NumberReader:
    """Spells a table's numbers as the native form does: with a decimal point, and no grouping of thousands.

    `integers` are the columns of whole numbers, and `amounts` those that may hold fractions.
    """

    def __init__(
        self, rows: TableRows, integers: Collection[str], amounts: Collection[str], remarks: Remarks
    ) -> None:
        self._rows, self._remarks = rows, remarks
        self._is_integer = {
            column: column in integers for column in rows.columns if column in (*integers, *amounts)
        }
        self._usual_mark = "," if rows.table.separator == ";" else "."
        self._examples: dict[str, str] = {}  # for each decimal mark, the first number that shows it
        self._reported: set[str] = set()
        self._warned_of_thousands = False

    def plain(self, row: TableRow, origin: Origin) -> TableRow:
        """The row that iteration has reached, with its numbers spelt plainly. Other text is left as it is."""
        if not (spellings := self._unambiguous(row, origin)):
            return row
        return row | {
            column: self._ambiguous(row[column], self._is_integer[column], origin) if plain is None else plain
            for column, plain in spellings.items()
        }

    def _unambiguous(self, row: TableRow, origin: Origin) -> dict[str, str | None]:
        """Records the marks that a row shows, and spells each cell that needs it: None if ambiguous."""
        spellings = {}
        for column, is_integer in self._is_integer.items():
            if (cell := row.get(column)) and not cell.isdigit():
                reading = _only_reading(cell, is_integer)
                spellings[column] = reading.plain if reading else None
                if reading and reading.mark == _OTHER_MARK[self._usual_mark] and _AMBIGUOUS.fullmatch(cell):
                    self._warn_of_thousands(cell, reading.plain, origin)
                if reading and reading.mark and reading.mark not in self._examples:
                    self._examples[reading.mark] = f"{excerpt(cell)} on line {origin.line}"
        return spellings

    def _warn_of_thousands(self, cell: str, plain: str, origin: Origin) -> None:
        """Warns of the first whole number that is a thousand times what the separator suggests."""
        if not self._warned_of_thousands:
            self._warned_of_thousands = True
            self._remarks.warn(f"{excerpt(cell)} is read as {plain}: its column holds whole numbers", origin)

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The table's decimal mark; None if its numbers show both."""
        for row, origin in self._rows.remaining():
            self._unambiguous(row, origin)
        return None if len(self._examples) > 1 else next(iter(self._examples), self._usual_mark)

    def _ambiguous(self, cell: str, is_integer: bool, origin: Origin) -> str:
        match = _AMBIGUOUS.fullmatch(_with_ascii_minus(cell))
        assert match is not None
        digits, written, unit = match["digits"], match["mark"], match["unit"]
        thousands, decimal = digits.replace(written, ""), digits.replace(",", ".")
        mark = self._decimal_mark
        if mark is None:
            why = f"the table has both {self._examples['.']} and {self._examples[',']}"
        elif is_integer and written == mark != self._usual_mark:
            why = f"the separator suggests thousands, but the table has {self._examples[mark]}"
        elif self._examples or self._separator_settles(written, is_integer):
            plain = (decimal if written == mark else thousands) + unit
            self._report(cell, plain, written, mark, origin)
            return plain
        else:
            why = "no other number shows whether the decimal mark is a point or a comma"
        fix = f"write {thousands}{unit} or {digits}0{unit}"
        raise InputError(f"{excerpt(cell)} is ambiguous: {why}; {fix}", origin)

    def _separator_settles(self, written: str, is_integer: bool) -> bool:
        """Commas between cells go with decimal points. Other separators vouch only for a fraction."""
        return self._rows.table.separator == "," or (written == self._usual_mark and not is_integer)

    def _report(self, cell: str, plain: str, written: str, mark: str, origin: Origin) -> None:
        """Says how the first number with each mark is read, unless it is a plain decimal between commas."""
        if written in self._reported or (written == mark == "." and self._rows.table.separator == ","):
            return
        self._reported.add(written)
        why = f"as in {self._examples[mark]}" if self._examples else "as is usual with this separator"
        remark = f"{excerpt(cell)} is read as {plain}: the decimal mark is a {_MARK_NAMES[mark]}, {why}"
        if mark != self._usual_mark:  # a thousand times, or a thousandth of, what the separator suggests
            self._remarks.warn(remark, origin)
        else:
            self._remarks.note(f"{origin}: {remark}.")


def _only_reading(cell: str, is_integer: bool) -> _Reading | None:
    """How a cell reads whatever the table's decimal mark; None if that matters."""
    text = _with_ascii_minus(cell)
    if (match := _AMBIGUOUS.fullmatch(text)) and not (is_integer and not match["digits"].endswith("000")):
        return None
    if match := _GROUPED.fullmatch(text):
        plain, mark = text.replace(match["between"], ""), match["mark"] or _OTHER_MARK.get(match["between"])
    elif match := _DECIMAL.fullmatch(text):
        plain, mark = text, match["mark"]
    else:
        return _Reading(text)
    # A spreadsheet keeps 1.5Gi as text in any locale, so a number with a unit says nothing of the others.
    return _Reading(plain.replace(",", "."), None if match["unit"] else mark)


def _with_ascii_minus(cell: str) -> str:
    return cell.replace("\u2212", "-")
