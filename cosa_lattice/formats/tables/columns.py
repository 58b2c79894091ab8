"""What all kinds of table do with their columns."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Iterable, Mapping

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.tables.csv_table import CsvTable

_ROW_NUMBERS_AND_REMARKS = (
    "id",
    "no",
    "no.",
    "index",
    "note",
    "notes",
    "comment",
    "comments",
    "remarks",
    "description",
)
DEVICE_COLUMNS = ("devices", "gpu", "gpus", "num_gpu", "num_gpus", "gpu_count", "num_devices", "device_count")
MODEL_COLUMNS = ("model", "gpu_model", "gpu_type", "device_model", "device_type")
NODE_NAMES = ("sn", "node", "node_name", "hostname", "host")
REQUEST_NAMES = ("request", "request_name", "job", "job_name", "pod", "pod_name")


def usable_aliases(table: CsvTable, aliases: Mapping[str, str]) -> dict[str, str]:
    """An alias counts only where the column that it stands for is absent. Of several names, the first."""
    spare_names = [alias for alias, name in aliases.items() if name == "name" and alias in table.columns][1:]
    return {
        alias: name
        for alias, name in aliases.items()
        if name not in table.columns and alias not in spare_names
    }


def other_columns(table: CsvTable, known: Collection[str], aliases: Mapping[str, str]) -> list[str]:
    """The columns with no fixed meaning. A near miss of a column that the table lacks is refused."""
    columns = [aliases.get(column, column) for column in table.columns]
    others = [column for column in columns if column and column not in (*known, *_ROW_NUMBERS_AND_REMARKS)]
    absent = [column for column in (*known, *aliases) if aliases.get(column, column) not in columns]
    for column in others:
        if "cpu" in column:  # one letter from its GPU twin, and no misspelling of it
            continue
        if near := difflib.get_close_matches(column, absent, n=1, cutoff=0.8):
            raise InputError(f"unknown column {column}. Did you mean {near[0]}?", table.origin)
    return others


def warn_unread(table: CsvTable, columns: Iterable[str], remarks: Remarks) -> None:
    if names := ", ".join(columns):
        remarks.warn(f"these columns are not read: {names}", table.origin)


def numbers(
    table: CsvTable, row: Mapping[str, str], columns: Iterable[str], whole: bool = True
) -> dict[str, str]:
    """Those of `columns` that the row fills, spelt as the native form spells numbers."""
    return {column: table.number(row[column], whole) for column in columns if column in row}
