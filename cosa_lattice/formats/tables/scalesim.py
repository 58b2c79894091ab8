"""SCALE-Sim's topology tables, which give each convolution by the size of its input."""

from __future__ import annotations

from dataclasses import replace

from cosa_lattice import limits
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.fields import Fields
from cosa_lattice.formats.common.layers import check_limits, conv
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.tree import LocatedDict, errors_at
from cosa_lattice.formats.tables.columns import other_columns, warn_of_sparsity, warn_unread
from cosa_lattice.formats.tables.header import CsvTable
from cosa_lattice.formats.tables.numbers import NumberReader
from cosa_lattice.formats.tables.rows import TableRow, TableRows, check_length
from cosa_lattice.scheduling.data.workload import Workload

_SIZES = ("ifmap_height", "ifmap_width", "filter_height", "filter_width", "channels", "num_filter", "strides")
_INTEGERS = (*_SIZES, "stride_width", "batch_size", "count")
_UNNAMED = "the cell after the stride"
_COLUMNS = ("name", *_INTEGERS, "sparsity", _UNNAMED)
_ALIASES = {
    **dict.fromkeys(("layer", "layer_name"), "name"),
    **dict.fromkeys(("channel", "num_channels"), "channels"),
    **dict.fromkeys(("num_filters", "filters"), "num_filter"),
    **dict.fromkeys(("stride", "stride_height"), "strides"),
    "batch": "batch_size",
}


def read_topology(table: CsvTable, remarks: Remarks) -> tuple[Workload, ...]:
    """The convolution of each row, with the output's size as SCALE-Sim works it out."""
    check_length(table, limits.LAYERS, "layers")
    rows = TableRows(table, _ALIASES, remarks, _columns(table))
    warn_unread(table, other_columns(rows, _COLUMNS, _INTEGERS), remarks)
    if absent := [column for column in _SIZES if column not in rows.columns]:
        raise InputError(f"SCALE-Sim's table needs the column {absent[0]}; add it", table.origin)
    numbers = NumberReader(rows, _INTEGERS, (), remarks)
    layers: list[Workload] = []
    for cells, origin in rows:
        row = _with_unnamed_cell(numbers.plain(cells, origin))
        warn_of_sparsity(row.get("sparsity"), table, remarks)
        with errors_at(origin):
            name = Fields(LocatedDict(row, origin), "the row", origin).text("name", f"layer{len(layers) + 1}")
            layers.append(_layer(name, Fields(LocatedDict(row, origin), f"layer {name}", origin), remarks))
    return tuple(layers)


def _columns(table: CsvTable) -> list[str]:
    """SCALE-Sim reads by position, so its headers are loose: some call the input's height its width too."""
    columns = list(table.columns)
    if columns.count("ifmap_width") == 2 and "ifmap_height" not in columns:
        columns[columns.index("ifmap_width")] = "ifmap_height"
    if columns[0] not in (*_COLUMNS, *_ALIASES) and "name" not in map(_ALIASES.get, columns, columns):
        columns[0] = "name"
    if _ALIASES.get(columns[-1], columns[-1]) == "strides":
        columns.append(_UNNAMED)
    return columns


def _with_unnamed_cell(row: TableRow) -> TableRow:
    """A cell past the header is a comment, a sparsity or, as in SCALE-Sim 2, the stride along the width."""
    cell = row.get(_UNNAMED, "#")
    return row if cell.startswith("#") else {"sparsity" if ":" in cell else "stride_width": cell} | row


def _layer(name: str, row: Fields, remarks: Remarks) -> Workload:
    given = {key: row.integer(key) for key in _INTEGERS if key in _SIZES or key in row}
    for key, value in given.items():
        if value < 1:
            raise InputError(f"{row.what} has {key} = {value}; give 1 or more")
    stride = given.get("stride_width", given["strides"]), given["strides"]
    sizes = {"C": given["channels"], "K": given["num_filter"], "N": given.get("batch_size", 1)}
    for axis, output, window, step in zip(("width", "height"), "PQ", "RS", stride, strict=True):
        sizes[window] = given[f"filter_{axis}"]
        room = given[f"ifmap_{axis}"] - sizes[window]
        if room < 0:
            raise InputError(
                f"the filter's {axis} of {row.what} passes the input's, which includes any padding"
            )
        sizes[output] = -(-room // step) + 1
        if room % step:
            remarks.note(
                f"{row.origin.file}: as in SCALE-Sim, a last window that overhangs the input counts."
            )
    if "DP" in name:
        sizes |= {"G": sizes["C"], "C": 1}
        remarks.note(f"{row.origin.file}: as in SCALE-Sim, a layer with DP in its name is depthwise.")
    return check_limits(replace(conv(name, sizes, stride), count=given.get("count", 1)))
