"""The times of each row of a table of requests."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from datetime import datetime
from functools import cached_property
from statistics import median
from typing import Any

from cosa_lattice.allocation.batch.request import MOST_SECONDS
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.findings import Findings
from cosa_lattice.formats.common import times
from cosa_lattice.formats.common.dates import date_of, shown_order
from cosa_lattice.formats.common.quantities import exact_number
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.formats.tables.numbers import NumberReader
from cosa_lattice.formats.tables.rows import TableRow, TableRows, text_cell
from cosa_lattice.formats.tables.time_columns import TimeColumn

Times = dict[str, Any]
"""The arguments of `Request` for the times of one row."""

_MOMENTS = ("arrives", "start", "scheduled", "end")
_DAY_IN_DIGITS = re.compile(r"20[0-9]{2}(?:0[1-9]|1[0-2])[0-3][0-9]\.0")
_FEW_DIGITS = re.compile("[0-9]{1,11}")  # a date in digits has more
_TIME_OF_DAY = re.compile("[0-9]{1,2}:")
_SECONDS = "a number of seconds"
_UNIX_TIME = re.compile(r"[12][0-9]{9}(?:[0-9]{3}|\.[0-9]+)?")
_UNKNOWN = ("unknown", "nat", "<none>", "<nil>", "invalid", "?")


class TimeReader:
    """Reads the `columns` of a table, which are by their meaning. `new_rows` starts a pass over its rows.

    Attributes:
        never_ran: Once it has read, the rows with no start, length or time limit, if other rows have starts.
    """

    def __init__(
        self, new_rows: Callable[[], TableRows], columns: Mapping[str, TimeColumn], remarks: Remarks
    ) -> None:
        self._new_rows, self._columns, self._remarks = new_rows, columns, remarks
        self._rows = new_rows()
        self._findings = Findings(remarks)
        self._first_moment: tuple[str, str] | None = None
        self.never_ran: set[Origin] = set()
        self._unstarted: list[tuple[Times, Origin, str, float | None]] = []
        # The moments that are known to be written as seconds, so that digits need no further look.
        self._in_seconds: set[str] = set()
        # By meaning, the lengths that have no unit in their cells or in their header.
        self._bare: dict[str, list[float]] = {
            meaning: [] for meaning, column in columns.items() if meaning not in _MOMENTS and not column.unit
        }

    def read(self) -> list[Times]:
        """The times of each row."""
        file, names = self._rows.table.file, [column.name for column in self._columns.values()]
        numbers = NumberReader(self._rows, (), names, self._remarks)
        found = [self._times(numbers.plain(row, origin), origin) for row, origin in self._rows]
        self._refuse_dates_as_numbers([each["arrives"] for each in found if each.get("arrives") is not None])
        self._check_for_days()
        self._settle_unstarted(records_starts=len(self._unstarted) < len(found))
        self._remarks.note(f"{file}: {', '.join(self._formulas())}.")
        self._findings.finish()
        return found

    def warn_of_no_arrivals(self, dates: list[str]) -> None:
        """Warns if starts stand in for arrivals, or if one of the unread columns `dates` may have them."""
        start = self._columns.get("start")
        if "arrives" in self._columns or not (start or dates):
            return
        warning = "no column says when a job is submitted"
        if start:
            warning += f", so each arrives at its {start.name}, and the waits that it had are lost"
        if dates:
            warning += f"; if a column of dates that is not read does ({', '.join(dates)}), name it submit"
        self._remarks.warn(warning, self._rows.table.origin)

    def _settle_unstarted(self, records_starts: bool) -> None:
        """Where other rows have starts, the time from arrival to end was spent in the queue."""
        for found, origin, name, span in self._unstarted:
            if records_starts:
                if not found.get("lasts") and found.get("time_limit") is None:
                    self.never_ran.add(origin)
            elif span is not None:
                found["lasts"] = span
                self._note("no job has a start, so one with an end lasts from its arrival", name)

    def _check_for_days(self) -> None:
        """Warns of lengths that look like a spreadsheet's fractions of a day; beside dates, refuses them."""
        has_dates = self._first_moment is not None and self._first_moment[0] != _SECONDS
        for meaning, numbers in self._bare.items():
            if _seem_days(numbers):
                name, example = self._columns[meaning].name, next(each for each in numbers if each % 1)
                problem = f"the numbers in {name}, such as {example:.15g}, seem to be fractions of a day"
                advice = f"name the column {name}_d if they are days, or {name}_s if they are seconds"
                if has_dates and meaning != "recorded_wait":  # a wait may well be under a second
                    raise InputError(f"{problem}; {advice}", self._rows.table.origin)
                self._remarks.warn(f"{problem}, but are read as seconds; {advice}", self._rows.table.origin)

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
            if meaning in self._in_seconds and _FEW_DIGITS.fullmatch(row.get(column.name, "")):
                found[meaning] = float(row[column.name])
            elif cell := _cell(row, column):
                try:
                    found[meaning] = self._value(meaning, column, cell, origin)
                except InputError as error:
                    raise InputError(
                        f"column {column.name}: {error.message}", error.origin or origin
                    ) from None
                if meaning in self._bare and found[meaning] and (cell.isdecimal() or exact_number(cell)):
                    self._bare[meaning].append(found[meaning])
        arrives, name = found.get("arrives"), row.get("name") or f"line {origin.line}"
        start = _if_set(found.pop("start", None), arrives)
        scheduled = _if_set(found.pop("scheduled", None), arrives)
        end = _if_set(found.pop("end", None), arrives)
        begins = arrives if start is None else start
        span = None if end is None or begins is None else _between(begins, end, origin)
        if start is None and "start" in self._columns:
            self._unstarted.append((found, origin, name, span))
        elif span is not None:
            found["lasts"] = span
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
        if kind == _SECONDS and unit == 1 and not column.day:
            self._in_seconds.add(meaning)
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


def holds_dates(rows: TableRows, column: str) -> bool:
    """Whether the first value of a column is a date, or a time since 1970 in seconds or milliseconds."""
    cell = next(filter(None, (text_cell(row, column) for row, _ in rows.remaining())), "")
    try:
        return bool(_UNIX_TIME.fullmatch(cell) or date_of(cell))
    except InputError:  # it has the form of one
        return True


def _seem_days(numbers: list[float]) -> bool:
    """Whether most are below 1, or all are whole seconds if taken for days, as 1.041666667 is."""
    if all(each % 1 == 0 for each in numbers):
        return False
    is_recurring = any(round(each, 6) != each for each in numbers)
    are_whole = all(abs(each * 86_400 - round(each * 86_400)) < 0.01 for each in numbers)
    return 0 < median(numbers) < 1 or (is_recurring and are_whole and max(numbers) < 366)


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
        return _SECONDS
    return "a date with a zone" if moment.tzinfo else "a date with no zone"


def _between(earlier: Any, later: Any, origin: Origin) -> float:
    """The seconds from one time to another of its kind."""
    span = (later - earlier).total_seconds() if isinstance(later, datetime) else later - earlier
    if abs(span) > MOST_SECONDS:
        raise InputError(f"the times of this row are more than {MOST_SECONDS:g} seconds apart", origin)
    return float(span)
