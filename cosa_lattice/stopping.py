"""When a search must stop: at its deadline, after a count of iterations, or at Ctrl-C.

On the command line, SIGTERM and SIGHUP do all that Ctrl-C does.
"""

from __future__ import annotations

import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType

# `make` and `timeout` pass one Ctrl-C on twice: to their child, and to its process group.
_ECHO_SECONDS = 1.0

OUT_OF_BRANCHES = "it reached its limit on branches"
"""Why a tree search ended early, as a clause."""

TERMINATING_SIGNALS = tuple(getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name))

_stop = threading.Event()
_stopped_at: float | None = None
_stopped_by: int = signal.SIGINT


def stop_requested() -> bool:
    """Whether Ctrl-C was pressed inside `interrupts_deferred`."""
    return _stop.is_set()


def interrupted_exit_code() -> int:
    """The exit code after an interrupt: as in a shell, 128 plus the number of its signal."""
    return 128 + _stopped_by


def _on_interrupt(signum: int, frame: FrameType | None) -> None:
    global _stopped_at, _stopped_by
    if _stopped_at is None:
        _stopped_at, _stopped_by = time.monotonic(), signum
        _stop.set()
    elif time.monotonic() - _stopped_at > _ECHO_SECONDS:
        raise KeyboardInterrupt


def _exit_at_once(signum: int, frame: FrameType | None) -> None:
    # Not an exception, which an import that is under way may swallow or turn into another.
    with suppress(OSError):
        os.write(2, b"interrupted: stopped at once\n")
    os._exit(128 + signum)


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def exit_on_signals() -> None:
    """Lets Ctrl-C, SIGTERM and SIGHUP end this process, except where `interrupts_deferred` defers them.

    It is for a program, since a library's caller has its own use for them. One that is ignored, as SIGHUP is
    under nohup, stays so.
    """
    for number in (signal.SIGINT, *TERMINATING_SIGNALS):
        if _in_main_thread() and signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, _exit_at_once)


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Inside, Ctrl-C ends every deadline, so that searches return what they have. A second one aborts."""
    global _stopped_at
    if not _in_main_thread() or signal.getsignal(signal.SIGINT) is _on_interrupt:
        yield
        return
    others = [number for number in TERMINATING_SIGNALS if signal.getsignal(number) is _exit_at_once]
    previous = {number: signal.signal(number, _on_interrupt) for number in (signal.SIGINT, *others)}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
        _stop.clear()
        _stopped_at = None


class Deadline:
    """The wall-clock time that one search may take, from now. `None` is no limit."""

    def __init__(self, seconds: float | None = None) -> None:
        self._start = time.monotonic()
        self._seconds = math.inf if seconds is None else seconds

    @property
    def elapsed(self) -> float:
        """Seconds since it was set."""
        return time.monotonic() - self._start

    @property
    def remaining(self) -> float:
        """Seconds left; 0 after Ctrl-C."""
        return 0.0 if stop_requested() else max(0.0, self._seconds - self.elapsed)

    @property
    def passed(self) -> bool:
        """Whether the time is up, or Ctrl-C was pressed."""
        return _stop.is_set() or time.monotonic() - self._start >= self._seconds

    @property
    def cause(self) -> str:
        """Why it has passed, as a clause."""
        return "it was interrupted" if stop_requested() else "the time limit was reached"

    def part(self, fraction: float = 1.0, at_most: float = math.inf) -> Deadline:
        """A deadline for one step, cut from what remains."""
        return Deadline(min(self.remaining * fraction, at_most))


class SearchLimit(Exception):
    """A search gave up, so what it did not find may still exist."""


class IterationLimit:
    """A count of work. Unlike a clock, it stops a search at the same point on every run.

    With a `deadline`, the search stops there too.
    """

    def __init__(self, most: float, deadline: Deadline | None = None) -> None:
        self.most, self.left, self._deadline = most, most, deadline

    @property
    def taken(self) -> float:
        """The iterations counted so far."""
        return self.most - self.left

    def take(self, iterations: float = 1) -> None:
        """Counts some iterations. Raises `SearchLimit` if there were not that many left."""
        self.left -= iterations
        if self.left < 0 or (self._deadline and self._deadline.passed):
            raise SearchLimit
