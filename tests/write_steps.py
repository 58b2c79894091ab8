"""Kills a write, or makes it fail, at each of its calls to the system in turn."""

import errno
import os
import signal
import sys
from itertools import count
from pathlib import Path

_CALLS = {"open", "write", "flush", "close", "__exit__", "fsync", "replace", "unlink", "ftruncate", "flock"}


def _with_fault(action, step, fault):
    """Runs `action` with `fault` just before its call number `step`."""
    calls = count()

    def watch(frame, event, function):
        if event == "c_call" and _is_a_step(function) and next(calls) == step:
            fault()

    sys.setprofile(watch)
    try:
        action()
    finally:
        sys.setprofile(None)


def _is_a_step(function):
    owner = function.__module__ or type(function.__self__).__name__
    return function.__name__ in _CALLS and owner in ("posix", "fcntl", "io", "_io", "BufferedWriter")


def killed_at(step, action):
    """Whether `action`, in a copy of this process, came as far as `step` and was killed there."""
    if not (child := os.fork()):
        try:
            _with_fault(action, step, lambda: os.kill(os.getpid(), signal.SIGKILL))
            os._exit(0)
        finally:
            os._exit(1)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


def failed_at(step, action, error=None):
    """Whether `action` came as far as `step` and met `error` there, and what it then raised."""
    met = []

    def fail():
        met.append(step)
        raise error or OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    try:
        _with_fault(action, step, fail)
    except BaseException as raised:
        assert met, raised
        return True, raised
    return bool(met), None


def contents(folder, hidden=True):
    paths = Path(folder).iterdir()
    return {path.name: path.read_text() for path in paths if hidden or not path.name.startswith(".")}
