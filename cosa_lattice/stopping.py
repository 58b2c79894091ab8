"""When a search must stop: at its deadline, after a count of iterations, or at Ctrl-C."""

from __future__ import annotations

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

# `make` and `timeout` pass one Ctrl-C on twice: to their child, and to its process group.
_ECHO_SECONDS = 1.0

_stop = threading.Event()
_stopped_at = 0.0


def stop_requested() -> bool:
    """Whether Ctrl-C was pressed inside `interrupts_deferred`."""
    return _stop.is_set()


def _on_interrupt(signum: int, frame: FrameType | None) -> None:
    global _stopped_at
    if not _stop.is_set():
        _stopped_at = time.monotonic()
        _stop.set()
    elif time.monotonic() - _stopped_at > _ECHO_SECONDS:
        raise KeyboardInterrupt


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Inside, Ctrl-C ends every deadline, so that searches return what they have. A second one aborts."""
    outside_main_thread = threading.current_thread() is not threading.main_thread()
    if outside_main_thread or signal.getsignal(signal.SIGINT) is _on_interrupt:
        yield
        return
    previous = signal.signal(signal.SIGINT, _on_interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
        _stop.clear()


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
        return self.remaining == 0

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
