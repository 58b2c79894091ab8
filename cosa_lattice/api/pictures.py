"""A result's page."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from cosa_lattice.api.inputs import PathLike
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.output import write_whole
from cosa_lattice.formats.results.folder import prepare_file
from cosa_lattice.reports.plots.canvas import require_matplotlib

if TYPE_CHECKING:
    from cosa_lattice.api.display import Result


def report_file(path: PathLike) -> Path:
    """A path to write a page to, tried before anything is solved."""
    path = Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError("a report is written to a file that ends in .html", Origin(str(path)))
    require_matplotlib()
    prepare_file(path)
    return path


def write_report(result: Result, path: PathLike) -> Path:
    from cosa_lattice.reports.html.page import page

    path = report_file(path)
    write_whole(path, page(result, result._report(), list(result._notes()), getattr(result, "warnings", ())))
    return path
