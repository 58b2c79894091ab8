"""Walks the designs, takes each solve from the store or from a worker, and adds them up."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.shapes import Shape
from cosa_lattice.status import Status
from cosa_lattice.stopping import interrupts_deferred, stop_requested
from cosa_lattice.sweeps import keys
from cosa_lattice.sweeps.dispatch import INTERRUPTED, Dispatcher, Task
from cosa_lattice.sweeps.executors import Workers
from cosa_lattice.sweeps.grid import Grid
from cosa_lattice.sweeps.results import Point, Sweep, with_front
from cosa_lattice.sweeps.solve import Solve
from cosa_lattice.sweeps.store import Store

_WORST_FIRST: tuple[Status, ...] = ("infeasible", "time_limit", "feasible", "optimal")
# After Ctrl-C, designs that an earlier run finished are still looked up, but only for this long.
_LOOKUP_SECONDS = 1.0


@dataclass
class _Design:
    """A design whose solves are coming in. It is let go with its last, and only its point stays."""

    index: int
    values: tuple[str, ...]
    solves: dict[int, Solve] = field(default_factory=dict)


class Run:
    """`progress` is told how many solves are done, and of how many."""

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
        self._bare = Grid(keys.unnamed_accelerator(grid.base), grid.variations)
        self._layers = [keys.unnamed_layer(shape.workload) for shape in shapes]
        self._digests = [keys.layer_digest(layer, options) for layer in self._layers]
        self._points: dict[int, Point] = {}
        self._solved = self._reused = 0
        self._seconds = 0.0

    def on(self, workers: Workers) -> Sweep:
        dispatcher = Dispatcher(workers, self._options)
        with interrupts_deferred():
            self._report()
            try:
                self._walk(dispatcher)
                dispatcher.finish()
            finally:
                dispatcher.cancel()
            interrupted = stop_requested()
        if self._store.damaged:
            self._remarks.note(
                f"Stored solves that were damaged, and so not reused: {self._store.damaged:,}."
            )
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
        accelerator = self._bare.design(design.values)
        digest = keys.accelerator_digest(accelerator)
        for shape, layer in enumerate(self._layers):
            key = keys.solve_key(digest, self._digests[shape])
            if stored := self._store.get(key):
                self._reused += 1
                self._add(design, shape, stored)
            elif reason := dispatcher.refusal:
                # The design cannot be completed, so its other solves need not be looked up.
                design.solves[shape] = Solve.missing(reason)
                self._points[design.index] = _point(design, self._shapes)
                return
            else:
                dispatcher.submit(Task(accelerator, layer, partial(self._deliver, design, shape, key)))

    def _deliver(self, design: _Design, shape: int, key: str, solve: Solve) -> None:
        self._store.put(key, solve)
        self._solved += solve.final
        self._seconds += solve.seconds
        self._add(design, shape, solve)

    def _add(self, design: _Design, shape: int, solve: Solve) -> None:
        for note in solve.notes:
            self._remarks.note(note)
        design.solves[shape] = solve
        if len(design.solves) == len(self._shapes):
            self._points[design.index] = _point(design, self._shapes)
        self._report()

    def _report(self) -> None:
        if self._progress:
            self._progress(self._solved + self._reused, self._grid.size * len(self._shapes))


def _point(design: _Design, shapes: Sequence[Shape]) -> Point:
    """Goes by the order of the layers, so that the order in which solves ended changes nothing."""
    solves = [(shapes[index].workload, solve) for index, solve in sorted(design.solves.items())]
    layer, worst = min(solves, key=lambda pair: _WORST_FIRST.index(pair[1].status))
    if worst.cycles is None:
        return Point(design.values, worst.status, reason=sys.intern(f"{layer.name}: {worst.reason}"))
    gaps = [solve.gap for _, solve in solves if solve.gap is not None]
    return Point(
        design.values,
        worst.status,
        cycles=sum(layer.count * (solve.cycles or 0) for layer, solve in solves),
        energy_pj=sum(layer.count * (solve.energy_pj or 0.0) for layer, solve in solves),
        gap=max(gaps) if len(gaps) == len(solves) else None,
    )
