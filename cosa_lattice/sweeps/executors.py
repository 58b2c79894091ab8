"""Where solves run: in this process, in local ones, on Dask, or on the caller's executor."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, ParamSpec, TypeVar

from cosa_lattice.errors import InputError, InputWarning
from cosa_lattice.workers.pool import ProcessPool, default_jobs

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_MOST_DEFAULT_JOBS = 64
_REMOTE_WINDOW = 1024
_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 1


@dataclass(frozen=True)
class Workers:
    """At most `window` solves are handed out at a time, so memory does not grow with the sweep."""

    executor: Executor
    window: int
    reachable: Callable[[], bool] = lambda: True
    needs_cancelling: bool = True


class _Here(Executor):
    def submit(
        self, function: Callable[_Arguments, _Result], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> Future[_Result]:
        outcome: Future[_Result] = Future()
        try:
            outcome.set_result(function(*args, **kwargs))
        except Exception as error:
            outcome.set_exception(error)
        return outcome


@contextmanager
def workers(executor: Executor | None, scheduler: str | None, jobs: int | None) -> Iterator[Workers]:
    """The caller's executor is left running."""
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
        yield Workers(executor, jobs or _REMOTE_WINDOW)
    elif scheduler is not None:
        client = _dask_client(scheduler)
        try:
            # A call that Dask takes while it tries to reconnect never ends, so the connection is watched.
            # Closing the client drops all its calls at once, where cancelling takes a round trip for each.
            yield Workers(
                client.get_executor(pure=False),
                jobs or _REMOTE_WINDOW,
                lambda: client.status == "running",
                needs_cancelling=False,
            )
        finally:
            with suppress(TimeoutError):
                client.close(timeout=_CLOSE_SECONDS)
    elif (jobs := jobs or default_jobs(_MOST_DEFAULT_JOBS)) == 1:
        yield Workers(_Here(), 1)
    else:
        with ProcessPool(jobs) as pool:
            yield Workers(pool, 2 * jobs)


def _dask_client(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise InputError(
            'a scheduler needs Dask, the extra `dask`: pip install "dask[distributed]"'
        ) from None
    connect: Callable[..., Any] = distributed.Client
    advice = "give the address that `dask scheduler` prints, such as tcp://HOST:8786"
    if not address.strip():
        raise InputError(f"the scheduler's address is empty; {advice}")
    try:
        client = connect(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address} ({error}); {advice}") from None
    if not client.nthreads():
        message = f"the scheduler at {address} has no worker yet; solves wait until one joins"
        warnings.warn(message, InputWarning, stacklevel=2)
    return client
