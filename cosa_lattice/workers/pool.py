"""A pool of local processes, which Ctrl-C reaches through the parent and which never outlive it.

`multiprocessing` will not do: forking after a solve hangs, and its spawn runs the user's script again.
"""

from __future__ import annotations

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import IO, Any, ParamSpec, TypeVar, cast

from cosa_lattice.workers import child

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class WorkerLost(RuntimeError):
    """A worker process ended in the middle of a call."""


class ProcessPool(Executor):
    """Up to `jobs` fresh interpreters, each started when first needed. Functions must be importable."""

    def __init__(self, jobs: int) -> None:
        self._threads = ThreadPoolExecutor(jobs)
        self._workers: dict[int, _Worker] = {}
        self._lock = threading.Lock()
        self._interrupted = False
        self._abandoned = False

    def submit(
        self, function: Callable[_Arguments, _Result], /, *args: _Arguments.args, **kwargs: _Arguments.kwargs
    ) -> Future[_Result]:
        """Queues a call for the next free worker."""
        return self._threads.submit(self._call, partial(function, *args, **kwargs))

    def interrupt(self) -> None:
        """Does to the workers what Ctrl-C does to this process, and cancels the calls that wait."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            if not self._interrupted:
                self._interrupted = True
                for worker in self._workers.values():
                    worker.send(child.STOP)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Ends the workers. Without `wait`, the calls that are running are lost."""
        try:
            self._threads.shutdown(wait, cancel_futures=cancel_futures or not wait)
        finally:
            with self._lock:
                self._abandoned = True
                for worker in self._workers.values():
                    worker.kill()
            self._threads.shutdown(cancel_futures=True)
            while self._workers:
                self._workers.popitem()[1].close()

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self.shutdown(wait=kind is None)

    def _call(self, call: Callable[[], _Result]) -> _Result:
        return cast(_Result, self._own_worker().run(call))

    def _own_worker(self) -> _Worker:
        thread = threading.get_ident()
        with self._lock:
            if self._abandoned:
                raise WorkerLost("the pool was shut down")
            if thread in self._workers and not self._workers[thread].alive:
                self._workers.pop(thread).close()
            if thread not in self._workers:
                self._workers[thread] = _Worker()
                if self._interrupted:
                    self._workers[thread].send(child.STOP)
            return self._workers[thread]


class _Worker:
    """The parent's end of one process."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {child.__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={
                "OPENBLAS_NUM_THREADS": "1",
                **os.environ,
                "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            },
            # Out of the terminal's reach, so that one Ctrl-C arrives once, and never during start-up.
            process_group=0,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._sending = threading.Lock()

    @property
    def alive(self) -> bool:
        """Whether the process still runs."""
        return self._process.poll() is None

    def send(self, message: bytes) -> None:
        """Writes to the process. If it has died, that shows when its reply is read."""
        with self._sending, suppress(OSError):
            pickle.dump(message, self._requests)
            self._requests.flush()

    def run(self, call: Callable[[], Any]) -> Any:
        """Makes a call in the process, and returns or raises what the call does."""
        self.send(pickle.dumps(call))
        try:
            result, error = pickle.loads(pickle.load(self._replies))
        except (EOFError, pickle.UnpicklingError):
            raise WorkerLost(f"a worker process ended with code {self._process.wait()}") from None
        if error is not None:
            raise error
        return result

    def kill(self) -> None:
        """Ends the process at once."""
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        """Closes the pipes to a process that has ended."""
        with suppress(OSError):
            self._requests.close()
        self._replies.close()
