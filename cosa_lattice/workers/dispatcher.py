"""The one loop that hands solves to a backend and takes in their outcomes."""

from __future__ import annotations

import queue
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

from cosa_lattice.errors import InputError, SolverWarning
from cosa_lattice.stopping import Deadline, interrupts_deferred, stop_requested
from cosa_lattice.workers.backend import Backend
from cosa_lattice.workers.call_result import CallResult, error_text, failure, outcome_of
from cosa_lattice.workers.executors import open_backend

_Value = TypeVar("_Value")

INTERRUPTED = "interrupted before it was solved"
_DISCONNECTED = "the connection to the scheduler was lost"
_NO_ANSWER = "the workers gave no answer within the time limit"
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class _Task:
    """A call, where its outcome goes, and what became of it if it has crashed before."""

    call: Callable[[], Any]
    deliver: Callable[[CallResult[Any]], None]
    crash: CallResult[Any] | None = None


class Dispatcher:
    """Gives a backend a window of calls at a time, and delivers one `CallResult` for each call.

    A call that crashes, by an exception or by losing its worker, is tried once more. A second crash costs no
    other call, and gives a `SolverWarning`. Only `InputError`, and a warning that the caller has made an
    error, are raised. Each distinct warning from a worker is given once in the caller's thread. After Ctrl-C
    no more calls start. Workers that are another program's may never answer, so they are waited for only
    until `patience` has passed.
    """

    def __init__(self, backend: Backend, patience: Deadline | None = None) -> None:
        self._backend, self._patience = backend, patience
        self._running: dict[Future[CallResult[Any]], _Task] = {}
        self._ended: queue.SimpleQueue[Future[CallResult[Any]]] = queue.SimpleQueue()
        self._warned: set[str] = set()
        self._breakdown: str | None = None

    @property
    def stop_reason(self) -> str | None:
        """Why no more calls can start, or `None` while they can."""
        if not self._backend.reachable():
            self._breakdown = _DISCONNECTED
        return self._breakdown or (INTERRUPTED if stop_requested() else None)

    @contextmanager
    def running(self) -> Iterator[Dispatcher]:
        """The dispatcher, with Ctrl-C deferred. The block ends once every outcome is delivered."""
        with interrupts_deferred():
            try:
                yield self
                self.finish()
            finally:
                self.cancel()

    def submit(self, call: Callable[[], _Value], deliver: Callable[[CallResult[_Value]], None]) -> None:
        """Starts a call, which must pickle, and returns once there is room for another.

        `deliver` gets its outcome in this thread, during this or a later `submit` or `finish`.
        """
        self._start(_Task(call, deliver))
        self._wait(self._backend.window - 1)

    def finish(self) -> None:
        """Returns once every call's outcome is delivered."""
        self._wait(0)

    def cancel(self) -> None:
        """Withdraws the calls that have not ended."""
        for future in self._running if self._backend.needs_cancelling else ():
            future.cancel()

    def _start(self, task: _Task) -> None:
        if reason := self.stop_reason:
            self._deliver(task.crash or CallResult(reason=reason), task)
            return
        try:
            future = self._backend.executor.submit(outcome_of, task.call)
        except Exception as error:
            self._breakdown = f"the executor takes no more work ({error_text(error)})"
            self._deliver(task.crash or CallResult(reason=self._breakdown), task)
            return
        self._running[future] = task
        future.add_done_callback(self._ended.put)

    def _wait(self, most_running: int) -> None:
        # What has ended is taken in even while there is room, so that it is stored before a kill can lose it.
        while len(self._running) > most_running or not self._ended.empty():
            with suppress(queue.Empty):
                future = self._ended.get(timeout=_POLL_SECONDS)
                if task := self._running.pop(future, None):
                    self._take(future, task)
            if self.stop_reason == _DISCONNECTED:
                while self._running:
                    self._running.popitem()[1].deliver(CallResult(reason=_DISCONNECTED))
            elif stop_requested():
                self._interrupt()
            elif self._running and self._patience and self._patience.passed and not self._backend.interrupt:
                self._breakdown = _NO_ANSWER
                self._abandon(_NO_ANSWER)

    def _interrupt(self) -> None:
        """Waits for the best so far from workers that Ctrl-C can reach, and for nothing from others."""
        if self._backend.interrupt:
            self._backend.interrupt()
        else:
            self._abandon(INTERRUPTED)

    def _abandon(self, reason: str) -> None:
        unfinished = [future for future in self._running if not future.done()]
        self.cancel()
        for future in unfinished:
            self._running.pop(future).deliver(CallResult(reason=reason))

    def _take(self, future: Future[CallResult[Any]], task: _Task) -> None:
        if future.cancelled():
            task.deliver(CallResult(reason=self.stop_reason or "the executor cancelled its solve"))
            return
        error = future.exception()
        outcome = future.result() if error is None else failure(error)
        if isinstance(outcome.error, InputError | Warning):
            raise outcome.error
        if task.crash is None and outcome.error is not None:
            self._start(replace(task, crash=outcome))
        elif task.crash is None:
            self._deliver(outcome, task)
        elif outcome.error is None:
            note = f"At first {task.crash.reason}. It was tried again."
            self._deliver(replace(outcome, notes=(note,)), task)
        else:
            self._deliver(replace(outcome, reason=f"{outcome.reason} (tried twice)"), task)

    def _deliver(self, outcome: CallResult[Any], task: _Task) -> None:
        if outcome.error is not None:
            outcome = replace(outcome, warnings=(*outcome.warnings, SolverWarning(outcome.reason)))
        task.deliver(outcome)
        for warning in outcome.warnings:
            if repr(warning) not in self._warned:
                self._warned.add(repr(warning))
                warnings.warn(warning, stacklevel=2)


def dispatching(backend: Backend, patience: Deadline | None = None) -> AbstractContextManager[Dispatcher]:
    """A new dispatcher, running."""
    return Dispatcher(backend, patience).running()


def run_all(
    calls: Sequence[Callable[[], _Value]],
    deliver: Callable[[int, CallResult[_Value]], None],
    jobs: int | None,
) -> None:
    """Runs the calls in `jobs` local processes, and delivers each one's index and outcome as it ends."""
    with open_backend(len(calls), jobs) as backend, dispatching(backend) as dispatcher:
        for index, call in enumerate(calls):
            dispatcher.submit(call, partial(deliver, index))
