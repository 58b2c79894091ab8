"""Prints results to standard output, and notes and warnings to standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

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


def print_text(text: str) -> None:
    """Prints text as it is."""
    sys.stdout.write(text)
    sys.stdout.flush()


def print_blocks(blocks: Iterable[Block]) -> None:
    """Prints a report, fitted to the terminal."""
    from cosa_lattice.reports.terminal import draw

    draw(blocks, sys.stdout)
    sys.stdout.flush()


def print_result(result: Result, as_json: bool) -> None:
    """Prints a result's notes, and then its report or its JSON."""
    from cosa_lattice.result import view_of

    view = view_of(result)
    print_remarks(view.notes())
    if as_json:
        print_text(view.json())
    else:
        print_blocks(view.blocks())
