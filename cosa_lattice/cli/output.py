"""Prints results to standard output, and notes and warnings to standard error."""

from __future__ import annotations

import io
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from cosa_lattice.errors import InputError
from cosa_lattice.reports.blocks import Block, visible

if TYPE_CHECKING:
    from cosa_lattice.result import Result


def say(kind: str, text: str) -> None:
    """Prints one line, `kind: text`, to standard error."""
    click.echo(f"{kind}: {visible(text)}", err=True)


def print_remarks(notes: Iterable[str], warnings: Iterable[str] = ()) -> None:
    """Prints the warnings, and then the notes."""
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
    """Prints a report, fitted to the terminal."""
    from cosa_lattice.reports.terminal import draw

    with _printing():
        draw(blocks, sys.stdout)


def print_result(result: Result, as_json: bool) -> None:
    """Prints a result's notes, and then its report or its JSON."""
    from cosa_lattice.result import view_of

    view = view_of(result)
    print_remarks(view.notes())
    if as_json:
        with _printing():
            sys.stdout.write(view.json())
    else:
        print_blocks(view.blocks())
