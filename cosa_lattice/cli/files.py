"""Checks and writes the files of `--out` and `--report`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cosa_lattice.cli.output import say

if TYPE_CHECKING:
    from cosa_lattice.result import Result


def prepare(out: Path | None, report: Path | None = None) -> None:
    """Checks that the folder and the page can be written, so that no solve is spent if they cannot."""
    from cosa_lattice.formats.results.folder import prepare_folder

    if out is not None:
        prepare_folder(out)
    if report is not None:
        from cosa_lattice.views.base import prepare_report

        prepare_report(report)


@contextmanager
def saving(save: Callable[[Path], Sequence[Path]], out: Path | None) -> Iterator[None]:
    """Saves after the printing inside, so that neither a closed pipe nor a full disk loses the result."""
    try:
        yield
    finally:
        if out is not None:
            paths = save(out)
            more = f" and {len(paths) - 1:,} more files" if len(paths) > 3 else ""
            say("saved", ", ".join(map(str, paths[:1] if more else paths)) + more)


def reporting(result: Result, report: Path | None) -> AbstractContextManager[None]:
    """Writes the result's page after the printing inside, as `saving` does."""
    return saving(lambda path: [result.save_report(path)], report)
