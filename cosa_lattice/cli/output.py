"""Results go to standard output; progress, notes and warnings go to standard error."""

from __future__ import annotations

import io
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cosa_lattice.errors import InputError
from cosa_lattice.reports.blocks import Block, visible

if TYPE_CHECKING:
    from cosa_lattice.result import Result

NO_RESULT = 1
BAD_INPUT = 2
INTERRUPTED = 130

_SECONDS_BETWEEN_LINES = 10


def say(kind: str, text: str) -> None:
    click.echo(f"{kind}: {visible(text)}", err=True)


def print_remarks(notes: Iterable[str], warnings: Iterable[str] = ()) -> None:
    for warning in warnings:
        say("warning", warning)
    for note in notes:
        say("note", note)


@contextmanager
def _printing() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        raise  # as after `| head`, which click ends quietly
    except OSError as error:
        sys.stdout = io.StringIO()  # or Python would try the same write again as it exits
        raise InputError(f"standard output cannot be written: {error.strerror}") from None


def print_blocks(blocks: Iterable[Block]) -> None:
    from cosa_lattice.reports.terminal import draw

    with _printing():
        draw(blocks, sys.stdout)


def print_result(result: Result, as_json: bool) -> None:
    from cosa_lattice.result import view_of

    view = view_of(result)
    print_remarks(view.notes())
    if as_json:
        with _printing():
            sys.stdout.write(view.json())
    else:
        print_blocks(view.blocks())


def prepare(out: Path | None, report: Path | None = None) -> None:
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
    return saving(lambda path: [result.save_report(path)], report)


def finish(interrupted: bool, complete: bool = True) -> None:
    if interrupted:
        say("interrupted", "these are the best results so far")
        sys.exit(INTERRUPTED)
    if not complete:
        sys.exit(NO_RESULT)


@contextmanager
def progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yields a function of (done, total): a bar on a terminal, and now and then a line in a log."""
    if not sys.stderr.isatty():
        yield _progress_lines(title)
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (title, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    console = Console(stderr=True)
    with Progress(
        *columns, console=console, transient=True, refresh_per_second=2, redirect_stdout=False
    ) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _progress_lines(title: str) -> Callable[[int, int], None]:
    last = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal last
        if time.monotonic() - last >= _SECONDS_BETWEEN_LINES:
            last = time.monotonic()
            say("progress", f"{title} {done:,}/{total:,}")

    return report
