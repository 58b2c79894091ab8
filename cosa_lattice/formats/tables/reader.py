"""Hands a table to the reader of its kind."""

from __future__ import annotations

from typing import Any

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import did_you_mean
from cosa_lattice.formats.common.trace_remarks import GPUS_PER_NODE
from cosa_lattice.formats.tables.header import CsvTable, find_header
from cosa_lattice.formats.tables.kind import (
    VOCABULARY,
    TableKind,
    is_replay,
    is_result,
    is_topology,
    is_trace_by_node,
    kind_of,
)

_EXPECTED = (
    "Layers need the columns C, K, P, Q, R, S or M, N, K, or SCALE-Sim's; nodes need name and devices; "
    "requests need name and need. Or name the file nodes.csv or requests.csv."
)


def read_table(content: str, file: str, remarks: Remarks, optional: bool) -> tuple[TableKind, Any] | None:
    """The native root key that a table stands for, and its entries. An `optional` one may be of no kind."""
    table = find_header(content, file, VOCABULARY)
    kind = kind_of(table, remarks) if table else None
    if kind is None and not optional:
        trace = find_header(content, file, {*VOCABULARY, *GPUS_PER_NODE})
        if trace and is_trace_by_node(trace):
            table, kind = trace, "requests"
    if table is None or kind is None:
        if not optional:
            raise _unknown(table, file)
        if not (table and is_result(table)):
            remarks.warn("the table holds no layers, nodes or requests, and is left out", Origin(file))
        return None
    # Each reader is imported only if it is needed, so that scheduling does not pay for allocation.
    if kind == "layers":
        from cosa_lattice.formats.tables.layers import read_layers
        from cosa_lattice.formats.tables.scalesim import read_topology

        return kind, (read_topology if is_topology(table) else read_layers)(table, remarks)
    from cosa_lattice.formats.tables.nodes import read_nodes
    from cosa_lattice.formats.tables.requests import read_requests

    return kind, (read_nodes if kind == "nodes" else read_requests)(table, remarks)


def _unknown(table: CsvTable | None, file: str) -> InputError:
    if table is None:
        return InputError(
            f"the file is empty, or no line is a header that names known columns. {_EXPECTED}",
            Origin(file, 1),
        )
    if is_replay(table):
        return InputError("this is a result of replay, not an input; give its trace", table.origin)
    if "served" in table.columns:
        return InputError(
            "this is a plan, not an input; give the state that --out wrote beside it", table.origin
        )
    if is_result(table):
        return InputError("this is a table of results, not an input: it has a column energy_pj", table.origin)
    guesses = (did_you_mean(column, VOCABULARY) for column in table.columns if column not in VOCABULARY)
    return InputError(
        f"the header does not say what the table holds.{next(filter(None, guesses), '')} {_EXPECTED}",
        table.origin,
    )
