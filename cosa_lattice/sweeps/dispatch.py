"""Hands solves to workers, a window at a time, and outlasts a worker that dies."""

from __future__ import annotations

import queue
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace

from cosa_lattice.errors import InputError
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.stopping import stop_requested
from cosa_lattice.sweeps.executors import Workers
from cosa_lattice.sweeps.keys import REVISION
from cosa_lattice.sweeps.solve import Solve, solve
from cosa_lattice.workers.pool import ProcessPool, WorkerLost

_POLL_SECONDS = 0.05
_RETRIES = 2
INTERRUPTED = "interrupted before it was solved"
_CUT_OFF = "the connection to the scheduler was lost"


@dataclass(frozen=True)
class Task:
    """`deliver` is called once, in the thread that submitted the task."""

    accelerator: Accelerator
    workload: Workload
    deliver: Callable[[Solve], None]
    retries: int = _RETRIES


class Dispatcher:
    def __init__(self, workers: Workers, options: Options) -> None:
        self._executor, self._window, self._options = workers.executor, workers.window, options
        self._reachable, self._needs_cancelling = workers.reachable, workers.needs_cancelling
        self._running: dict[Future[Solve], Task] = {}
        self._ended: queue.SimpleQueue[Future[Solve]] = queue.SimpleQueue()
        self._breakdown: str | None = None

    @property
    def refusal(self) -> str | None:
        """Why no more can be solved."""
        if not self._reachable():
            self._breakdown = _CUT_OFF
        return self._breakdown or (INTERRUPTED if stop_requested() else None)

    def submit(self, task: Task) -> None:
        """Returns once there is room for another."""
        self._start(task)
        self._wait(self._window - 1)

    def finish(self) -> None:
        self._wait(0)

    def cancel(self) -> None:
        for future in self._running if self._needs_cancelling else ():
            future.cancel()

    def _start(self, task: Task) -> None:
        if reason := self.refusal:
            task.deliver(Solve.missing(reason))
            return
        try:
            future = self._executor.submit(solve, task.accelerator, task.workload, self._options, REVISION)
        except Exception as error:
            self._breakdown = f"the executor takes no more work ({_described(error)})"
            task.deliver(Solve.missing(self._breakdown))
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
            if self.refusal == _CUT_OFF:
                while self._running:
                    self._running.popitem()[1].deliver(Solve.missing(_CUT_OFF))
            elif stop_requested():
                self._wind_up()

    def _wind_up(self) -> None:
        """Our own workers return their best so far. Ctrl-C cannot reach others, so nothing waits for them."""
        if isinstance(self._executor, ProcessPool):
            self._executor.interrupt()
            return
        unfinished = [future for future in self._running if not future.done()]
        self.cancel()
        for future in unfinished:
            self._running.pop(future).deliver(Solve.missing(INTERRUPTED))

    def _take(self, future: Future[Solve], task: Task) -> None:
        if future.cancelled():
            task.deliver(Solve.missing(self.refusal or "the executor cancelled its solve"))
        elif (error := future.exception()) is None:
            task.deliver(future.result())
        elif isinstance(error, InputError):
            raise error
        elif isinstance(error, WorkerLost) and task.retries:
            self._start(replace(task, retries=task.retries - 1))
        else:
            task.deliver(Solve.missing(f"the solve failed with {_described(error)}"))


def _described(error: BaseException) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())
