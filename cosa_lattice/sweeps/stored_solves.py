"""Lets `schedule` take its solves from a store, and keep there those that it has to make."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from cosa_lattice.errors import InputError, SolverWarning
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.fusion.search.solves import MemberSolve
from cosa_lattice.scheduling.network import LayerSolve, with_advice
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.scheduling.search.goal import Candidate
from cosa_lattice.stopping import Deadline, stop_requested
from cosa_lattice.sweeps import keys
from cosa_lattice.sweeps.layer_records import record_of, result_of
from cosa_lattice.sweeps.mapping_records import checked_candidate, loops_of
from cosa_lattice.sweeps.record import SolveRecord
from cosa_lattice.sweeps.reuse import Reuse
from cosa_lattice.sweeps.store import Store
from cosa_lattice.workers.backend import Backend
from cosa_lattice.workers.call_result import CallResult
from cosa_lattice.workers.dispatcher import Dispatcher

_Deliver = Callable[[CallResult[Any]], None]
_Submit = Callable[[Callable[[], Any], _Deliver], None]
# A member's search gives up on a model that it has not built in a little more than this part of its time.
_AMPLE_PART = 0.5


class StoredSolves:
    """The solves of layers and members in one run of `schedule`, whose `options` these are."""

    def __init__(self, store: Store, options: Options) -> None:
        self._store, self._reuse = store, Reuse(store, options)
        self._solved = self._reused = 0
        self._write_errors: list[str] = []

    def dispatcher(self, backend: Backend) -> Dispatcher:
        """A dispatcher from which only the solves that are not stored reach the backend."""
        return _StoringDispatcher(backend, self)

    def notes(self) -> Iterator[str]:
        """What could not be reused or stored, and then how many solves were made and reused."""
        yield from self._reuse.notes()
        if errors := self._write_errors:
            yield f"Solves that could not be stored: {len(errors):,}. The first: {errors[0]}."
        yield f"Solves: {self._solved:,} new, {self._reused:,} reused."

    def layer(self, solve: LayerSolve, deliver: _Deliver, submit: _Submit) -> None:
        """Delivers a layer's stored result, or submits its solve."""
        accelerator, layer, options = solve.accelerator, solve.workload, solve.options
        digests = keys.accelerator_digest(accelerator), keys.layer_digest(layer, options)
        key = keys.solve_key(*digests, keys.REVISION)
        record = self._reuse.find(key, accelerator, layer)
        if record is None or _ran_out_of_time(record, options):
            record = self._reuse.find_stricter(accelerator, layer)
        if record is None:
            submit(solve, partial(self._take_layer, key, options, deliver))
        elif (result := result_of(record, accelerator, layer, options)) is None:
            self._reuse.reject()
            submit(solve, partial(self._take_layer, key, options, deliver))
        elif record.advice is None and result.mapping:
            self._reused += 1
            submit(partial(with_advice, result, options), partial(self._take_advice, key, result, deliver))
        else:
            self._reused += 1
            deliver(CallResult(result))

    def _take_layer(
        self, key: str, options: Options, deliver: _Deliver, outcome: CallResult[LayerSchedule]
    ) -> None:
        if outcome.value:
            self._solved += not outcome.value.interrupted
            # Ctrl-C may have come after the solve itself, and cut short only the advice.
            record = record_of(outcome.value, advised=not stop_requested())
            if not _ran_out_of_time(record, options):
                self._keep(key, record, outcome)
        deliver(outcome)

    def _take_advice(
        self, key: str, stored: LayerSchedule, deliver: _Deliver, outcome: CallResult[LayerSchedule]
    ) -> None:
        if outcome.value and not stop_requested():
            self._keep(key, record_of(outcome.value, advised=True), outcome)
        deliver(CallResult(outcome.value or stored, notes=outcome.notes))

    def member(self, solve: MemberSolve, deliver: _Deliver, submit: _Submit) -> None:
        """Delivers a member's stored mapping and bound, or submits its solve."""
        digests = keys.accelerator_digest(solve.space.accelerator), keys.member_digest(solve)
        key = keys.solve_key(*digests, keys.REVISION)
        if record := self._store.get(key):
            found = checked_candidate(record, solve.space)
            if found or record.loops is None:
                self._reused += 1
                deliver(CallResult((found, record.bound)))
                return
            self._reuse.reject()
        submit(solve, partial(self._take_member, key, Deadline(solve.seconds * _AMPLE_PART), deliver))

    def _take_member(
        self,
        key: str,
        ample: Deadline,
        deliver: _Deliver,
        outcome: CallResult[tuple[Candidate | None, float]],
    ) -> None:
        if outcome.value:
            self._solved += not stop_requested()
            self._keep(key, replace(_member_record(*outcome.value), final=not ample.passed), outcome)
        deliver(outcome)

    def _keep(self, key: str, record: SolveRecord, outcome: CallResult[Any]) -> None:
        # What met a solver error is not stored: reused, it would be poorer than it might be, in silence.
        if any(isinstance(each, SolverWarning) for each in outcome.warnings):
            return
        try:
            self._store.put(key, record)
        except InputError as error:  # a full disk must not cost the schedule itself
            self._write_errors.append(str(error))


class _StoringDispatcher(Dispatcher):
    """A dispatcher that passes the solves of layers and members through a store."""

    def __init__(self, backend: Backend, solves: StoredSolves) -> None:
        super().__init__(backend)
        self._solves = solves

    def submit(self, call: Callable[[], Any], deliver: _Deliver) -> None:
        """Delivers a stored solve at once, and starts any other call."""
        if isinstance(call, LayerSolve):
            self._solves.layer(call, deliver, super().submit)
        elif isinstance(call, MemberSolve):
            self._solves.member(call, deliver, super().submit)
        else:
            super().submit(call, deliver)


def _ran_out_of_time(record: SolveRecord, options: Options) -> bool:
    """Whether a time limit may have cut short a layer's search, or that for its ties, front or conflicts."""
    return options.time_limit is not None and not record.is_complete


def _member_record(found: Candidate | None, bound: float) -> SolveRecord:
    if found is None:
        return SolveRecord("time_limit", bound=float(bound))
    cycles, energy_pj = found.cost.cycles, float(found.cost.energy_pj)
    return SolveRecord("feasible", cycles, energy_pj, bound=float(bound), loops=loops_of(found.mapping))
