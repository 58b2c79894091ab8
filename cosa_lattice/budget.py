"""When a search must stop: at its time limit, or at Ctrl-C."""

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
    """Inside, Ctrl-C ends every budget, so that searches return what they have. A second one aborts."""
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


class Budget:
    """Wall-clock time for one search. `None` is no limit."""

    def __init__(self, seconds: float | None = None) -> None:
        self._start = time.monotonic()
        self._seconds = math.inf if seconds is None else seconds

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    @property
    def remaining(self) -> float:
        return 0.0 if stop_requested() else max(0.0, self._seconds - self.elapsed)

    @property
    def over(self) -> bool:
        return self.remaining == 0

    def part(self, fraction: float = 1.0, at_most: float = math.inf) -> Budget:
        """A budget for one step, cut from what remains."""
        return Budget(min(self.remaining * fraction, at_most))
