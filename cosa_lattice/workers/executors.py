"""Chooses where calls run: in this process, in local ones, on Dask, or on the caller's executor."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

from cosa_lattice.errors import InputError
from cosa_lattice.workers.backend import Backend
from cosa_lattice.workers.dask import dask_backend
from cosa_lattice.workers.pool import ProcessPool

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

# Each worker pays for its own imports and memory, which a network's few dozen solves do not repay past this.
FEW_PROCESSES = 4
MANY_PROCESSES = 64
_REMOTE_WINDOW = 1024


@contextmanager
def open_backend(
    calls: int,
    jobs: int | None = None,
    *,
    executor: Executor | None = None,
    scheduler: str | None = None,
    most_by_default: int = FEW_PROCESSES,
) -> Iterator[Backend]:
    """The backend that a user's options name. Afterwards it is closed, unless it is the caller's own.

    Args:
        calls: The most calls that there will be. No more processes than that are started.
        jobs: The number of local processes, where 1 is this one. With `executor` or `scheduler`, the
            number of calls that it is given at a time.
        executor: The caller's executor.
        scheduler: The address of a Dask scheduler.
        most_by_default: Without `jobs` there is a process for each core, up to this many.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"the number of jobs is 1 or more, not {jobs}")
    if executor is not None and scheduler is not None:
        raise InputError("give an executor or a scheduler's address, not both")
    if executor is not None:
        if not isinstance(executor, Executor):
            raise InputError(
                f"a {type(executor).__name__} is no concurrent.futures.Executor; "
                "for a Dask client, give client.get_executor()"
            )
        yield Backend(executor, jobs or _REMOTE_WINDOW)
    elif scheduler is not None:
        with dask_backend(scheduler, jobs or _REMOTE_WINDOW) as backend:
            yield backend
    elif (processes := min(calls, jobs or min(_cores(), most_by_default))) <= 1:
        yield Backend(_InThisProcess(), 1, processes=0)
    else:
        with ProcessPool(processes) as pool:
            yield Backend(pool, 2 * processes, interrupt=pool.interrupt, processes=processes)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _InThisProcess(Executor):
    """Makes each call as it is submitted."""

    def submit(
        self, function: Callable[_Arguments, _Result], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> Future[_Result]:
        """A future that already has the call's result."""
        future: Future[_Result] = Future()
        future.set_result(function(*args, **kwargs))
        return future
