"""The rows of tables as a replay takes them, once the nodes are known.

An export of past jobs has columns, such as `user_id` or `nodes`, that a batch takes for resources.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from fractions import Fraction

from cosa_lattice.allocation.batch.request import Request, as_need
from cosa_lattice.allocation.node.node import NODE, Node
from cosa_lattice.allocation.node.quantity import Quantity, quantity_text
from cosa_lattice.allocation.node.terms import Group, Need
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import did_you_mean
from cosa_lattice.formats.common.trace_remarks import GPUS_PER_NODE, NODE_COUNTS, TraceTable


def replayed_requests(
    requests: Iterable[Request], tables: Mapping[str, TraceTable], nodes: Collection[Node], remarks: Remarks
) -> list[Request]:
    """The requests that ran, with only the nodes' resources. A fault is left in `remarks.trace.error`."""
    known = {name for node in nodes for name in node.resources}
    readers = {file: _RowReader(file, table, known, remarks) for file, table in tables.items()}
    kept = []
    for request in requests:
        origin = request.origin
        if origin is None or origin.file not in tables:
            kept.append(request)
        elif origin not in tables[origin.file].never_ran:
            try:
                kept.append(readers[origin.file].request(request, origin) if nodes else request)
            except InputError as error:
                remarks.trace.error = remarks.trace.error or InputError(error.message, origin)
    for reader in readers.values():
        reader.finish()
    return kept


class _RowReader:
    """Reads the columns of one table that are none of the `known` resources."""

    def __init__(self, file: str, table: TraceTable, known: Collection[str], remarks: Remarks) -> None:
        self._file, self._table, self._known, self._remarks = file, table, known, remarks
        absent = [name for name in table.resources if name not in known]
        self._nodes = next((name for name in NODE_COUNTS if name in absent), "")
        self._per_node = next((name for name in GPUS_PER_NODE if name in absent), "")
        self._seen: dict[str, None] = {}

    def request(self, request: Request, origin: Origin) -> Request:
        """The request of a row, with a part on each of its nodes."""
        given = request.resources
        self._seen |= dict.fromkeys(given)
        resources = {name: amount for name, amount in given.items() if name in self._known}
        if len(resources) == len(given):
            return request
        nodes, per_node = _whole(given, self._nodes) or 1, _whole(given, self._per_node)
        if nodes == 1 and not per_node:
            return replace(request, resources=resources)
        need = self._need_of_each(request, nodes, per_node, origin)
        if nodes == 1:
            return replace(request, need=need, resources=resources)
        divided = ["GPUs"] if need and not per_node else []
        self._note(f"a job has a part on each of as many different nodes as the column {self._nodes} says")
        for name in (*divided, *resources):
            advice = f"; if they are for each node, name their column {GPUS_PER_NODE[0]}" * (name == "GPUs")
            self._note(f"the amounts of {name} are totals, divided among a job's nodes as in sacct{advice}")
        each = {name: Fraction(amount) / nodes for name, amount in resources.items()}
        return replace(request, need=need, resources=each, gang=nodes, apart=request.apart or NODE)

    def _need_of_each(self, request: Request, nodes: int, per_node: int, origin: Origin) -> Need:
        need, job = request.need, f"job {request.name}"
        group = need[0] if len(need) == 1 and isinstance(need[0], Group) else None
        if request.any_of or (need and group is None) or (request.gang > 1 and nodes > 1):
            column = self._per_node if per_node else self._nodes
            problem = f"{job} has {column}, and asks for {request.label}, which is no plain number of GPUs"
            raise InputError(f"{problem}; remove the column {column}, and use gang and apart")
        if group is None:
            models = self._table.models.get(origin)
            return as_need(f"GROUP({f'{models},' if models else ''}{per_node})", origin) if per_node else ()
        if per_node and group.size != nodes * per_node:
            product = f"{nodes} x {per_node} by its nodes and {self._per_node}"
            raise InputError(f"{job} has {group.size} GPUs, but {product}; keep one column of GPUs")
        if group.size % nodes:
            raise InputError(
                f"{job} has {group.size} GPUs, which do not divide among the {nodes} nodes of its column "
                f"{self._nodes}, so the table does not show whether GPUs are for each node or in all; "
                f"give those of each node, in a column {GPUS_PER_NODE[0]}"
            )
        return (replace(group, size=group.size // nodes),)

    def _note(self, words: str) -> None:
        self._remarks.note(f"{self._file}: {words}.")

    def finish(self) -> None:
        """Says which columns are resources, and warns of those that are left unread."""
        if counted := ", ".join(name for name in self._seen if name in self._known):
            self._note(f"these columns are resources of the nodes: {counted}")
        read = (*self._known, self._nodes, self._per_node, *self._table.times)
        if unread := [name for name in self._seen if name not in read]:
            guess = next(filter(None, (did_you_mean(name, self._known) for name in unread)), "")
            self._remarks.warn(
                f"{self._file}: these columns are not read, as no node has such a resource: "
                f"{', '.join(unread)}. To make one count, give the nodes that resource, or give the column "
                f"a name that is read, such as gpus, submit or duration_h.{guess}"
            )


def _whole(amounts: Mapping[str, Quantity], column: str) -> int:
    amount = amounts.get(column, 0)
    if amount != int(amount):
        raise InputError(f"column {column}: give a whole number, not {quantity_text(amount)}")
    return int(amount)
