"""The rows of sacct's text, whether delimited or in columns of fixed width."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.slurm.sacct_header import FIELDS, FREE_TEXT, Header
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.formats.common.tree import errors_at

Row = dict[str, str]
"""The cells of one job, by field."""

_LINE = re.compile(r"[^\n]*+\n|[^\n]++")
_NO_ROW = re.compile(r'[-\s|,;"]*+$|\s*+(?:#|sacct: )')
_DATES = ("Submit", "Start", "End")
_DATE_WIDTH = len("2024-03-05T14:00:00")
_WIDTHS = {"AllocTRES": 200, "ReqTRES": 200, "Constraints": 100}
# What shows that a cell is in its own column.
_SHAPES = {
    **dict.fromkeys(("JobID", "JobIDRaw"), re.compile(r"[0-9]+(?:[_+.].*)?")),
    **dict.fromkeys(_DATES, re.compile(r"[0-9].*|Unknown|None")),
    **dict.fromkeys(("AllocTRES", "ReqTRES"), re.compile(r"|.*=.*")),
    **dict.fromkeys(("Elapsed", "Timelimit"), re.compile(r"|[-0-9:]+|UNLIMITED|Partition_Limit|INVALID")),
    "State": re.compile(r"[A-Z_]+(?: by .*)?"),
}


def job_rows(header: Header, body: str, origin: Origin) -> Iterator[tuple[Row, Origin]]:
    """The rows of jobs, without those of their steps. `body` starts on the line of `origin`."""
    for number, found in enumerate(_LINE.finditer(body), origin.line or 1):
        if _NO_ROW.match(line := found[0].rstrip("\n")):
            continue
        place = Origin(origin.file, number)
        with errors_at(place):
            cells = _in_columns(line, header) if header.widths else _delimited(line, header)
            row = dict(zip(header.fields, cells, strict=True))
            if "." not in row.get("JobID", "") + row.get("JobIDRaw", ""):
                _refuse_cut_cells(row, header)
                yield row, place


def _in_columns(line: str, header: Header) -> list[str]:
    """Widths count bytes. A number or a duration that is too wide pushes the rest of its row along."""
    data, cells, start = line.encode(), [], 0
    for width in header.widths:
        end = data.find(b" ", start + width)
        end = len(data) if end < 0 else end
        cells.append(data[start:end].decode(errors="replace").strip())
        start = end + 1
    return cells


def _refuse_cut_cells(row: Row, header: Header) -> None:
    for field, width in zip(header.fields, header.widths, strict=False):
        cell = row[field]
        is_cut = cell.endswith("+") or (field in _DATES and width < _DATE_WIDTH and not cell.isalnum())
        # The start of a state, or of Partition_Limit, is enough.
        if is_cut and field in FIELDS and field not in ("State", "NodeList") and cell != "Partition+":
            wider = max(_WIDTHS.get(field, 30), 2 * width)
            raise InputError(
                f"sacct has cut {field} short, to {excerpt(cell)}; "
                f"ask for {field}%{wider} in --format, or add --parsable2"
            )


def _delimited(line: str, header: Header) -> list[str]:
    delimiter, count = header.delimiter, len(header.fields)
    cells = line.split(delimiter)
    # sacct quotes nothing, but a spreadsheet that has saved its output does.
    if '"' in line and len(delimiter) == 1 and len(line) < csv.field_size_limit():
        unquoted = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        cells = unquoted if len(unquoted) == count else cells
    if len(cells) == count:
        return [cell.strip() for cell in cells]
    problem = f"the row has {len(cells)} cells and the header {count}"
    if len(cells) < count:
        raise InputError(f"{problem}; is the file cut short, or does a field such as SubmitLine span lines?")
    readings = [] if delimiter == "," else _with_delimiter_in_text(cells, header)  # TRES have commas too
    if (
        len({tuple(cell for at, cell in enumerate(each) if header.fields[at] in FIELDS) for each in readings})
        != 1
    ):
        raise InputError(f"{problem}, so some hold {excerpt(delimiter)}; run sacct with --delimiter='^'")
    return readings[0]


def _with_delimiter_in_text(cells: list[str], header: Header) -> list[list[str]]:
    """The ways to make the spare cells part of one field of free text, as in the constraint `a|b`."""
    spare, readings = len(cells) - len(header.fields), []
    for at in (at for at, field in enumerate(header.fields) if field in FREE_TEXT):
        text = header.delimiter.join(cells[at : at + spare + 1])
        joined = [cell.strip() for cell in (*cells[:at], text, *cells[at + spare + 1 :])]
        pairs = zip(header.fields, joined, strict=True)
        if all(_SHAPES[field].fullmatch(cell) for field, cell in pairs if field in _SHAPES):
            readings.append(joined)
    return readings
