"""A clock that counts work, so that a time limit falls at the same point on every run."""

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
