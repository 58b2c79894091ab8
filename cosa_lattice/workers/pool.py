"""Runs calls in other processes, which Ctrl-C reaches through the parent and which never outlive it.

`multiprocessing` will not do: forking after a solve hangs, and its spawn runs the user's script again.
"""

from __future__ import annotations

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import IO, Any, ParamSpec, TypeVar, cast

from cosa_lattice.errors import InputError
from cosa_lattice.stopping import interrupts_deferred, stop_requested

_Arguments = ParamSpec("_Arguments")
_Task = TypeVar("_Task")
_Result = TypeVar("_Result")

# Each worker pays for its own imports and memory, which a network's few dozen solves do not repay past this.
_MOST_DEFAULT_JOBS = 4
_POLL_SECONDS = 0.05
_STOP = b""


class WorkerLost(RuntimeError):
    """A worker process ended in the middle of a call."""


def default_jobs(most: int = _MOST_DEFAULT_JOBS) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, most)


def run_each(
    function: Callable[[_Task], _Result], tasks: Sequence[_Task], jobs: int | None = None
) -> Generator[tuple[int, Future[_Result]], None, None]:
    """Each task's index and outcome, as it ends. After Ctrl-C, running tasks wind up and no other starts."""
    if jobs is not None and jobs < 1:
        raise InputError(f"the number of jobs is 1 or more, not {jobs}")
    jobs = min(jobs or default_jobs(), len(tasks))
    with interrupts_deferred():
        if jobs > 1:
            yield from _run_in_pool(function, tasks, jobs)
            return
        for index, task in enumerate(tasks):
            if stop_requested():
                return
            outcome: Future[_Result] = Future()
            try:
                outcome.set_result(function(task))
            except Exception as error:
                outcome.set_exception(error)
            yield index, outcome


def _run_in_pool(
    function: Callable[[_Task], _Result], tasks: Sequence[_Task], jobs: int
) -> Iterator[tuple[int, Future[_Result]]]:
    ended: queue.SimpleQueue[Future[_Result]] = queue.SimpleQueue()
    with ProcessPool(jobs) as pool:
        waiting = {pool.submit(function, task): index for index, task in enumerate(tasks)}
        for future in waiting:
            future.add_done_callback(ended.put)
        while waiting:
            if stop_requested():
                pool.interrupt()
            with suppress(queue.Empty):
                future = ended.get(timeout=_POLL_SECONDS)
                index = waiting.pop(future)
                if not future.cancelled():
                    yield index, future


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
        return self._threads.submit(self._call, partial(function, *args, **kwargs))

    def interrupt(self) -> None:
        """Does to the workers what Ctrl-C does to this process, and cancels the calls that wait."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            if not self._interrupted:
                self._interrupted = True
                for worker in self._workers.values():
                    worker.send(_STOP)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Without `wait`, the calls that are running are lost."""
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
                    self._workers[thread].send(_STOP)
            return self._workers[thread]


class _Worker:
    """The parent's end of one process."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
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
        return self._process.poll() is None

    def send(self, message: bytes) -> None:
        # A worker that has died shows itself when its reply is read.
        with self._sending, suppress(OSError):
            pickle.dump(message, self._requests)
            self._requests.flush()

    def run(self, call: Callable[[], Any]) -> Any:
        self.send(pickle.dumps(call))
        try:
            result, error = pickle.loads(pickle.load(self._replies))
        except (EOFError, pickle.UnpicklingError):
            raise WorkerLost(f"a worker process ended with code {self._process.wait()}") from None
        if error is not None:
            raise error
        return result

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        with suppress(OSError):
            self._requests.close()
        self._replies.close()


def serve() -> None:
    """A worker's life: answer each call from standard input."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that a stray print cannot damage a reply
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    with interrupts_deferred():
        threading.Thread(target=_listen, args=(calls,), daemon=True).start()
        while True:
            pickle.dump(_answer(calls.get()), replies)
            replies.flush()


def _answer(call: bytes) -> bytes:
    try:
        return pickle.dumps((pickle.loads(call)(), None))
    except Exception as error:
        import traceback

        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        return pickle.dumps((None, error))


def _listen(calls: queue.SimpleQueue[bytes]) -> None:
    try:
        while True:
            message = pickle.load(sys.stdin.buffer)
            if message != _STOP:
                calls.put(message)
            elif not stop_requested():
                signal.raise_signal(signal.SIGINT)
    finally:
        os._exit(0)  # the pipe has closed, so the parent is gone
