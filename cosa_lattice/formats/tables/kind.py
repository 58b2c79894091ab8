"""Says whether a table holds layers, nodes or requests: by its header, or else by its file's name."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Literal

from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.trace_remarks import GPUS_PER_NODE
from cosa_lattice.formats.tables.columns import DEVICE_COLUMNS, MODEL_COLUMNS, NODE_NAMES, REQUEST_NAMES
from cosa_lattice.formats.tables.header import CsvTable
from cosa_lattice.formats.tables.time_columns import chosen_columns, time_columns

TableKind = Literal["layers", "nodes", "requests"]

_OF_REQUESTS = {"need", "gpu_milli", "gpu_spec", "gang", "within"}
_ONLY_OF_NODES = {"sn", "topology"}
_OF_NODES = {"busy", "mig", *_ONLY_OF_NODES}
# These suggest a kind and do not settle it: a job may give its node, and a node its priority or its job.
_HINTS: dict[str, TableKind] = {
    **dict.fromkeys(NODE_NAMES, "nodes"),
    **dict.fromkeys((*REQUEST_NAMES, "priority"), "requests"),
}
# These decide only where nothing else does: a table may have such a column for a purpose of its own.
_RULES: dict[str, TableKind] = {
    **dict.fromkeys(("taints", "cordoned"), "nodes"),
    **dict.fromkeys(("any_of", "tolerates", "apart"), "requests"),
}
_OF_EITHER = {*DEVICE_COLUMNS, *MODEL_COLUMNS}
_OF_LAYERS = {*"ckpqrsnmg", "einsum", "layer", "stride"}
_OF_TOPOLOGIES = {"ifmap_height", "ifmap_width", "filter_height", "filter_width"}
_OF_RESULTS = {"served", "energy_pj"}
# Each of a replay's tables has `method` first, and all the columns of one of these.
_OF_REPLAYS = ({"never_served"}, {"kind", "restarts", "cause"}, {"asked", "in_use"})
VOCABULARY = {
    *("name", "count", "cpu", "memory", "energy_pj", "in_use", "never_served", *_HINTS, *_RULES),
    *(_OF_REQUESTS | _OF_NODES | _OF_EITHER | _OF_LAYERS | _OF_TOPOLOGIES),
}

# Of several such words in a file's name, the first here decides.
_KIND_OF_WORD: dict[str, TableKind] = {
    **dict.fromkeys(("request", "pod", "job"), "requests"),
    **dict.fromkeys(("node", "cluster", "machine", "server", "host"), "nodes"),
    **dict.fromkeys(("batch", "queue", "task"), "requests"),
}


def is_result(table: CsvTable) -> bool:
    """Whether the table is a plan, a sweep or a replay, as `--out` writes them."""
    return not _OF_RESULTS.isdisjoint(table.columns) or is_replay(table)


def is_replay(table: CsvTable) -> bool:
    """Whether the table is one of those that `replay --out` writes."""
    return table.columns[:1] == ("method",) and any(each.issubset(table.columns) for each in _OF_REPLAYS)


def is_trace_by_node(table: CsvTable) -> bool:
    """Whether the table has times, and the GPUs of each of a job's nodes."""
    has_gpus = not set(GPUS_PER_NODE).isdisjoint(table.columns)
    return has_gpus and bool(time_columns(table.columns)) and not is_result(table)


def is_topology(table: CsvTable) -> bool:
    """Whether the table is SCALE-Sim's list of convolutions."""
    return len(_OF_TOPOLOGIES.intersection(table.columns)) > 2


def kind_of(table: CsvTable, remarks: Remarks) -> TableKind | None:
    """What the table holds; None if it is no input."""
    columns = set(table.columns)
    if is_result(table):
        return None
    if (
        "einsum" in columns
        or len(columns & set("ckpqrsnm")) > 2
        or columns >= {"c", "k"}
        or is_topology(table)
    ):
        return "layers"
    if columns & _OF_REQUESTS and not columns & _ONLY_OF_NODES:
        return "requests"
    if columns & _OF_NODES:
        return "nodes"
    return _nodes_or_requests(table, remarks) if columns & {"name", *_OF_EITHER, *_HINTS} else None


def _arrival_column(table: CsvTable) -> str | None:
    """The column that says when each row is submitted, if others say for how long and for how many devices.

    A start or a date of creation shows nothing: a node has those too.
    """
    may_be_nodes = not {"name", "id"}.isdisjoint(table.columns)
    times = chosen_columns(
        each for each in time_columns(table.columns) if not (each.replay_only and may_be_nodes)
    )
    if not (
        "arrives" in times and times.keys() & {"lasts", "end"} and _OF_EITHER.intersection(table.columns)
    ):
        return None
    return None if "creat" in times["arrives"].name else times["arrives"].name


def _nodes_or_requests(table: CsvTable, remarks: Remarks) -> TableKind | None:
    """Decides where the header suits both, and says how. It is a warning unless one thing settles it."""
    words = re.findall("[a-z]+", Path(table.file).stem.lower())
    named = [word for word in _KIND_OF_WORD if {word, f"{word}s", f"{word}es", f"{word}list"} & set(words)]
    hints = [column for column in table.columns if column in _HINTS]
    if "name" in table.columns:  # then `job` may be what runs on a node
        hints = [column for column in hints if column not in REQUEST_NAMES]
    hinted = {_HINTS[column] for column in hints}
    names_rows = "name" not in table.columns and hints != ["priority"]
    if len(hinted) == 1 and (names_rows or not named or _KIND_OF_WORD[named[0]] in hinted):
        return hinted.pop()
    kind: TableKind
    if named:
        kind, why = _KIND_OF_WORD[named[0]], f"by the word `{named[0]}` in its name"
        settled = all(_KIND_OF_WORD[word] == kind for word in named) and hinted <= {kind}
    elif "priority" in hints and {"name", *REQUEST_NAMES}.intersection(table.columns):
        kind, why, settled = "requests", "by its column `priority`", "name" in table.columns
    elif hints:
        kind, why, settled = _HINTS[hints[0]], f"by its column `{hints[0]}`", False
    elif "num_gpu" in table.columns:
        kind, why, settled = "requests", "by its column `num_gpu`", True
    elif rule := next((column for column in table.columns if column in _RULES), None):
        kind, why, settled = _RULES[rule], f"by its column `{rule}`", True
    elif arrival := _arrival_column(table):
        kind, why, settled = "requests", f"by its column `{arrival}`", True
    elif "devices" in table.columns:
        kind, why, settled = "nodes", "by its column `devices`", True
    elif _OF_EITHER.intersection(table.columns):
        kind, why, settled = "nodes", "by default", False
    else:
        return None
    other = "requests" if kind == "nodes" else "nodes"
    remark = f"the header suits nodes and requests alike, and the table is taken as {kind}, {why}"
    advice = f"if it holds {other}, name the file {other}.csv"
    if settled:
        remarks.note(f"{table.file}: {remark}; {advice}.")
    else:
        remarks.warn(f"{remark}; {advice}", table.origin)
    return kind
