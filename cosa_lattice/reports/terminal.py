"""Draws a report as text."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from typing import IO

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from cosa_lattice.reports.blocks import Block, Heading, Table, TableColumn, visible

_UNLIMITED = 10_000
_NARROWEST_TEXT = 18
_GUTTER = 2
_RULED = box.Box("    \n    \n -- \n    \n    \n -- \n    \n    \n", ascii=True)


def draw(blocks: Iterable[Block], file: IO[str], width: int | None = None) -> None:
    """Writes the blocks to a file, fitted to a terminal's width. In a pipe nothing is wrapped or left out."""
    console = Console(file=file, force_terminal=file.isatty(), force_jupyter=False)
    width = width or (console.width if file.isatty() else _UNLIMITED)
    previous: Block | None = None
    for block in blocks:
        follows_on = isinstance(previous, Heading) or (isinstance(previous, str) and isinstance(block, str))
        if previous is not None and not follows_on:
            file.write("\n")
        with console.capture() as drawn:
            _draw(block, console, width)
        file.writelines(line.rstrip() + "\n" for line in drawn.get().splitlines())
        previous = block


def as_text(blocks: Iterable[Block], width: int | None = None) -> str:
    """The blocks as plain text, fitted to `width` if one is given."""
    text = io.StringIO()
    draw(blocks, text, width)
    return text.getvalue().rstrip("\n")


def _draw(block: Block, console: Console, width: int) -> None:
    console.size = (width, console.height)
    if isinstance(block, Heading):
        console.print(Text(visible(block.text), style="bold"))
    elif isinstance(block, str):
        console.print(Text(visible(block)))
    else:
        widths = _fitted_widths(block, width)
        # Where even the narrowest layout is too wide, overrun the terminal rather than cut a figure.
        console.size = (_total(widths), console.height)
        console.print(_rich_table(block, widths))


def _total(widths: dict[int, int]) -> int:
    return sum(widths.values()) + _GUTTER * (len(widths) - 1)


def _fitted_widths(table: Table, width: int) -> dict[int, int]:
    """The width of each column that is shown, by its index."""
    rows = [*table.rows, table.footer] if table.footer else table.rows
    widths, least = {}, {}
    for index, column in enumerate(table.columns):
        cells = max((cell_len(visible(row[index])) for row in rows), default=0)
        widths[index] = max(cells, cell_len(visible(column.title)))
        least[index] = _narrowest(column, cells)
    for index in [index for index, column in enumerate(table.columns) if column.optional]:
        if _total(least) > width:
            del widths[index], least[index]
    # Titles wrap first, and then the widest text.
    for index in widths:
        if _total(widths) > width and table.columns[index].numeric:
            widths[index] = least[index]
    for _ in range(_total(widths) - width):
        if shrinkable := [index for index in widths if widths[index] > least[index]]:
            widths[max(shrinkable, key=widths.__getitem__)] -= 1
    return widths


def _narrowest(column: TableColumn, cells: int) -> int:
    title = max(map(cell_len, visible(column.title).split()), default=1)
    return max(title, min(cells, _NARROWEST_TEXT) if column.wraps and not column.numeric else cells)


def _rich_table(table: Table, widths: dict[int, int]) -> rich.table.Table:
    def _cells(row: Sequence[str]) -> list[Text]:
        return [Text(visible(row[index])) for index in widths]

    drawn = rich.table.Table(
        box=_RULED, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0), show_footer=bool(table.footer)
    )
    titles = _cells([column.title for column in table.columns])
    footers = _cells(table.footer or [""] * len(table.columns))
    for (index, width), title, footer in zip(widths.items(), titles, footers, strict=True):
        numeric = table.columns[index].numeric
        drawn.add_column(title, footer, justify="right" if numeric else "left", overflow="fold", width=width)
    for row in table.rows:
        drawn.add_row(*_cells(row))
    return drawn
