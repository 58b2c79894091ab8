"""The lock that lets one writer at a time replace a file."""

from __future__ import annotations

import errno
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from cosa_lattice.errors import InputWarning

SUFFIX = ".cosa-lock"
_LONGEST_STEM = 48


def lock_path(path: Path) -> Path:
    """The hidden file beside `path` that its writers lock."""
    return path.parent / f".{path.name[:_LONGEST_STEM]}{SUFFIX}"


@contextmanager
def holding(lock: Path, wait: bool = True) -> Iterator[int]:
    """Yields the open lock file once no other thread or process holds it. The system frees it at a kill.

    The file is removed afterwards, unless something is written in it. Without `wait`, a lock that is held
    raises `BlockingIOError`.
    """
    while True:
        descriptor = os.open(lock, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o666)
        try:
            _acquire(descriptor, lock, wait)
            # The last holder may have removed this file, and a newcomer locked another of its name.
            if _is_at(descriptor, lock):
                try:
                    yield descriptor
                finally:
                    with suppress(OSError):
                        if not os.fstat(descriptor).st_size:
                            lock.unlink()
                return
        finally:
            os.close(descriptor)


def _acquire(descriptor: int, lock: Path, wait: bool) -> None:
    if sys.platform == "win32":
        import msvcrt

        msvcrt.locking(descriptor, msvcrt.LK_LOCK if wait else msvcrt.LK_NBLCK, 1)
        return
    import fcntl

    with suppress(OSError):  # whoever may write in the folder may lock
        folder = lock.parent.stat()
        os.fchmod(descriptor, folder.st_mode & 0o666)
        os.fchown(descriptor, -1, folder.st_gid)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            raise
        _warn_of_no_locks()


@cache
def _warn_of_no_locks() -> None:
    message = "the output's file system has no locks, so let only one run at a time write there"
    warnings.warn(message, InputWarning, stacklevel=2)


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False
