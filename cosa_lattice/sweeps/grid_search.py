"""Makes every solve of every design of a grid, taking from the store what it already has."""

from __future__ import annotations

import math
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from cosa_lattice.errors import SolverWarning
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.stopping import interrupts_deferred, stop_requested
from cosa_lattice.sweeps import keys
from cosa_lattice.sweeps.grid import Grid
from cosa_lattice.sweeps.points import point_of, with_front
from cosa_lattice.sweeps.problems import Problems
from cosa_lattice.sweeps.record import SolveRecord
from cosa_lattice.sweeps.results import Point, Sweep
from cosa_lattice.sweeps.reuse import Reuse
from cosa_lattice.sweeps.store import Store
from cosa_lattice.workers.backend import Backend
from cosa_lattice.workers.call_result import CallResult
from cosa_lattice.workers.dispatcher import INTERRUPTED, Dispatcher, dispatching

# After Ctrl-C, designs that an earlier run finished are still looked up, but only for this long.
_LOOKUP_SECONDS = 1.0
# A design shares solves with itself at other sizes, and there may be no folder to keep them.
_MOST_REMEMBERED = 10_000
_MOST_PLAN_NOTES = 8


@dataclass
class _Design:
    """A design whose solves are coming in. It is let go with its last, and only its point stays."""

    index: int
    values: tuple[str, ...]
    accelerator: Accelerator
    problems: Problems
    records: dict[int, SolveRecord] = field(default_factory=dict)


class GridSearch:
    """One pass over a grid's designs.

    Args:
        grid: The designs.
        problems: What a design is to solve, by its `Grid.sizes`.
        options: Those of each solve.
        store: Where solves are looked up and kept.
        remarks: Takes what the solves have to say.
        progress: Is told how many solves are done, and of how many.
        whole: Whether the layers are all of their networks, without which there are no rates.
    """

    def __init__(
        self,
        grid: Grid,
        problems: Mapping[tuple[int, ...], Problems],
        options: Options,
        store: Store,
        remarks: Remarks,
        progress: Callable[[int, int], None] | None = None,
        whole: bool = True,
    ) -> None:
        self._grid, self._problems, self._options = grid, problems, options
        self._store, self._remarks, self._progress = store, remarks, progress
        self._reuse = Reuse(store, options)
        self._unnamed = replace(grid, base=keys.unnamed_accelerator(grid.base))
        self._hz = grid.base.clock_hz if whole else None
        self._points: dict[int, Point] = {}
        self._waiting: dict[str, list[tuple[_Design, int]]] = {}
        self._remembered: OrderedDict[str, SolveRecord] = OrderedDict()
        self._plan_notes: Counter[str] = Counter()
        self._solved = self._reused = 0
        self._seconds = 0.0

    @cached_property
    def solves(self) -> int:
        """The number of solves, stored ones included."""
        return sum(len(self._problems_of(values).each) for values in self._grid)

    def run(self, backend: Backend) -> Sweep:
        """A point for each design. After Ctrl-C, those of unfinished designs say so."""
        with interrupts_deferred():
            self._report()
            with dispatching(backend) as dispatcher:
                self._walk(dispatcher)
            interrupted = stop_requested()
        for note in (*self._notes_on_plans(), *self._reuse.notes()):
            self._remarks.note(note)
        points = with_front([self._points[index] for index in range(self._grid.size)], self._grid)
        objective = self._options.objective
        return Sweep(self._grid, objective, points, self._solved, self._reused, self._seconds, interrupted)

    def _notes_on_plans(self) -> Iterator[str]:
        """The commonest notes of fused plans. Each plan has its own, which may quote its figures."""
        by_count = sorted(self._plan_notes.items(), key=lambda pair: (-pair[1], pair[0]))
        for note, count in by_count[:_MOST_PLAN_NOTES]:
            yield note if count == self.solves else f"In {count:,} of {self.solves:,} plans: {note}"
        if rest := by_count[_MOST_PLAN_NOTES:]:
            yield f"Further notes on plans, which `schedule --fuse` gives: {len(rest):,}."

    def _problems_of(self, values: tuple[str, ...]) -> Problems:
        return self._problems[self._grid.sizes(values)]

    def _walk(self, dispatcher: Dispatcher) -> None:
        deadline = math.inf
        for index, values in enumerate(self._grid):
            if stop_requested():
                deadline = min(deadline, time.monotonic() + _LOOKUP_SECONDS)
            if time.monotonic() < deadline:
                design = _Design(index, values, self._unnamed.design(values), self._problems_of(values))
                self._start(design, dispatcher)
            else:
                self._points[index] = Point(values, "time_limit", reason=INTERRUPTED)

    def _start(self, design: _Design, dispatcher: Dispatcher) -> None:
        accelerator = design.accelerator
        digest = keys.accelerator_digest(accelerator)
        for place, problem in enumerate(design.problems.each):
            key = keys.solve_key(digest, problem.digest, keys.REVISION)
            if key in self._waiting:
                self._waiting[key].append((design, place))
            elif known := self._remembered.get(key) or self._reuse.find(key, accelerator, problem.subject):
                self._reused += 1
                self._add(design, place, known)
            elif reason := dispatcher.stop_reason:
                # The design cannot be completed, so its other solves need not be looked up.
                design.records[place] = SolveRecord.missing(reason)
                self._finish(design)
                return
            else:
                self._waiting[key] = [(design, place)]
                dispatcher.submit(design.problems.call(problem, accelerator), partial(self._take, key))

    def _take(self, key: str, outcome: CallResult[SolveRecord]) -> None:
        record = outcome.value or SolveRecord.missing(outcome.reason)
        solver_errors = [str(each) for each in outcome.warnings if isinstance(each, SolverWarning)]
        # What met a solver error is not stored: reused, it would be poorer than it might be, in silence.
        if not solver_errors:
            self._store.put(key, record)
        if record.final and len(self._problems) > 1:
            self._remembered[key] = replace(record, mapping=None, loops=None)
            if len(self._remembered) > _MOST_REMEMBERED:
                self._remembered.popitem(last=False)
        for text in solver_errors:
            self._remarks.warn(text)
        for note in outcome.notes:
            self._remarks.note(note)
        waiting = self._waiting.pop(key)
        self._solved += record.final
        self._reused += record.final * (len(waiting) - 1)
        self._seconds += record.seconds
        for design, place in waiting:
            self._add(design, place, record)

    def _add(self, design: _Design, place: int, record: SolveRecord) -> None:
        if isinstance(design.problems.each[place].subject, Graph):
            self._plan_notes.update(dict.fromkeys(record.notes, 1))
        else:
            for note in record.notes:
                self._remarks.note(note)
        for warning in record.warnings:
            self._remarks.warn(warning)
        design.records[place] = record
        if len(design.records) == len(design.problems.each):
            self._finish(design)
        self._report()

    def _finish(self, design: _Design) -> None:
        point = point_of(design.values, design.accelerator, design.records, design.problems, self._hz)
        self._points[design.index] = point

    def _report(self) -> None:
        if self._progress:
            self._progress(self._solved + self._reused, self.solves)
