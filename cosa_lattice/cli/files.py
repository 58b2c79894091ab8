"""Checks and writes the files of `--out` and `--report`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from cosa_lattice.cli.output import say
from cosa_lattice.errors import InputError
from cosa_lattice.stopping import interrupts_deferred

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
def saving(
    save: Callable[[Path], Sequence[Path]], out: Path | None, only_if_saved: bool = False
) -> Iterator[None]:
    """Saves before the printing inside, so that neither a stalled pipe nor a full disk loses the result.

    A failure to save is raised after the printing, or with `only_if_saved` in its place.
    """
    try:
        with interrupts_deferred():
            paths = () if out is None else save(out)
    except InputError:
        if not only_if_saved:
            yield
        raise
    try:
        yield
    finally:
        _say_saved(paths)


@contextmanager
def reporting(result: Result, report: Path | None) -> Iterator[None]:
    """Writes the result's page after the printing inside, even if that fails."""
    try:
        yield
    finally:
        if report is not None:
            with interrupts_deferred():
                _say_saved([result.save_report(report)])


def _say_saved(paths: Sequence[Path]) -> None:
    if paths:
        more = f" and {len(paths) - 1:,} more files" if len(paths) > 3 else ""
        say("saved", ", ".join(map(str, paths[:1] if more else paths)) + more)
