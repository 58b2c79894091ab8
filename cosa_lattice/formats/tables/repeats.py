"""Reads rows that differ only in their name once: a long trace has only a few hundred different ones."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from cosa_lattice.errors import Origin
from cosa_lattice.formats.common.fields import text
from cosa_lattice.formats.common.tree import errors_at
from cosa_lattice.formats.native.copies import Copies, T
from cosa_lattice.formats.tables.rows import TableRow, TableRows


def read_rows(
    rows: TableRows, columns: Sequence[str], read: Callable[[TableRow, Origin], Copies[T]]
) -> Iterator[Copies[T]]:
    """The node or request of each row. `columns` are all that `read` looks at."""
    compared = [column for column in columns if column != "name" and column in rows.columns]
    seen: dict[tuple[str | None, ...], Copies[T]] = {}
    for row, origin in rows:
        cells = tuple(map(row.get, compared))
        if (first := seen.get(cells)) and "name" in row and row["name"].isprintable():
            yield Copies(first.template, text(row["name"]), origin, first.count)
        else:
            with errors_at(origin):
                seen[cells] = read(row, origin)
            yield seen[cells]
