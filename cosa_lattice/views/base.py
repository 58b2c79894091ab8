"""What all views share: a report as text, as HTML and as a page, and a document as JSON."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.output import json_text
from cosa_lattice.formats.results.document import Document
from cosa_lattice.formats.results.folder import prepare_file
from cosa_lattice.reports.blocks import Block
from cosa_lattice.result import Result
from cosa_lattice.writing.files import recover, write_together, write_whole

_Result = TypeVar("_Result", bound=Result)


@dataclass(frozen=True)
class BaseView(ABC, Generic[_Result]):
    """A `View` whose subclass supplies the summary, the report, the document and the files."""

    result: _Result

    @abstractmethod
    def summary(self) -> str:
        """One line, for `repr`."""

    @abstractmethod
    def blocks(self) -> Iterable[Block]:
        """The headings, lines and tables of the result's report."""

    @abstractmethod
    def document(self) -> Document:
        """The result as plain data."""

    def files(self) -> Mapping[str, str]:
        """The text of each file that `--out` writes, by name. The others are the first's companions."""
        return {}

    def notes(self) -> Iterable[str]:
        """What the command prints beside the result."""
        return getattr(self.result, "notes", ())

    def json(self) -> str:
        """`document` as JSON."""
        return json_text(self.document())

    def text(self) -> str:
        """The report as plain text."""
        from cosa_lattice.reports.terminal import as_text

        return as_text(self.blocks())

    def html(self) -> str:
        """The report and its plots, for a notebook."""
        from cosa_lattice.reports.html.fragment import as_html
        from cosa_lattice.reports.html.result_plots import notebook_images

        tables = as_html([*self.blocks(), *(f"Note: {note}" for note in self.notes())])
        return tables + notebook_images(self.result)

    def save(self, folder: Path) -> tuple[Path, ...]:
        """Writes `files` into a folder, and returns their paths."""
        files = {folder / name: text for name, text in self.files().items()}
        recover(folder)
        return write_together(next(iter(files)), lambda: files)

    def save_report(self, path: Path) -> Path:
        """Writes the report as a page, and returns its path."""
        from cosa_lattice.reports.html.page import page

        prepare_report(path)
        warnings = getattr(self.result, "warnings", ())
        write_whole(path, page(self.result, self.blocks(), list(self.notes()), warnings))
        return path


def prepare_report(path: Path) -> None:
    """Checks that a page can be written to `path`, so that no solve is spent on one that cannot."""
    from cosa_lattice.reports.plots.common.canvas import require_matplotlib

    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError("a report is written to a file that ends in .html", Origin(str(path)))
    require_matplotlib()
    prepare_file(path)
