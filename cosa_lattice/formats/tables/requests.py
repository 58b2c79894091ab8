"""A table of requests, under the native names or those of Alibaba's GPU trace."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import Any

from cosa_lattice import limits
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.findings import Findings
from cosa_lattice.formats.common.fields import Fields, flag, text
from cosa_lattice.formats.common.quantities import exact_number
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.trace_remarks import GPUS_PER_NODE, NODE_COUNTS, TraceTable
from cosa_lattice.formats.common.tree import LocatedDict, as_located
from cosa_lattice.formats.native import request as native_request
from cosa_lattice.formats.native import selectors
from cosa_lattice.formats.native.copies import Copies, within_limit
from cosa_lattice.formats.native.rules import taints
from cosa_lattice.formats.tables.columns import (
    DEVICE_COLUMNS,
    MODEL_COLUMNS,
    REQUEST_NAMES,
    holds_amounts,
    holds_only_amounts,
    note_columns,
    other_columns,
    rule_cell,
    rule_columns,
    usable_aliases,
    warn_of_misspelt_rules,
    warn_unread,
)
from cosa_lattice.formats.tables.header import CsvTable
from cosa_lattice.formats.tables.job_names import JOB_IDS, id_column, rename_repeats
from cosa_lattice.formats.tables.numbers import NumberReader
from cosa_lattice.formats.tables.repeats import read_rows
from cosa_lattice.formats.tables.rows import TableRow, TableRows, check_length, text_cell
from cosa_lattice.formats.tables.time_columns import TimeColumn, chosen_columns, time_columns
from cosa_lattice.formats.tables.times import TimeReader, holds_dates

_Entries = tuple[Copies[Request], ...]

_INTEGERS = ("count", "priority", "gang", "gpu_milli")
_COLUMNS = ("name", "need", "within", "num_gpu", "gpu_spec", *_INTEGERS)
_ALIASES = {
    **dict.fromkeys((*REQUEST_NAMES, "id", *JOB_IDS), "name"),
    **dict.fromkeys(DEVICE_COLUMNS, "num_gpu"),
    **dict.fromkeys(MODEL_COLUMNS, "gpu_spec"),
    **dict.fromkeys(("replicas", "copies"), "count"),
}
_HISTORY = ("qos", "pod_phase")
_ALIBABA_TIMES = ("creation_time", "deletion_time", "scheduled_time")
_SHARE_WITH_COMMA = re.compile(r"(SHARE ?\((?:[^(),]{1,200},)? ?0),(?=[0-9])", re.I)
_RULES: dict[str, Callable[[str], object]] = {
    "any_of": lambda cell: native_request.alternatives(_SHARE_WITH_COMMA.sub(r"\1.", cell)),
    "where": selectors.selector,
    "tolerates": taints,
    "apart": text,
    "queue": text,
}


def read_requests(table: CsvTable, remarks: Remarks) -> _Entries | partial[_Entries]:
    """The request of each row; or a function that gives them, once it has the names of the nodes' resources.

    Those are needed if a column such as `runtime` may hold times, and may also be a resource. The function
    also takes whether the inputs are a replay's.
    """
    check_length(table, limits.REQUESTS, "requests")
    if all(each.name in _ALIBABA_TIMES for each in time_columns(table.columns)):
        return _requests(table, remarks, (), for_replay=False)
    return partial(_requests, table, remarks)


def _requests(table: CsvTable, remarks: Remarks, of_nodes: Collection[str], for_replay: bool) -> _Entries:
    """Of the columns with no fixed meaning, amounts are resources and the rest are not read."""
    rows = TableRows(table, usable_aliases(table, _ALIASES), remarks)
    rules = rule_columns(rows, _RULES, remarks)
    timed = time_columns(name for name in rows.columns if name not in of_nodes)
    times = [each.name for each in timed]
    of_batch = [each.name for each in timed if not each.replay_only]
    history = [name for name in table.columns if name in (*_HISTORY, *of_batch)]
    others = other_columns(rows, _COLUMNS, ("num_gpu", *_INTEGERS), [*rules, *history, *JOB_IDS])
    dates = [name for name in others if timed and name not in times and holds_dates(rows, name)]
    warn_of_misspelt_rules(table, others, _RULES, remarks, [*times, *dates])
    resources = [name for name in others if holds_amounts(rows, name)]
    if for_replay:  # which is not to fail on a column that it leaves unread, as for an exit code of -1
        counted = (*of_nodes, *NODE_COUNTS, *GPUS_PER_NODE)
        resources = [name for name in resources if name in counted or holds_only_amounts(rows, name)]
    note_columns(table, resources, "resources", remarks, batch_only=True)
    warn_unread(table, (name for name in others if name not in resources), remarks, times)
    if history:
        note = f"{table.file}: every row is a request of one batch, whatever its {', '.join(history)}."
        remarks.note(note, batch_only=True)
    numbers = NumberReader(rows, _INTEGERS, ("num_gpu", *resources), remarks)
    ids = id_column(rows) if timed else None

    def read(row: TableRow, origin: Origin) -> Copies[Request]:
        entry = _entry(numbers.plain(row, origin), resources, origin)
        if ids and not entry["name"]:
            entry["name"] = text_cell(row, ids)
        entry |= {column: _rule(row, column) for column in rules}
        return native_request.read(as_located(entry, origin), origin)

    entries = within_limit(read_rows(rows, [*_COLUMNS, *rules, *resources], read), "requests")
    trace = remarks.trace.tables[table.file] = TraceTable(resources, times)
    if "gpu_spec" in rows.columns and not set(GPUS_PER_NODE).isdisjoint(resources):
        trace.models = {at: model for row, at in rows.again() if (model := text_cell(row, "gpu_spec"))}
    if timed:
        rename_repeats(entries, rows.again(), remarks)
        _add_times(entries, rows, timed, dates, remarks)
    return entries


def _add_times(
    entries: _Entries, rows: TableRows, columns: Iterable[TimeColumn], dates: list[str], remarks: Remarks
) -> None:
    """Gives each row its times, or else none: a batch does without them, so only a replay gets the error.

    `dates` are the columns of dates that are not read.
    """
    table, of_trace = rows.table, Remarks()
    reader = TimeReader(rows.again, chosen_columns(columns), of_trace)
    try:
        times = reader.read()
    except InputError as error:
        remarks.trace.error = remarks.trace.error or error
        remarks.note(f"{error}. So the table's times are not read.", batch_only=True)
        return
    reader.warn_of_no_arrivals(dates)
    findings = Findings(of_trace)
    for entry, its_times in zip(entries, times, strict=True):
        entry.times = its_times
        if entry.origin and entry.origin in reader.never_ran:
            findings.warn("a job with no start, length or time limit never ran, and is left out", entry)
    findings.finish()
    remarks.trace.tables[table.file].never_ran = reader.never_ran
    remarks.trace.notes += of_trace.notes
    remarks.trace.warnings += of_trace.warnings
    if "qos" in rows.columns:
        remarks.trace.queue_names |= {at: qos for row, at in rows.again() if (qos := text_cell(row, "qos"))}


def _rule(row: TableRow, column: str) -> str | bool | None:
    cell = rule_cell(row, column)
    if cell and column == "any_of":
        return _SHARE_WITH_COMMA.sub(r"\1.", cell)
    if cell and column == "apart":
        with suppress(InputError):
            return flag(cell)
    return cell


def _entry(row: TableRow, resources: list[str], origin: Origin) -> dict[str, Any]:
    models, written = text_cell(row, "gpu_spec"), text_cell(row, "need") or ""
    need = _need(Fields(LocatedDict(row, origin), "the row", origin), models)
    if need and written:
        raise InputError("the row has both need and a number of GPUs; keep one")
    if models and not need and rule_cell(row, "any_of"):
        raise InputError(f"a model goes inside each need of any_of, as in GROUP({models},2); move it there")
    if models and written and not re.search(rf"(?<![\w-]){re.escape(models)}(?![\w-])", written):
        raise InputError(f"a model goes inside the need, as in GROUP({models},2); move it there")
    return {
        **{key: row.get(key) for key in ("name", "count", "priority", "gang")},
        "need": need or _SHARE_WITH_COMMA.sub(r"\1.", written),
        "resources": {column: row[column] for column in resources if column in row},
        "within": text_cell(row, "within"),
    }


def _need(fields: Fields, models: str | None) -> str:
    """The need of `num_gpu` GPUs in one node, of each of which the request takes `gpu_milli` thousandths."""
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
