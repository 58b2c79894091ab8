"""What a table's columns mean: their synonyms, and the columns that have no fixed meaning."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.quantities import resource_amount
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.tables.header import CsvTable
from cosa_lattice.formats.tables.rows import TableRow, TableRows, text_cell

DEVICE_COLUMNS = ("devices", "gpu", "gpus", "num_gpu", "num_gpus", "gpu_count", "num_devices", "device_count")
MODEL_COLUMNS = ("model", "gpu_model", "gpu_type", "device_model", "device_type")
NODE_NAMES = ("sn", "node", "node_name", "hostname", "host")
REQUEST_NAMES = ("request", "request_name", "job", "job_name", "pod", "pod_name")

_ROW_NUMBERS = ("id", "no", "no.", "index")
_COMMENTS = ("note", "notes", "comment", "comments", "remarks", "description")
_USUAL_RESOURCES = ("cpu", "cpu_milli", "memory", "memory_mib", "memory_gib")
_AMOUNT = re.compile(r"[-+]?[0-9.,][0-9.,'\u2019\s]*+(?:[eE][-+]?[0-9]+|/[0-9]+|[mkKMGTP]i?B?)?")


def usable_aliases(table: CsvTable, aliases: Mapping[str, str]) -> dict[str, str]:
    """The aliases whose own column the table lacks. Of several aliases of `name`, only the first counts."""
    spare_names = [alias for alias, name in aliases.items() if name == "name" and alias in table.columns][1:]
    return {
        alias: name
        for alias, name in aliases.items()
        if name not in table.columns and alias not in spare_names
    }


def rule_columns(
    rows: TableRows, readers: Mapping[str, Callable[[str], object]], remarks: Remarks
) -> list[str]:
    """The columns of `readers` of whose distinct cells at least half can be read.

    A table may use such a word for something else, as `where` for a town. A stray cell is still an error.
    """
    found = []
    for column in (column for column in readers if column in rows.columns):
        cells = {cell for row, _ in rows.remaining() if (cell := rule_cell(row, column))}
        errors = [error for cell in sorted(cells) if (error := _error(readers[column], cell))]
        if 2 * len(errors) <= len(cells):
            found.append(column)
        else:
            remarks.warn(f"the column {column} is taken for no rule: {errors[0].message}", rows.table.origin)
    return found


def _error(read: Callable[[str], object], cell: str) -> InputError | None:
    try:
        read(cell)
    except InputError as error:
        return error
    return None


def rule_cell(row: TableRow, column: str) -> str | None:
    """A cell of a rule, where kubectl's `<none>` and an empty list mean none too."""
    cell = text_cell(row, column)
    return None if cell in ("<none>", "[]") else cell


def other_columns(
    rows: TableRows, known: Collection[str], numeric: Collection[str], rules: Collection[str] = ()
) -> list[str]:
    """The columns that are neither `known` nor `rules`. A near miss of a known one that is absent is refused.

    A column of text is no misspelling of a `numeric` one, so `account` is not taken for `count`.
    """
    others = [
        name for name in rows.columns if name and name not in (*known, *rules, *_ROW_NUMBERS, *_COMMENTS)
    ]
    meanings = {name: name for name in known} | dict(rows.aliases)
    absent = [name for name, meaning in meanings.items() if meaning not in rows.columns]
    for column in others:
        if "cpu" in column:  # one letter from its GPU twin, and no misspelling of it
            continue
        for near in difflib.get_close_matches(column, absent, cutoff=0.8):
            if meanings[near] not in numeric or holds_amounts(rows, column):
                advice = "If not, remove the column or rename it"
                raise InputError(f"unknown column {column}. Did you mean {near}? {advice}", rows.table.origin)
    return others


def holds_amounts(rows: TableRows, column: str) -> bool:
    """Whether a column is a usual resource, or at least half of its distinct values are amounts.

    So a stray word among numbers is an error, and does not change what the column means.
    """
    if column in _USUAL_RESOURCES:
        return True
    cells = {row[column] for row, _ in rows.remaining() if text_cell(row, column)}
    return 2 * sum(bool(_AMOUNT.fullmatch(cell)) for cell in cells) >= len(cells)


def holds_only_amounts(rows: TableRows, column: str) -> bool:
    """Whether a column is a usual resource, or none of its values is negative or a word."""
    if column in (*_USUAL_RESOURCES, "cpus", "mem"):
        return True
    cells = {row[column].replace(",", ".") for row, _ in rows.remaining() if column in row}
    return not any(cell[0] == "-" or _error(partial(resource_amount, column), cell) for cell in cells)


def note_columns(
    table: CsvTable, columns: Iterable[str], meaning: str, remarks: Remarks, batch_only: bool = False
) -> None:
    """Notes what these columns, if there are any, are taken as."""
    if names := ", ".join(columns):
        remarks.note(f"{table.file}: these columns are taken as {meaning}: {names}.", batch_only=batch_only)


def warn_of_sparsity(cell: str | None, table: CsvTable, remarks: Remarks) -> None:
    """Warns of a layer's sparsity, unless it is a ratio such as 1:1 that keeps every weight."""
    if cell and not re.fullmatch(r"([0-9]+):\1", cell):
        remarks.warn("sparsity is not modelled, so the layers count as dense", table.origin)


def warn_of_misspelt_rules(
    table: CsvTable,
    columns: Iterable[str],
    rules: Collection[str],
    remarks: Remarks,
    times: Collection[str] = (),
) -> None:
    """Warns of each column that is nearly a rule's. A replay knows that those of `times` are none."""
    absent = [rule for rule in rules if rule not in table.columns]
    for column in columns:
        for near in difflib.get_close_matches(column, absent, n=1, cutoff=0.7):
            warning = f"the column {column} is taken for no rule. Did you mean {near}?"
            remarks.warn(warning, table.origin, batch_only=column in times)


def warn_unread(
    table: CsvTable, columns: Iterable[str], remarks: Remarks, times: Collection[str] = ()
) -> None:
    """Warns that these columns, if there are any, are not read. A replay does read those of `times`."""
    words, of_batch = "these columns are not read", list(columns)
    of_replay = [name for name in of_batch if name not in times]
    if of_batch:
        remarks.warn(f"{words}: {', '.join(of_batch)}", table.origin, batch_only=of_replay != of_batch)
    if of_replay and of_replay != of_batch:
        remarks.trace.warnings.append(f"{table.origin}: {words}: {', '.join(of_replay)}")
