"""A report before it is drawn: plain text in headings, lines and tables. No part of it is ever markup."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Column:
    """Figures stand on the right and are never cut or wrapped. A narrow terminal leaves out `spare` ones."""

    title: str
    figures: bool = False
    spare: bool = False
    wraps: bool = True


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Sequence[Sequence[str]]
    footer: Sequence[str] = ()


Block = Heading | Table | str


def figures(*titles: str) -> list[Column]:
    return [Column(title, figures=True) for title in titles]


def visible(text: str) -> str:
    """Control characters as escapes, so that a name cannot move the cursor or start a line."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
