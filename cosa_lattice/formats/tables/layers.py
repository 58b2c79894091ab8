"""A table of layers, one a row."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.fields import one_of
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.formats.common.tree import as_located, errors_at
from cosa_lattice.formats.native.layer import read_one
from cosa_lattice.formats.tables.columns import other_columns, usable_aliases, warn_unread
from cosa_lattice.formats.tables.header import CsvTable
from cosa_lattice.formats.tables.numbers import NumberReader
from cosa_lattice.formats.tables.rows import TableRow, TableRows, check_length
from cosa_lattice.scheduling.data.workload import Workload

_SIZES = (*"ckpqrsngdtmb", "batch", "groups")
_STEPS = tuple(f"{axis}{step}" for step in ("stride", "dilation") for axis in ("", "w", "h"))
_INTEGERS = ("count", "bits", *_SIZES, *_STEPS)
_COLUMNS = ("name", "type", "depthwise", "einsum", "sizes", *_INTEGERS)
_ALIASES = {
    **dict.fromkeys(("layer", "layer_name"), "name"),
    **dict.fromkeys(("kind", "op"), "type"),
    **dict.fromkeys(("repeat", "repeats", "occurrences"), "count"),
    "batch_size": "batch",
    **{f"{step}_{axis}": f"{axis}{step}" for step in ("stride", "dilation") for axis in "wh"},
    **{f"{axis}_{step}": f"{axis}{step}" for step in ("stride", "dilation") for axis in "wh"},
}
_TYPES = ("conv", "depthwise", "gemm", "matmul", "fc", "linear", "einsum")
_RANK = re.compile(r"(?<=conv)[123]d$", re.I)


def read_layers(table: CsvTable, remarks: Remarks) -> tuple[Workload, ...]:
    """The layer of each row."""
    check_length(table, limits.LAYERS, "layers")
    rows = TableRows(table, usable_aliases(table, _ALIASES), remarks)
    unread = other_columns(rows, _COLUMNS, _INTEGERS)
    if unread and "c" in table.columns and "p" not in table.columns:
        problem = f"the table has {', '.join(unread)} and no P; give the output's width and height as P and Q"
        raise InputError(problem, table.origin)
    warn_unread(table, unread, remarks)
    numbers = NumberReader(rows, _INTEGERS, (), remarks)
    layers: list[Workload] = []
    for cells, origin in rows:
        row = numbers.plain(cells, origin)
        with errors_at(origin):
            entry = _cells(row, ("name", "count", "bits")) | _operation(row)
        layers.append(read_one(as_located(entry, origin), origin, f"layer{len(layers) + 1}", remarks))
    return tuple(layers)


def _cells(row: TableRow, columns: Iterable[str]) -> dict[str, Any]:
    return {column: row[column] for column in columns if column in row}


def _operation(row: TableRow) -> dict[str, Any]:
    """The row's `conv`, `gemm` or `einsum`, as a native layer gives it."""
    kind = one_of(_RANK.sub("", row["type"]), _TYPES, "layer type") if "type" in row else None
    sizes = _cells(row, _SIZES)
    if "einsum" in row or kind == "einsum":
        return {"einsum": row.get("einsum"), "sizes": _einsum_sizes(row.get("sizes", ""))}
    if not sizes:
        raise InputError("the row gives no sizes; fill them in, or start the row with #")
    depthwise = kind == "depthwise" or row.get("depthwise")
    if not (depthwise or kind == "conv" or "c" in sizes or any(sizes.get(key, "1") != "1" for key in "pqrs")):
        return {"gemm": {key: size for key, size in sizes.items() if key in "mnkb" or size != "1"}}
    if "m" in sizes and "k" not in sizes:  # Eyeriss's name for output channels
        sizes["k"] = sizes.pop("m")
    if "b" in sizes and "batch" not in sizes:
        sizes["batch"] = sizes.pop("b")
    if "g" not in sizes and ("c" not in sizes or not (depthwise or "k" in sizes)):
        raise InputError("a convolution needs its channels, C and K; fill them in")
    steps = _cells(row, _STEPS)
    for step in ("stride", "dilation"):
        both = steps.get(step, 1)
        sizes[step] = (
            [steps.get(f"{axis}{step}", both) for axis in "wh"]
            if steps.keys() & {f"w{step}", f"h{step}"}
            else both
        )
    return {"conv": sizes | {"depthwise": depthwise}}


def _einsum_sizes(cell: str) -> dict[str, str]:
    pairs = [
        pair.split("=") for pair in re.findall(r"[^\s,;]+", "=".join(map(str.strip, re.split("[=:]", cell))))
    ]
    if any(len(pair) != 2 for pair in pairs):
        raise InputError(f"write an einsum's sizes as in m=64 k=128, not {excerpt(cell)}")
    return dict(pairs)
