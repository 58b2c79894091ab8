"""Tells from a table's header whether it holds layers, nodes or requests."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import did_you_mean
from cosa_lattice.formats.tables.columns import DEVICE_COLUMNS, MODEL_COLUMNS, NODE_NAMES, REQUEST_NAMES
from cosa_lattice.formats.tables.csv_table import CsvTable, find_header

_OF_REQUESTS = {"need", "gpu_milli", "gpu_spec", "priority", "gang", "within"}
_ONLY_OF_NODES = {"sn", "topology"}
_OF_NODES = {"busy", "mig", *_ONLY_OF_NODES, *NODE_NAMES}
_OF_EITHER = {*DEVICE_COLUMNS, *MODEL_COLUMNS}
_OF_LAYERS = {*"ckpqrsnmg", "einsum", "layer", "stride"}
_OF_RESULTS = {"served", "energy_pj"}
_VOCABULARY = {
    "name",
    "count",
    "cpu",
    "memory",
    *REQUEST_NAMES,
    *_OF_REQUESTS,
    *_OF_NODES,
    *_OF_EITHER,
    *_OF_LAYERS,
}
_EXPECTED = (
    "Layers need the columns C, K, P, Q, R, S or M, N, K; "
    "nodes need name and devices; requests need name and need."
)


def read_table(content: str, file: str, remarks: Remarks, optional: bool) -> tuple[str, Any] | None:
    """The native key that the table stands for, and its entries. An `optional` one may be of no kind."""
    table = find_header(content, file, _VOCABULARY)
    kind = _kind(table, remarks) if table else None
    if table is None or kind is None:
        if optional and table and not _OF_RESULTS.isdisjoint(table.columns):
            return None
        if optional:
            remarks.warn("the table holds no layers, nodes or requests, and is left out", Origin(file))
            return None
        raise _unknown(table, file)
    if kind == "layers":
        from cosa_lattice.formats.tables.layers import read_layers

        return kind, read_layers(table, remarks)
    from cosa_lattice.formats.tables.cluster import read_nodes, read_requests

    return kind, (read_nodes if kind == "nodes" else read_requests)(table, remarks)


def _kind(table: CsvTable, remarks: Remarks) -> str | None:
    columns, name = set(table.columns), Path(table.file).stem.lower()
    if columns & _OF_RESULTS:
        return None
    if "einsum" in columns or len(columns & set("ckpqrsnm")) > 2:
        return "layers"
    if columns & _OF_REQUESTS and not columns & _ONLY_OF_NODES:
        return "requests"
    if "name" not in columns and columns & set(REQUEST_NAMES) and not columns & _OF_NODES:
        return "requests"
    if columns & _OF_NODES:
        return "nodes"
    if "name" in columns or columns & _OF_EITHER:
        if re.search("request|pod|job", name):
            return "requests"
        if re.search("node|cluster|machine|server|host", name):
            return "nodes"
    if "num_gpu" in columns or (columns & _OF_EITHER and re.search("batch|queue|task", name)):
        return "requests"
    if columns & _OF_EITHER:
        if "devices" not in columns:
            problem = "the table is taken as nodes; if it holds requests, put `requests` in the file's name"
            remarks.warn(problem, table.origin)
        return "nodes"
    return None


def _unknown(table: CsvTable | None, file: str) -> InputError:
    if table is None:
        return InputError(
            f"the file is empty, or no line is a header that names known columns. {_EXPECTED}",
            Origin(file, 1),
        )
    if "served" in table.columns:
        return InputError(
            "this is a plan, not an input; give the state that --out wrote beside it", table.origin
        )
    guesses = (did_you_mean(column, _VOCABULARY) for column in table.columns if column not in _VOCABULARY)
    return InputError(
        f"the header does not say what the table holds.{next(filter(None, guesses), '')} {_EXPECTED}",
        table.origin,
    )
