"""Tables of nodes and of requests, under the native names or those of Alibaba's GPU trace."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import Any

from cosa_lattice import limits
from cosa_lattice.allocation.node import Node
from cosa_lattice.allocation.request import Request
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.fields import Fields, text
from cosa_lattice.formats.native import node as native_node
from cosa_lattice.formats.native import request as native_request
from cosa_lattice.formats.native.copies import Copies, T
from cosa_lattice.formats.remarks import Remarks
from cosa_lattice.formats.tables.columns import numbers, other_columns, warn_unread
from cosa_lattice.formats.tables.sheet import Sheet, word
from cosa_lattice.formats.tree import Map, as_tree, placed

_Rows = list[tuple[dict[str, str], Origin]]

_NODE_COLUMNS = ("name", "count", "devices", "model", "topology", "busy", "mig")
_NODE_ALIASES = {**dict.fromkeys(("sn", "node", "hostname"), "name"), "gpu": "devices", "gpus": "devices"}
_PLACES = ("rack", "row", "room", "zone", "region", "site", "switch", "cluster", "block", "pool")
_REQUEST_COLUMNS = ("name", "count", "need", "priority", "gang", "within", "num_gpu", "gpu_milli", "gpu_spec")
_REQUEST_ALIASES = {**dict.fromkeys(("gpu", "gpus", "devices"), "num_gpu"), "model": "gpu_spec"}
_HISTORY = ("qos", "pod_phase", "creation_time", "deletion_time", "scheduled_time")
_WHOLE_AMOUNTS = ("cpu_milli", "memory_mib")
_AMOUNT = re.compile(r"[-+]?[0-9.,][0-9.,'\s]*+(?:[eE][-+]?[0-9]+|/[0-9]+|[mkKMGTP]i?B?)?")


def read_nodes(sheet: Sheet, remarks: Remarks) -> tuple[Copies[Node], ...]:
    sheet.check_length(limits.NODES, "nodes")
    aliases = {alias: name for alias, name in _NODE_ALIASES.items() if name not in sheet.columns}
    rows = sheet.rows(remarks, aliases)
    others = other_columns(sheet, _NODE_COLUMNS, aliases)
    resources = _numeric(
        rows, (name for name in others if name not in _PLACES and not name.startswith("label:"))
    )
    labels = {name: name.removeprefix("label:").lstrip("_") for name in others if name not in resources}
    _note_columns(sheet, remarks, resources=resources, labels=labels.values())

    def read(row: dict[str, str], origin: Origin) -> Copies[Node]:
        entry: dict[str, Any] = {key: word(row, key) for key in _NODE_COLUMNS} | {"name": row.get("name")}
        entry |= numbers(sheet, row, ("count", "devices"))
        entry["resources"] = _amounts(sheet, row, resources)
        entry["labels"] = {label: row[column] for column, label in labels.items() if word(row, column)}
        return native_node.read(as_tree(entry, origin), origin, remarks)

    return tuple(_each_row(rows, [*_NODE_COLUMNS[1:], *others], read))


def read_requests(sheet: Sheet, remarks: Remarks) -> tuple[Copies[Request], ...]:
    sheet.check_length(limits.REQUESTS, "requests")
    aliases = {alias: name for alias, name in _REQUEST_ALIASES.items() if name not in sheet.columns}
    rows = sheet.rows(remarks, aliases)
    others = [name for name in other_columns(sheet, _REQUEST_COLUMNS, aliases) if name not in _HISTORY]
    resources = _numeric(rows, others)
    _note_columns(sheet, remarks, resources=resources)
    warn_unread(sheet, (name for name in others if name not in resources), remarks)
    if history := [name for name in sheet.columns if name in _HISTORY]:
        remarks.note(f"{sheet.file}: every row is a request of one batch, whatever its {', '.join(history)}.")

    def read(row: dict[str, str], origin: Origin) -> Copies[Request]:
        return native_request.read(as_tree(_request(sheet, row, resources, origin), origin), origin)

    return tuple(_each_row(rows, [*_REQUEST_COLUMNS[1:], *resources], read))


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
            with placed(origin):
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


def _note_columns(sheet: Sheet, remarks: Remarks, **meanings: Iterable[str]) -> None:
    for meaning, columns in meanings.items():
        if names := ", ".join(columns):
            remarks.note(f"{sheet.file}: these columns are taken as {meaning}: {names}.")


def _amounts(sheet: Sheet, row: dict[str, str], columns: list[str]) -> dict[str, str]:
    return {
        column: sheet.number(row[column], column in _WHOLE_AMOUNTS) for column in columns if column in row
    }


def _request(sheet: Sheet, row: dict[str, str], resources: list[str], origin: Origin) -> dict[str, Any]:
    devices = numbers(sheet, row, ("num_gpu", "gpu_milli"))
    need = _need(Fields(Map(devices, origin), "the row", origin), word(row, "gpu_spec"))
    if need and word(row, "need"):
        raise InputError("the row has both need and a number of GPUs; keep one")
    return {
        "name": row.get("name"),
        "need": need
        or re.sub(r"(?i)(SHARE ?\((?:[^(),]{1,200},)? ?0),(?=[0-9])", r"\1.", word(row, "need") or ""),
        "resources": _amounts(sheet, row, resources),
        "within": word(row, "within"),
        **numbers(sheet, row, ("count", "priority", "gang")),
    }


def _need(fields: Fields, models: str | None) -> str:
    """`gpu_milli` is what the pod takes of each of its GPUs, which are all in one node."""
    gpus, milli = fields.integer("num_gpu", None), fields.integer("gpu_milli", 1000)
    if gpus is None:
        gpus = int("gpu_milli" in fields and milli > 0)
    if gpus == 0:
        return ""
    if gpus < 0 or not 0 < milli <= 1000 or (gpus > 1 and milli < 1000):
        raise InputError(
            f"num_gpu {gpus} with gpu_milli {milli}: give 1 to 1000 for one GPU, and 1000 for more"
        )
    prefix = f"{models}," if models else ""
    return f"GROUP({prefix}{gpus})" if milli == 1000 else f"SHARE({prefix}{Fraction(milli, 1000)})"
