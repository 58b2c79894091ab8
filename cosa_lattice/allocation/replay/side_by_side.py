"""Runs replays and checks their logs: several methods in step in one process, and many such on workers."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

from cosa_lattice.allocation.plan.check import IllegalPlan
from cosa_lattice.allocation.replay.checker.check import check
from cosa_lattice.allocation.replay.log import Log
from cosa_lattice.allocation.replay.simulation import Simulation
from cosa_lattice.allocation.replay.trace import ReplayMethod, Settings, Trace
from cosa_lattice.stopping import Deadline
from cosa_lattice.workers.call_result import CallResult
from cosa_lattice.workers.dispatcher import INTERRUPTED, Dispatcher

Methods = Mapping[ReplayMethod, Settings]
"""Some methods, each with its settings."""
Logs = dict[ReplayMethod, Log]
_Value = TypeVar("_Value")

PROGRESS_STEPS = 1000
"""At most how many times the methods that run in this process report their progress."""


class TimeLeft(NamedTuple):
    """A deadline in a form that another machine can read, however long the call waits for a worker."""

    seconds: float
    ends: float
    """The time of day, in seconds since 1970."""

    def deadline(self) -> Deadline:
        """The deadline on this machine."""
        return Deadline(min(self.seconds, self.ends - time.time()))


def in_step(
    trace: Trace, methods: Methods, time_left: TimeLeft, progress: Callable[[int], None] | None = None
) -> Logs:
    """The checked log of each method. They advance together, so that all stop at one time of the trace."""
    deadline = time_left.deadline()
    simulations = {method: Simulation(trace, method, settings) for method, settings in methods.items()}
    stride, reported = len(trace.jobs) * len(methods) / PROGRESS_STEPS, 0
    while not deadline.passed and (times := [s.next_time for s in simulations.values() if not s.finished]):
        for method in methods:
            simulations[method].advance(min(times))
        if progress and (settled := sum(s.settled for s in simulations.values())) > reported + stride:
            progress(reported := settled)
    # Each simulation's memory is freed before the checker takes its own.
    logs = {method: simulations.pop(method).log() for method in methods}
    for method, log in logs.items():
        check(trace, methods[method], log)
    return logs


def whole_log(trace: Trace, method: ReplayMethod, settings: Settings, time_left: TimeLeft) -> Log | None:
    """The checked log of one method; or None if it is stopped early."""
    if time_left.deadline().passed:
        return None
    log = in_step(trace, {method: settings}, time_left)[method]
    return log if log.until == math.inf else None


class Replays:
    """Hands replays of one trace, or of variants of it, to workers, and counts the jobs that they settle.

    Args:
        trace: The trace.
        dispatcher: Where they run.
        processes: How many can run at once; or 0 if the dispatcher's calls are made in this process.
        deadline: When they stop.
        progress: Is called with the number of jobs that are settled, and their total.
    """

    def __init__(
        self,
        trace: Trace,
        dispatcher: Dispatcher,
        processes: int,
        deadline: Deadline,
        progress: Callable[[int, int], None] | None,
    ) -> None:
        self._trace, self._dispatcher, self._processes = trace, dispatcher, processes
        self._deadline, self._progress = deadline, progress
        self._done = self._total = 0
        self.notes: dict[str, None] = {}
        """The replays that crashed at first, and those that gave no answer."""

    def expect(self, count: int) -> None:
        """Adds some replays to the total that progress is measured by."""
        self._total += count * len(self._trace.jobs)
        self._report()

    def start_methods(self, methods: Methods) -> Logs:
        """Starts each method on the trace. What it returns has their logs after `finish`.

        They are shared out so that all run at once: one that began late would cut short the figures of all.
        A method whose worker gives no answer has no log.
        """
        logs: Logs = {}

        def take(found: Logs) -> None:
            logs.update(found)
            self._done += sum(map(self._settled, found.values()))
            self._report()

        def deliver(outcome: CallResult[Logs]) -> None:
            if outcome.error is not None:
                raise outcome.error
            self._note(outcome)
            take(outcome.value or {})

        if not self._processes:
            take(in_step(self._trace, methods, self._time_left(), self._report))
        for first in range(min(self._processes, len(methods))):
            group = dict(list(methods.items())[first :: self._processes])
            self._dispatcher.submit(partial(in_step, self._trace, group, self._time_left()), deliver)
        return logs

    def start(self, call: Callable[[TimeLeft], _Value | None], take: Callable[[_Value], None]) -> None:
        """Starts one more replay, if there is time. `take` gets its value, if it runs to its end."""

        def deliver(outcome: CallResult[_Value | None]) -> None:
            if isinstance(outcome.error, IllegalPlan):
                raise outcome.error
            self._note(outcome)
            if outcome.value is not None:
                take(outcome.value)
                self._done += len(self._trace.jobs)
                self._report()

        if not self._deadline.passed:
            self._dispatcher.submit(partial(call, self._time_left()), deliver)

    def finish(self) -> None:
        """Returns once every replay that was started has ended."""
        self._dispatcher.finish()

    def _time_left(self) -> TimeLeft:
        seconds = self._deadline.remaining
        return TimeLeft(seconds, time.time() + seconds)

    def _settled(self, log: Log) -> int:
        count = len(self._trace.jobs)
        if log.until == math.inf:
            return count
        return sum(bool(log.runs[place]) or place in log.refusals for place in range(count))

    def _note(self, outcome: CallResult[_Value]) -> None:
        self.notes.update(dict.fromkeys(outcome.notes))
        if not outcome.ran and outcome.reason != INTERRUPTED:
            self.notes[f"A replay on a worker gave no figures: {outcome.reason}."] = None

    def _report(self, under_way: int = 0) -> None:
        if self._progress:
            self._progress(self._done + under_way, self._total)
