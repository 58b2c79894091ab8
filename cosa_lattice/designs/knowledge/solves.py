"""Hands solves to the workers, and keeps them in a sweep's store."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from cosa_lattice.designs.knowledge.work import Part
from cosa_lattice.designs.knowledge.worker import bound_layer
from cosa_lattice.errors import SolverWarning
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.stopping import Deadline
from cosa_lattice.sweeps import keys
from cosa_lattice.sweeps.record import SolveRecord
from cosa_lattice.sweeps.reuse import Reuse
from cosa_lattice.sweeps.solve import solve, solve_fused
from cosa_lattice.sweeps.store import Store
from cosa_lattice.workers.call_result import CallResult
from cosa_lattice.workers.dispatcher import Dispatcher

# Of the time that is left, so that one hard solve leaves some for the others.
_PART_OF_TIME = 0.3


@dataclass(frozen=True)
class Solve:
    """One part on one accelerator. With `as_sweep` it is a sweep's own solve, and has its key."""

    accelerator: Accelerator
    part: Part
    options: Options
    start: Mapping | None = None
    as_sweep: bool = False


class Solves:
    """The solves of one run. None is made twice.

    Attributes:
        solved: How many it has made.
        reused: How many it has taken from the store.
        seconds: The wall-clock time of the first, summed over the workers.
        limit_nodes: Whether a solve gives up after the usual number of branches, and not only for time.
    """

    def __init__(
        self,
        store: Store,
        dispatcher: Dispatcher,
        remarks: Remarks,
        online_softmax: bool,
    ) -> None:
        self._store, self._dispatcher, self._remarks = store, dispatcher, remarks
        self._online_softmax = online_softmax
        self._reuse: dict[Options, Reuse] = {}
        self._records: dict[str, SolveRecord] = {}
        self._digests: dict[Hashable, str] = {}
        self.solved = self.reused = 0
        self.seconds = 0.0
        self.limit_nodes = True

    @property
    def stop_reason(self) -> str | None:
        """Why no more solves can start, or `None` while they can."""
        return self._dispatcher.stop_reason

    def notes(self) -> list[str]:
        """What was in the store and was not reused."""
        return list(dict.fromkeys(note for reuse in self._reuse.values() for note in reuse.notes()))

    def run(self, solves: Sequence[Solve], deadline: Deadline) -> list[SolveRecord]:
        """The record of each solve. One that the deadline cuts short has the best so far."""
        wanted = [self._key(keys.accelerator_digest(each.accelerator), each) for each in solves]
        for key, each in dict(zip(wanted, solves, strict=True)).items():
            if not self._look_up(key, each):
                seconds = None if deadline.remaining == math.inf else deadline.remaining * _PART_OF_TIME
                self._dispatcher.submit(self._call(each, seconds), partial(self._take, key, each, seconds))
        self._dispatcher.finish()
        return [self._records[key] for key in wanted]

    def stored(self, solves: Sequence[Solve]) -> list[SolveRecord] | None:
        """The records of some solves on one accelerator, if the store has them all."""
        design, records = keys.accelerator_digest(solves[0].accelerator), []
        for each in solves:
            if (record := self._store.get(self._key(design, each))) is None:
                return None
            records.append(record)
        return records

    def _key(self, design: str, each: Solve) -> str:
        problem, options = each.part.problem, each.options
        if (name := (each.part, options, each.as_sweep)) not in self._digests:
            if isinstance(problem, Graph):
                self._digests[name] = keys.graph_digest(problem, options, self._online_softmax)
            else:
                self._digests[name] = keys.layer_digest(problem, options) + " bound" * (not each.as_sweep)
        return keys.solve_key(design, self._digests[name], keys.REVISION)

    def _look_up(self, key: str, each: Solve) -> bool:
        if known := self._records.get(key):
            return known.final and (self.limit_nodes or known.is_closed)
        reuse = self._reuse.setdefault(each.options, Reuse(self._store, each.options))
        if stored := reuse.find(key, each.accelerator, each.part.problem):
            self._records[key] = stored
            self.reused += 1
        return stored is not None

    def _call(self, each: Solve, seconds: float | None) -> Callable[[], SolveRecord]:
        design, problem = keys.unnamed_accelerator(each.accelerator), each.part.problem
        options = replace(each.options, time_limit=seconds)
        if isinstance(problem, Graph):
            return partial(solve_fused, design, problem, options, self._online_softmax, keys.REVISION)
        if each.as_sweep:
            return partial(solve, design, problem, options, keys.REVISION)
        return partial(bound_layer, design, problem, options, keys.REVISION, each.start, self.limit_nodes)

    def _take(self, key: str, each: Solve, seconds: float | None, outcome: CallResult[SolveRecord]) -> None:
        record = outcome.value or SolveRecord.missing(outcome.reason)
        solver_errors = [str(own) for own in outcome.warnings if isinstance(own, SolverWarning)]
        # The key names no time limit, so what one may have cut short is not stored under it.
        is_cut_short = seconds is not None and not record.is_closed
        if not (solver_errors or is_cut_short or (seconds is not None and record.ended_early)):
            self._store.put(key, record)
        if is_cut_short and each.as_sweep:
            record = replace(record, final=False)
        for text in solver_errors:
            self._remarks.warn(text)
        for note in outcome.notes:
            self._remarks.note(note)
        self._records[key] = record
        self.solved += outcome.value is not None
        self.seconds += record.seconds
