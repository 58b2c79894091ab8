"""What all kinds of table do with their columns."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable, Mapping

from cosa_lattice.errors import InputError
from cosa_lattice.formats.remarks import Remarks
from cosa_lattice.formats.tables.sheet import Sheet

_ROW_NUMBERS_AND_REMARKS = ("id", "no", "no.", "index", "note", "notes", "comment", "comments", "description")


def other_columns(sheet: Sheet, known: Collection[str], aliases: Mapping[str, str]) -> list[str]:
    """The columns with no fixed meaning. A near miss of a column that the table lacks is refused."""
    columns = [aliases.get(column, column) for column in sheet.columns]
    others = [column for column in columns if column and column not in (*known, *_ROW_NUMBERS_AND_REMARKS)]
    absent = [column for column in (*known, *aliases) if aliases.get(column, column) not in columns]
    for column in others:
        if near := difflib.get_close_matches(column, absent, n=1, cutoff=0.8):
            raise InputError(f"unknown column {column}. Did you mean {near[0]}?", sheet.origin)
    return others


def warn_unread(sheet: Sheet, columns: Iterable[str], remarks: Remarks) -> None:
    if names := ", ".join(columns):
        remarks.warn(f"these columns are not read: {names}", sheet.origin)


def numbers(
    sheet: Sheet, row: Mapping[str, str], columns: Iterable[str], whole: bool = True
) -> dict[str, str]:
    """Those of `columns` that the row fills, spelt as the native form spells numbers."""
    return {column: sheet.number(row[column], whole) for column in columns if column in row}
