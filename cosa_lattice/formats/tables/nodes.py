"""A table of nodes, under the native names or those of Alibaba's GPU trace."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cosa_lattice import limits
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.errors import Origin
from cosa_lattice.formats.common.fields import flag
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.tree import as_located
from cosa_lattice.formats.native.copies import Copies, within_limit
from cosa_lattice.formats.native.node import NodeReader
from cosa_lattice.formats.native.rules import taints
from cosa_lattice.formats.tables.columns import (
    DEVICE_COLUMNS,
    MODEL_COLUMNS,
    NODE_NAMES,
    holds_amounts,
    note_columns,
    other_columns,
    rule_cell,
    rule_columns,
    usable_aliases,
    warn_of_misspelt_rules,
)
from cosa_lattice.formats.tables.header import CsvTable
from cosa_lattice.formats.tables.numbers import NumberReader
from cosa_lattice.formats.tables.repeats import read_rows
from cosa_lattice.formats.tables.rows import TableRow, TableRows, check_length, text_cell

_INTEGERS = ("count", "devices")
_TEXTS = ("model", "topology", "busy", "mig")
_COLUMNS = ("name", *_INTEGERS, *_TEXTS)
_ALIASES = {
    **dict.fromkeys((*NODE_NAMES, "id"), "name"),
    **dict.fromkeys(DEVICE_COLUMNS, "devices"),
    **dict.fromkeys(MODEL_COLUMNS, "model"),
}
_LABELS = ("rack", "row", "room", "zone", "region", "site", "switch", "cluster", "block", "pool", "ip")
_MARKS = {"y": True, "x": True, "cordoned": True, "n": False, "1.0": True, "0.0": False}


def _is_marked(cell: str) -> bool:
    return _MARKS[cell.lower()] if cell.lower() in _MARKS else flag(cell)


_RULES: dict[str, Callable[[str], object]] = {"taints": taints, "cordoned": _is_marked}


def read_nodes(table: CsvTable, remarks: Remarks) -> tuple[Copies[Node], ...]:
    """The node of each row. Of the other columns, amounts are resources and the rest are labels."""
    check_length(table, limits.NODES, "nodes")
    rows = TableRows(table, usable_aliases(table, _ALIASES), remarks)
    rules = rule_columns(rows, _RULES, remarks)
    others = other_columns(rows, _COLUMNS, _INTEGERS, rules)
    warn_of_misspelt_rules(table, others, _RULES, remarks)
    resources = [
        name
        for name in others
        if name not in _LABELS and not name.startswith("label:") and holds_amounts(rows, name)
    ]
    labels = {name: name.removeprefix("label:").lstrip("_") for name in others if name not in resources}
    note_columns(table, resources, "resources", remarks)
    note_columns(table, labels.values(), "labels", remarks)
    numbers, reader = NumberReader(rows, _INTEGERS, resources, remarks), NodeReader(remarks)

    def read(row: TableRow, origin: Origin) -> Copies[Node]:
        entry = _entry(numbers.plain(row, origin), resources, labels)
        entry |= {column: rule_cell(row, column) for column in rules}
        entry["cordoned"] = _MARKS.get(str(entry.get("cordoned")).lower(), entry.get("cordoned"))
        return reader.read(as_located(entry, origin), origin)

    return within_limit(read_rows(rows, [*_COLUMNS, *rules, *others], read), "nodes")


def _entry(row: TableRow, resources: list[str], labels: dict[str, str]) -> dict[str, Any]:
    return {
        **{key: row.get(key) for key in ("name", *_INTEGERS)},
        **{key: text_cell(row, key) for key in _TEXTS},
        "resources": {column: row[column] for column in resources if column in row},
        "labels": {label: row[column] for column, label in labels.items() if text_cell(row, column)},
    }
