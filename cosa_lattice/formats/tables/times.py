"""The times of each row of a table of requests."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cached_property
from typing import Any

from cosa_lattice.allocation.batch.request import MOST_SECONDS
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.findings import Findings
from cosa_lattice.formats.common import times
from cosa_lattice.formats.common.dates import shown_order
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.formats.tables.numbers import NumberReader
from cosa_lattice.formats.tables.rows import TableRow, TableRows, text_cell
from cosa_lattice.formats.tables.time_columns import TimeColumn

Times = dict[str, Any]
"""The arguments of `Request` for the times of one row."""

_MOMENTS = ("arrives", "start", "scheduled", "end")
_DAY_IN_DIGITS = re.compile(r"20[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9]\.0")
_TIME_OF_DAY = re.compile("[0-9]{1,2}:")
_UNKNOWN = ("unknown", "nat", "<none>", "<nil>", "invalid", "?")


class TimeReader:
    """Reads the `columns` of a table, which are by their meaning. `new_rows` starts a pass over its rows."""

    def __init__(
        self, new_rows: Callable[[], TableRows], columns: Mapping[str, TimeColumn], remarks: Remarks
    ) -> None:
        self._new_rows, self._columns, self._remarks = new_rows, columns, remarks
        self._rows = new_rows()
        self._findings = Findings(remarks)
        self._first_moment: tuple[str, str] | None = None

    def read(self) -> list[Times]:
        """The times of each row."""
        file, names = self._rows.table.file, [column.name for column in self._columns.values()]
        numbers = NumberReader(self._rows, (), names, self._remarks)
        found = [self._times(numbers.plain(row, origin), origin) for row, origin in self._rows]
        self._refuse_dates_as_numbers([each["arrives"] for each in found if each.get("arrives") is not None])
        self._remarks.note(f"{file}: {', '.join(self._formulas())}.")
        self._findings.finish()
        return found

    def _refuse_dates_as_numbers(self, arrivals: list[float | datetime]) -> None:
        """Refuses arrivals that all look like 20240305, or like the days that a spreadsheet counts."""
        column = self._columns.get("arrives", self._columns.get("start"))
        numbers = [each for each in arrivals if isinstance(each, float)]
        if not (column and numbers) or column.unit:
            return
        are_days = all(35_000 < each < 60_000 for each in numbers)
        if (are_days and any(each % 1 for each in numbers)) or all(
            _DAY_IN_DIGITS.fullmatch(str(each)) for each in numbers
        ):
            problem = f"the numbers in {column.name}, such as {numbers[0]:.15g}, seem to be dates"
            advice = (
                f"write them as in 2024-03-05 14:00, or name the column {column.name}_s if they are seconds"
            )
            raise InputError(f"{problem}; {advice}", self._rows.table.origin)

    def _formulas(self) -> list[str]:
        """Where each time comes from, as in `lasts is end - start`."""
        name = {meaning: column.name for meaning, column in self._columns.items()}
        arrives, start = name.get("arrives"), name.get("start", name.get("scheduled"))
        begins = name.get("start", arrives)
        sources = {
            "arrives": arrives or name.get("start"),
            "lasts": name.get("lasts") or ("end" in name and begins and f"{name['end']} - {begins}"),
            "time_limit": name.get("time_limit"),
            "recorded_wait": name.get("recorded_wait") or (arrives and start and f"{start} - {arrives}"),
        }
        formulas = [f"{key} is {source}" for key, source in sources.items() if source]
        return formulas or ["no column says when a request arrives"]

    def _times(self, row: TableRow, origin: Origin) -> Times:
        found: Times = {}
        for meaning, column in self._columns.items():
            if cell := _cell(row, column):
                try:
                    found[meaning] = self._value(meaning, column, cell, origin)
                except InputError as error:
                    raise InputError(
                        f"column {column.name}: {error.message}", error.origin or origin
                    ) from None
        arrives, name = found.get("arrives"), row.get("name", f"line {origin.line}")
        start, scheduled, end = (
            _if_set(found.pop(key, None), arrives) for key in ("start", "scheduled", "end")
        )
        if end is not None and (start, arrives) != (None, None):
            found["lasts"] = _between(arrives if start is None else start, end, origin)
            if start is None and "start" in self._columns:
                self._note("a job with an end and no start lasts from its arrival", name)
        if "arrives" not in self._columns:
            found["arrives"] = start
        elif arrives is not None and (start, scheduled) != (None, None) and "recorded_wait" not in found:
            found["recorded_wait"] = _between(arrives, scheduled if start is None else start, origin)
        if found.get("recorded_wait", 0) < 0:
            self._note("a job that starts before it arrives has no recorded wait", name)
            del found["recorded_wait"]
        return found

    def _note(self, words: str, name: str) -> None:
        self._findings.note(f"{self._rows.table.file}: {words}", name)

    def _value(self, meaning: str, column: TimeColumn, cell: str, origin: Origin) -> float | datetime | None:
        unit = column.unit or 1
        if meaning == "time_limit":
            if column.unit is None and column.name != meaning and cell.isdecimal():
                advice = f"if they are minutes, as in Slurm, name the column {column.name}_min"
                self._remarks.note(f"{origin.file}: the numbers in {column.name} are seconds; {advice}.")
            return times.time_limit(cell, unit)
        if meaning not in _MOMENTS:
            return times.seconds(cell, unit)
        may_have_year_last = not cell[:4].isdecimal()
        moment = times.moment(cell, unit, self._day_first if may_have_year_last else None)
        has_day_apart = column.day or ("date" in self._rows.columns and _TIME_OF_DAY.match(cell))
        if has_day_apart and not isinstance(moment, datetime):
            raise InputError(f"{excerpt(cell)} has no day; write both in one cell, as in 2024-03-05 14:00")
        kind = _kind(moment)
        if self._first_moment is None:
            self._first_moment = kind, f"{excerpt(cell)} on line {origin.line}"
        elif kind != self._first_moment[0]:
            first_kind, first = self._first_moment
            raise InputError(f"{excerpt(cell)} is {kind}, but {first} is {first_kind}; write all alike")
        return moment

    @cached_property
    def _day_first(self) -> bool | None:
        """The order of day and month that the table's dates show; None if none of them does."""
        columns = [column for meaning, column in self._columns.items() if meaning in _MOMENTS]
        shown: dict[bool, str] = {}
        for row, origin in self._new_rows():
            for cell in filter(None, (_cell(row, column) for column in columns)):
                if (order := shown_order(cell)) is not None and order not in shown:
                    shown[order] = f"{excerpt(cell)} on line {origin.line}"
                    if len(shown) > 1:
                        problem = f"{shown[True]} has its day first, and {shown[False]} its month"
                        raise InputError(f"{problem}; write all alike, or the year first", origin)
        for order, example in shown.items():
            first = "day" if order else "month"
            self._remarks.note(f"{self._rows.table.file}: dates have the {first} first, as in {example}.")
        return next(iter(shown), None)


def _cell(row: TableRow, column: TimeColumn) -> str | None:
    """A row's time, with its day if that has a column of its own."""
    cell = text_cell(row, column.name)
    if cell is None or cell.lower() in _UNKNOWN:
        return None
    if column.day and _TIME_OF_DAY.match(cell):
        return f"{row.get(column.day, 'no day')} {cell}"
    return cell


def _if_set(moment: Any, arrives: Any) -> Any:
    """None for a time before the arrival that logs write for "never": 0, -1, 1970-01-01 or 0001-01-01."""
    if moment is None or arrives is None or moment >= arrives:
        return moment
    return None if (moment.year <= 1970 if isinstance(moment, datetime) else moment <= 0) else moment


def _kind(moment: float | datetime) -> str:
    if not isinstance(moment, datetime):
        return "a number of seconds"
    return "a date with a zone" if moment.tzinfo else "a date with no zone"


def _between(earlier: Any, later: Any, origin: Origin) -> float:
    """The seconds from one time to another of its kind."""
    span = (later - earlier).total_seconds() if isinstance(later, datetime) else later - earlier
    if abs(span) > MOST_SECONDS:
        raise InputError(f"the times of this row are more than {MOST_SECONDS:g} seconds apart", origin)
    return float(span)
