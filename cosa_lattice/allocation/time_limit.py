"""Holds each phase of an allocation to its part of the time limit, however deep its searches go.

The searches on one node are cached, and take a `SearchLimit` for an answer. What the clock cut short must not
be kept as one, so it raises `OutOfTime`, which only the owner of a phase catches.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from cosa_lattice.stopping import Deadline, stop_requested

GRACE = 0.25
"""The last seconds of a phase. It gets them even after Ctrl-C, or after a call that overran."""
SECONDS_TO_CHECK_A_PIECE = 2e-5
"""About what it takes to put one placed piece in a plan, and to check it."""

T = TypeVar("T")


class OutOfTime(Exception):
    """The running phase has used up its time."""


class _Phase:
    """The clock of one phase. Its grace starts when it first sees that the time before that is up."""

    def __init__(self, seconds: float, grace: float) -> None:
        self._grace = min(seconds, grace)
        self._before = Deadline(seconds - grace if seconds > grace else 0)
        self._since_then: Deadline | None = None
        self._endless = seconds == math.inf

    def seconds_left(self) -> float:
        """The time that it has left, which is below 0 once it is over."""
        if self._endless and not stop_requested():
            return math.inf
        if self._since_then is None:
            if remaining := self._before.remaining:
                return remaining + self._grace
            self._since_then = Deadline()
        return self._grace - self._since_then.elapsed


_running: ContextVar[_Phase | None] = ContextVar("phase", default=None)


@contextmanager
def time_limited(seconds: float, grace: float = GRACE) -> Iterator[None]:
    """Inside, `check_time` raises `OutOfTime` after `seconds`, or `grace` seconds after Ctrl-C."""
    token = _running.set(_Phase(seconds, grace))
    try:
        yield
    finally:
        _running.reset(token)


def seconds_left() -> float:
    """The time that the running phase has left. Outside any phase there is no limit."""
    phase = _running.get()
    return phase.seconds_left() if phase else math.inf


def check_time() -> None:
    """Raises `OutOfTime` if the running phase is over. Every loop that can outgrow the input calls it."""
    if (phase := _running.get()) and phase.seconds_left() < 0:
        raise OutOfTime


def in_time(items: Iterable[T]) -> Iterator[T]:
    """The items, with `check_time` before each."""
    for item in items:
        check_time()
        yield item


def share_of(deadline: Deadline, fraction: float, at_least_until: float, least: float = 0.05) -> float:
    """The seconds for one phase: a fraction of what is left, but enough for a small batch at any time limit.

    `at_least_until` counts from the start of `deadline`, so that several slow phases do not add up.
    """
    return max(deadline.remaining * fraction, at_least_until - deadline.elapsed, least)


def what_stopped() -> str:
    """The words for what ended a phase early."""
    return "an interrupt" if stop_requested() else "the time limit"
