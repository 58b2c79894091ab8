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
from cosa_lattice.formats.tables.columns import other_columns, usable_aliases, warn_of_sparsity, warn_unread
from cosa_lattice.formats.tables.header import CsvTable
from cosa_lattice.formats.tables.numbers import NumberReader
from cosa_lattice.formats.tables.rows import TableRow, TableRows, check_length
from cosa_lattice.scheduling.data.workload import Workload

_SIZES = (*"ckpqrsngdtmb", "batch", "groups")
_STEPS = tuple(f"{axis}{step}" for step in ("stride", "dilation") for axis in ("", "w", "h"))
_INTEGERS = ("count", *_SIZES, *_STEPS)
_COLUMNS = ("name", "type", "depthwise", "einsum", "sizes", "sparsity", "bits", *_INTEGERS)
_ALIASES = {
    **dict.fromkeys(("layer", "layer_name"), "name"),
    **dict.fromkeys(("kind", "op"), "type"),
    **dict.fromkeys(("repeat", "repeats", "occurrences"), "count"),
    "batch_size": "batch",
    "strides": "stride",
    **{f"{step}_{axis}": f"{axis}{step}" for step in ("stride", "dilation") for axis in "wh"},
    **{f"{axis}_{step}": f"{axis}{step}" for step in ("stride", "dilation") for axis in "wh"},
}
_TYPES = ("conv", "depthwise", "gemm", "matmul", "fc", "linear", "einsum")
_RANK = re.compile(r"(?<=conv)[123]d$", re.I)
_PAIR = re.compile(r"[(\[]? ?([1-9][0-9]?) ?[,;x\u00d7 ] ?([1-9][0-9]?) ?[)\]]?")


def read_layers(table: CsvTable, remarks: Remarks) -> tuple[Workload, ...]:
    """The layer of each row."""
    check_length(table, limits.LAYERS, "layers")
    rows = TableRows(table, _aliases(table), remarks)
    unread = other_columns(rows, _COLUMNS, ("bits", *_INTEGERS))
    if unread and "c" in table.columns and "p" not in table.columns:
        problem = f"the table has {', '.join(unread)} and no P; give the output's width and height as P and Q"
        raise InputError(problem, table.origin)
    warn_unread(table, unread, remarks)
    numbers = NumberReader(rows, _INTEGERS, ("bits",), remarks)
    layers: list[Workload] = []
    for cells, origin in rows:
        with errors_at(origin):
            row = numbers.plain(cells | _paired_steps(cells), origin)
            entry = _cells(row, ("name", "count", "bits")) | _operation(row)
        warn_of_sparsity(row.get("sparsity"), table, remarks)
        layers.append(read_one(as_located(entry, origin), origin, f"layer{len(layers) + 1}", remarks))
    return tuple(layers)


def _aliases(table: CsvTable) -> dict[str, str]:
    """SCALE-Sim heads a table of products `L,M,N,K`. Anywhere else, L may well be a size."""
    return usable_aliases(table, _ALIASES | ({"l": "name"} if table.columns[:4] == tuple("lmnk") else {}))


def _cells(row: TableRow, columns: Iterable[str]) -> dict[str, Any]:
    return {column: row[column] for column in columns if column in row}


def _paired_steps(row: TableRow) -> TableRow:
    """The one number of a stride or dilation that is written for both axes, as in `2x2` or `(2, 2)`."""
    steps = {}
    for step in ("stride", "dilation"):
        if pair := _PAIR.fullmatch(row.get(step, "")):
            if pair[1] != pair[2]:  # tools differ on whether the width or the height comes first
                advice = f"give the columns w{step} and h{step}"
                raise InputError(f"the {step} {excerpt(pair[0])} does not say which is the width; {advice}")
            steps[step] = pair[1]
    return steps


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
