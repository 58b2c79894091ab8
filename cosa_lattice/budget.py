"""When a search must stop: at its time limit, or at Ctrl-C."""

from __future__ import annotations

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_stop = threading.Event()


def stop_requested() -> bool:
    return _stop.is_set()


def _on_interrupt(signum: int, frame: FrameType | None) -> None:
    if _stop.is_set():
        raise KeyboardInterrupt
    _stop.set()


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
