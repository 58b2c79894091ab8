"""Tables of nodes and of requests, under the native names or those of Alibaba's GPU trace."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import partial
from itertools import islice
from typing import Any

from cosa_lattice import limits
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields, text
from cosa_lattice.formats.common.quantities import exact_number
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.tree import LocatedDict, as_located, errors_at
from cosa_lattice.formats.native import node as native_node
from cosa_lattice.formats.native import request as native_request
from cosa_lattice.formats.native.copies import Copies, T, within_limit
from cosa_lattice.formats.tables.columns import (
    DEVICE_COLUMNS,
    MODEL_COLUMNS,
    NODE_NAMES,
    REQUEST_NAMES,
    numbers,
    other_columns,
    usable_aliases,
    warn_unread,
)
from cosa_lattice.formats.tables.csv_table import CsvTable, word

_Rows = list[tuple[dict[str, str], Origin]]

_NODE_COLUMNS = ("name", "count", "devices", "model", "topology", "busy", "mig")
_NODE_ALIASES = {
    **dict.fromkeys((*NODE_NAMES, "id"), "name"),
    **dict.fromkeys(DEVICE_COLUMNS, "devices"),
    **dict.fromkeys(MODEL_COLUMNS, "model"),
}
_PLACES = ("rack", "row", "room", "zone", "region", "site", "switch", "cluster", "block", "pool", "ip")
_REQUEST_COLUMNS = ("name", "count", "need", "priority", "gang", "within", "num_gpu", "gpu_milli", "gpu_spec")
_REQUEST_ALIASES = {
    **dict.fromkeys((*REQUEST_NAMES, "id"), "name"),
    **dict.fromkeys(DEVICE_COLUMNS, "num_gpu"),
    **dict.fromkeys(MODEL_COLUMNS, "gpu_spec"),
    **dict.fromkeys(("replicas", "copies"), "count"),
}
_HISTORY = ("qos", "pod_phase", "creation_time", "deletion_time", "scheduled_time")
_FIRST_ROWS = 500
_WHOLE_AMOUNTS = ("cpu_milli", "memory_mib")
_SHARE_WITH_COMMA = re.compile(r"(SHARE ?\((?:[^(),]{1,200},)? ?0),(?=[0-9])", re.I)
_AMOUNT = re.compile(r"[-+]?[0-9.,][0-9.,'\s]*+(?:[eE][-+]?[0-9]+|/[0-9]+|[mkKMGTP]i?B?)?")


def read_nodes(table: CsvTable, remarks: Remarks) -> tuple[Copies[Node], ...]:
    table.check_length(limits.NODES, "nodes")
    aliases = usable_aliases(table, _NODE_ALIASES)
    others = other_columns(table, _NODE_COLUMNS, aliases)
    rows = _all_rows(table, aliases, remarks, partial(_node, table, [], {}, Remarks()), "nodes")
    resources = _numeric(
        rows, (name for name in others if name not in _PLACES and not name.startswith("label:"))
    )
    labels = {name: name.removeprefix("label:").lstrip("_") for name in others if name not in resources}
    _note_columns(table, remarks, resources=resources, labels=labels.values())
    read = partial(_node, table, resources, labels, remarks)
    return within_limit(_each_row(rows, [*_NODE_COLUMNS[1:], *others], read), "nodes")


def read_requests(table: CsvTable, remarks: Remarks) -> tuple[Copies[Request], ...]:
    table.check_length(limits.REQUESTS, "requests")
    aliases = usable_aliases(table, _REQUEST_ALIASES)
    others = [name for name in other_columns(table, _REQUEST_COLUMNS, aliases) if name not in _HISTORY]
    rows = _all_rows(table, aliases, remarks, partial(_request, table, []), "requests")
    resources = _numeric(rows, others)
    _note_columns(table, remarks, resources=resources)
    warn_unread(table, (name for name in others if name not in resources), remarks)
    if history := [name for name in table.columns if name in _HISTORY]:
        remarks.note(f"{table.file}: every row is a request of one batch, whatever its {', '.join(history)}.")
    read = partial(_request, table, resources)
    return within_limit(_each_row(rows, [*_REQUEST_COLUMNS[1:], *resources], read), "requests")


def _all_rows(
    table: CsvTable,
    aliases: dict[str, str],
    remarks: Remarks,
    read: Callable[[dict[str, str], Origin], Copies[T]],
    what: str,
) -> _Rows:
    """The other columns' meaning depends on every row, so the first rows' fixed columns are tried before."""
    rows = table.rows(remarks, aliases)
    first: _Rows = list(islice(rows, _FIRST_ROWS))
    fixed = _NODE_COLUMNS if what == "nodes" else _REQUEST_COLUMNS
    within_limit(_each_row(first, list(fixed[1:]), read), what)
    return first + list(rows)


def _each_row(
    rows: _Rows, columns: list[str], read: Callable[[dict[str, str], Origin], Copies[T]]
) -> Iterator[Copies[T]]:
    """Rows that agree in `columns` are read once: a long trace has only a few hundred kinds."""
    seen: dict[tuple[str | None, ...], Copies[T]] = {}
    for row, origin in rows:
        kind = tuple(map(row.get, columns))
        if kind in seen and "name" in row and row["name"].isprintable():
            yield Copies(seen[kind].template, text(row["name"]), origin, seen[kind].count)
        else:
            with errors_at(origin):
                seen[kind] = read(row, origin)
            yield seen[kind]


def _numeric(rows: _Rows, columns: Iterable[str]) -> list[str]:
    """The columns that mostly hold amounts. A stray word in one is an error, not a change of meaning."""
    numeric = []
    for column in columns:
        cells = {row[column] for row, _ in rows if word(row, column)}
        amounts = sum(bool(_AMOUNT.fullmatch(cell)) for cell in cells)
        if 2 * amounts >= len(cells) or column.startswith(("cpu_milli", "memory")) or column == "cpu":
            numeric.append(column)
    return numeric


def _note_columns(table: CsvTable, remarks: Remarks, **meanings: Iterable[str]) -> None:
    for meaning, columns in meanings.items():
        if names := ", ".join(columns):
            remarks.note(f"{table.file}: these columns are taken as {meaning}: {names}.")


def _amounts(table: CsvTable, row: dict[str, str], columns: list[str]) -> dict[str, str]:
    return {
        column: table.number(row[column], column in _WHOLE_AMOUNTS) for column in columns if column in row
    }


def _node(
    table: CsvTable,
    resources: list[str],
    labels: dict[str, str],
    remarks: Remarks,
    row: dict[str, str],
    origin: Origin,
) -> Copies[Node]:
    entry: dict[str, Any] = {key: word(row, key) for key in _NODE_COLUMNS} | {"name": row.get("name")}
    entry |= numbers(table, row, ("count", "devices"))
    entry["resources"] = _amounts(table, row, resources)
    entry["labels"] = {label: row[column] for column, label in labels.items() if word(row, column)}
    return native_node.NodeReader(remarks).read(as_located(entry, origin), origin)


def _request(table: CsvTable, resources: list[str], row: dict[str, str], origin: Origin) -> Copies[Request]:
    devices = numbers(table, row, ("num_gpu", "gpu_milli"))
    models, written = word(row, "gpu_spec"), word(row, "need") or ""
    need = _need(Fields(LocatedDict(devices, origin), "the row", origin), models)
    if need and written:
        raise InputError("the row has both need and a number of GPUs; keep one")
    if models and written and models not in written:
        raise InputError(f"a model goes inside the need, as in GROUP({models},2); move it there")
    entry = {
        "name": row.get("name"),
        "need": need or _SHARE_WITH_COMMA.sub(r"\1.", written),
        "resources": _amounts(table, row, resources),
        "within": word(row, "within"),
        **numbers(table, row, ("count", "priority", "gang")),
    }
    return native_request.read(as_located(entry, origin), origin)


def _need(fields: Fields, models: str | None) -> str:
    """`gpu_milli` is what the pod takes of each of its GPUs, which are all in one node."""
    prefix = f"{models}," if models else ""
    if "gpu_milli" not in fields and 0 < (share := exact_number(fields.entries.get("num_gpu")) or 0) < 1:
        return f"SHARE({prefix}{share})"
    gpus, milli = fields.integer("num_gpu", None), fields.integer("gpu_milli", 1000)
    if gpus is None:
        gpus = int("gpu_milli" in fields and milli > 0)
    if gpus == 0:
        return ""
    if gpus < 0 or not 0 < milli <= 1000 or (gpus > 1 and milli < 1000):
        raise InputError(
            f"num_gpu {gpus} with gpu_milli {milli}: give 1 to 1000 for one GPU, and 1000 for more"
        )
    return f"GROUP({prefix}{gpus})" if milli == 1000 else f"SHARE({prefix}{Fraction(milli, 1000)})"
