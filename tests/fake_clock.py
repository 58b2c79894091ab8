"""Clocks that count work, so that a time limit falls at the same point on every run."""

import sys
from contextlib import contextmanager
from unittest import mock

from cosa_lattice import stopping


class FakeClock:
    """Moves on by `tick` seconds each time that it is read."""

    def __init__(self, tick):
        self.tick, self.now = tick, 0.0

    def monotonic(self):
        self.now += self.tick
        return self.now


@contextmanager
def fake_clock(tick=1.0):
    """Inside, every deadline of this process reads a `FakeClock`. HiGHS keeps its own clock."""
    with mock.patch.object(stopping, "time", FakeClock(tick)) as clock:
        yield clock


class CallClock:
    """Moves on with each call and return that Python makes, whether or not it is read."""

    EVENTS_PER_SECOND = 2_000_000

    def __init__(self, most_seconds):
        self.events, self.most_events = 0, most_seconds * self.EVENTS_PER_SECOND

    def count(self, frame, event, argument):
        self.events += 1
        if self.events > self.most_events:
            raise AssertionError("the work went on for too long")

    def monotonic(self):
        return self.events / self.EVENTS_PER_SECOND


@contextmanager
def call_clock(most_seconds):
    """Inside, every deadline reads a `CallClock`, and the test fails once that passes `most_seconds`."""
    previous = sys.getprofile()
    with mock.patch.object(stopping, "time", CallClock(most_seconds)) as clock:
        sys.setprofile(clock.count)
        try:
            yield clock
        finally:
            sys.setprofile(previous)
