"""The program that each process of a `ProcessPool` runs."""

from __future__ import annotations

import os
import pickle
import queue
import signal
import sys
import threading

from cosa_lattice.stopping import TERMINATING_SIGNALS, interrupts_deferred, stop_requested

STOP = b""
"""The message that stands for Ctrl-C. Every other message is a pickled call."""


def serve() -> None:
    """Answers each call on standard input with its result or its exception, until the parent is gone."""
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that a stray print cannot damage a reply
    # Slurm and systemd signal every process of a job. The parent then asks for the best so far.
    for number in TERMINATING_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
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
        return pickle.dumps((None, error))


def _listen(calls: queue.SimpleQueue[bytes]) -> None:
    try:
        while True:
            message = pickle.load(sys.stdin.buffer)
            if message != STOP:
                calls.put(message)
            elif not stop_requested():
                signal.raise_signal(signal.SIGINT)
    finally:
        os._exit(0)  # the pipe has closed, so the parent is gone
