"""Connects to a Dask scheduler."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from cosa_lattice.errors import InputError, InputWarning
from cosa_lattice.workers.backend import Backend

_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 1


@contextmanager
def dask_backend(address: str, window: int) -> Iterator[Backend]:
    """The workers of the scheduler at `address`, through a client that is closed afterwards."""
    client = _client(address)
    try:
        # A call that Dask takes while it tries to reconnect never ends, so the connection is watched.
        # Closing the client drops all its calls at once, where cancelling takes a round trip for each.
        yield Backend(
            client.get_executor(pure=False),
            window,
            reachable=lambda: client.status == "running",
            needs_cancelling=False,
        )
    finally:
        with suppress(TimeoutError):
            client.close(timeout=_CLOSE_SECONDS)


def _client(address: str) -> Any:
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
