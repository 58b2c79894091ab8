"""Solves every layer on every design of a grid, taking from the store what it already has."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from cosa_lattice.errors import SolverWarning
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.shapes import Shape
from cosa_lattice.stopping import interrupts_deferred, stop_requested
from cosa_lattice.sweeps import keys
from cosa_lattice.sweeps.grid import Grid
from cosa_lattice.sweeps.points import point_of, with_front
from cosa_lattice.sweeps.record import SolveRecord
from cosa_lattice.sweeps.results import Point, Sweep
from cosa_lattice.sweeps.reuse import Reuse
from cosa_lattice.sweeps.solve import solve
from cosa_lattice.sweeps.store import Store
from cosa_lattice.workers.backend import Backend
from cosa_lattice.workers.call_result import CallResult
from cosa_lattice.workers.dispatcher import INTERRUPTED, Dispatcher, dispatching

# After Ctrl-C, designs that an earlier run finished are still looked up, but only for this long.
_LOOKUP_SECONDS = 1.0


@dataclass
class _Design:
    """A design whose solves are coming in. It is let go with its last, and only its point stays."""

    index: int
    values: tuple[str, ...]
    records: dict[int, SolveRecord] = field(default_factory=dict)


class GridSearch:
    """One pass over a grid's designs. `progress` is told how many solves are done, and of how many."""

    def __init__(
        self,
        grid: Grid,
        shapes: Sequence[Shape],
        options: Options,
        store: Store,
        remarks: Remarks,
        progress: Callable[[int, int], None] | None = None,
    ) -> None:
        self._grid, self._shapes, self._options = grid, shapes, options
        self._store, self._remarks, self._progress = store, remarks, progress
        self._reuse = Reuse(store, options)
        self._unnamed = Grid(keys.unnamed_accelerator(grid.base), grid.variations)
        self._layers = [keys.unnamed_layer(shape.workload) for shape in shapes]
        self._digests = [keys.layer_digest(layer, options) for layer in self._layers]
        self._points: dict[int, Point] = {}
        self._solved = self._reused = 0
        self._seconds = 0.0

    @property
    def solves(self) -> int:
        """The number of solves, stored ones included."""
        return self._grid.size * len(self._shapes)

    def run(self, backend: Backend) -> Sweep:
        """A point for each design. After Ctrl-C, those of unfinished designs say so."""
        with interrupts_deferred():
            self._report()
            with dispatching(backend) as dispatcher:
                self._walk(dispatcher)
            interrupted = stop_requested()
        for note in self._reuse.notes():
            self._remarks.note(note)
        points = with_front([self._points[index] for index in range(self._grid.size)])
        objective = self._options.objective
        return Sweep(self._grid, objective, points, self._solved, self._reused, self._seconds, interrupted)

    def _walk(self, dispatcher: Dispatcher) -> None:
        deadline = math.inf
        for index, values in enumerate(self._grid):
            if stop_requested():
                deadline = min(deadline, time.monotonic() + _LOOKUP_SECONDS)
            if time.monotonic() < deadline:
                self._start(_Design(index, values), dispatcher)
            else:
                self._points[index] = Point(values, "time_limit", reason=INTERRUPTED)

    def _start(self, design: _Design, dispatcher: Dispatcher) -> None:
        accelerator = self._unnamed.design(design.values)
        digest = keys.accelerator_digest(accelerator)
        for shape, layer in enumerate(self._layers):
            key = keys.solve_key(digest, self._digests[shape], keys.REVISION)
            if stored := self._reuse.find(key, accelerator, layer):
                self._reused += 1
                self._add(design, shape, stored)
            elif reason := dispatcher.stop_reason:
                # The design cannot be completed, so its other solves need not be looked up.
                design.records[shape] = SolveRecord.missing(reason)
                self._points[design.index] = point_of(design.values, design.records, self._shapes)
                return
            else:
                call = partial(solve, accelerator, layer, self._options, keys.REVISION)
                dispatcher.submit(call, partial(self._take, design, shape, key))

    def _take(self, design: _Design, shape: int, key: str, outcome: CallResult[SolveRecord]) -> None:
        record = outcome.value or SolveRecord.missing(outcome.reason)
        solver_errors = [str(each) for each in outcome.warnings if isinstance(each, SolverWarning)]
        # What met a solver error is not stored: reused, it would be poorer than it might be, in silence.
        if not solver_errors:
            self._store.put(key, record)
        for text in solver_errors:
            self._remarks.warn(text)
        for note in outcome.notes:
            self._remarks.note(note)
        self._solved += record.final
        self._seconds += record.seconds
        self._add(design, shape, record)

    def _add(self, design: _Design, shape: int, record: SolveRecord) -> None:
        for note in record.notes:
            self._remarks.note(note)
        for warning in record.warnings:
            self._remarks.warn(warning)
        design.records[shape] = record
        if len(design.records) == len(self._shapes):
            self._points[design.index] = point_of(design.values, design.records, self._shapes)
        self._report()

    def _report(self) -> None:
        if self._progress:
            self._progress(self._solved + self._reused, self.solves)
