"""The base class of every result: what it takes to print one, show it in a notebook and save it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Protocol

PathLike = str | os.PathLike[str]


class View(Protocol):
    """The forms in which one result is shown and stored. `cosa_lattice.views` has one for each result."""

    def summary(self) -> str:
        """One line, for `repr`."""

    def notes(self) -> Iterable[str]:
        """What the command prints beside the result."""

    def blocks(self) -> Iterable[Any]:
        """The headings, lines and tables of the result's report."""

    def text(self) -> str:
        """The report as plain text."""

    def html(self) -> str:
        """The report and its plots, for a notebook."""

    def document(self) -> dict[str, Any]:
        """The result as plain data."""

    def json(self) -> str:
        """`document` as JSON."""

    def save(self, folder: Path) -> tuple[Path, ...]:
        """Writes the result's files into a folder."""

    def save_report(self, path: Path) -> Path:
        """Writes the report as a page."""


class Result:
    """A solver's answer as plain data, which prints as its command does.

    Reports and files are made by packages above the solvers. So a result only names its view, which is
    imported when first needed: a worker that returns a result loads none of them.
    """

    _view: ClassVar[str]

    def to_dict(self) -> dict[str, Any]:
        """What the command prints with `--json`, as plain data."""
        return view_of(self).document()

    def to_json(self) -> str:
        """What the command prints with `--json`."""
        return view_of(self).json()

    def save_report(self, path: PathLike) -> Path:
        """Writes the page that `--report` writes, and returns its path."""
        return view_of(self).save_report(Path(path))

    def __str__(self) -> str:
        return view_of(self).text()

    def __repr__(self) -> str:
        return f"<{view_of(self).summary()}>"

    def _repr_html_(self) -> str:
        return view_of(self).html()


def view_of(result: Result) -> View:
    """The view that the result's class names."""
    view: View = resolve_name(f"cosa_lattice.views.{result._view}")(result)
    return view
