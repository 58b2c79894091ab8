"""Gives each row of a trace a name of its own: people run a job of one name many times."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.formats.common.fields import text
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import first_few
from cosa_lattice.formats.common.tree import errors_at
from cosa_lattice.formats.native.copies import Copies
from cosa_lattice.formats.tables.rows import TableRows, text_cell

JOB_IDS = ("job_id", "jobid")


def id_column(rows: TableRows) -> str | None:
    """The column of ids, if the table has one beside its names."""
    return next((name for name in (*JOB_IDS, "id") if name in rows.columns), None)


def rename_repeats(entries: Sequence[Copies[Request]], rows: TableRows, remarks: Remarks) -> None:
    """If names repeat, names each row by its id; and numbers those that still repeat, as NAME#2."""
    file, column = rows.table.file, id_column(rows)
    if column and _repeated(entries):
        remarks.note(f"{file}: names repeat, so each job is named by its {column}.")
        for entry, (row, origin) in zip(entries, rows, strict=True):
            with errors_at(origin):
                entry.name = text(text_cell(row, column) or entry.name)
    if repeated := _repeated(entries):
        taken, numbers = {entry.name for entry in entries}, dict.fromkeys(repeated, 0)
        for entry in entries:
            if (name := entry.name) in numbers:
                numbers[name] += 1
                while numbers[name] > 1 and f"{name}#{numbers[name]}" in taken:
                    numbers[name] += 1
                entry.name = name if numbers[name] == 1 else f"{name}#{numbers[name]}"
        remarks.note(
            f"{file}: each row is a job of its own, and repeats of a name are numbered from #2: "
            f"{first_few(repeated)}."
        )


def _repeated(entries: Sequence[Copies[Request]]) -> list[str]:
    # A row with a count is NAME-0, NAME-1, ..., which does not clash with NAME.
    counts = Counter((entry.name, entry.count is None) for entry in entries)
    return list(dict.fromkeys(name for (name, _), count in counts.items() if count > 1))
