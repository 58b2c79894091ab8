"""What the dispatcher needs to know about a place where calls run."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass


@dataclass(frozen=True)
class Backend:
    """An executor, and how to drive it.

    Attributes:
        executor: Runs the calls.
        window: The most calls that it is given at a time, so that memory does not grow with their number.
        interrupt: Passes Ctrl-C on to running calls, which then return their best so far. `None` where
            Ctrl-C cannot reach them.
        reachable: Whether calls can still end. Once they cannot, nothing waits for them.
        needs_cancelling: Whether calls that are no longer wanted must be cancelled one by one.
        processes: How many local processes it has: 0 if calls are made in this one, and None if it is
            another program's.
    """

    executor: Executor
    window: int
    interrupt: Callable[[], None] | None = None
    reachable: Callable[[], bool] = lambda: True
    needs_cancelling: bool = True
    processes: int | None = None

    @property
    def workers(self) -> int:
        """The most calls that may run at once outside this thread."""
        return self.window if self.processes is None else self.processes
