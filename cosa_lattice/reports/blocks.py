"""A report before it is drawn: plain text in headings, lines and tables. No part of it is ever markup."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Heading:
    """The title of a report, or of one of its parts."""

    text: str


@dataclass(frozen=True)
class TableColumn:
    """The title and layout of one column of a table.

    `numeric` cells stand on the right and are never cut or wrapped. A narrow terminal leaves out `optional`
    columns. Text that never `wraps` keeps its indentation.
    """

    title: str
    numeric: bool = False
    optional: bool = False
    wraps: bool = True


@dataclass(frozen=True)
class Table:
    """Rows of text under titled columns, with totals in the `footer`."""

    columns: Sequence[TableColumn]
    rows: Sequence[Sequence[str]]
    footer: Sequence[str] = ()


Block = Heading | Table | str
"""One part of a report. A string is a line of text."""


def numeric_columns(*titles: str) -> list[TableColumn]:
    """A column of numbers for each title."""
    return [TableColumn(title, numeric=True) for title in titles]


def visible(text: str) -> str:
    """The text with control characters as escapes, so that a name cannot move the cursor or start a line."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
