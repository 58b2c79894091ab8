"""Standard output whose every failure is noticed, and standard error whose failures cost no result."""

from __future__ import annotations

import errno
import io
import os
import sys
from typing import Any, TextIO

from cosa_lattice.errors import InputError
from cosa_lattice.stopping import stop_requested


class _Stream(io.RawIOBase):
    """A descriptor that drops all after its first failure, or Python would fail again as it exits."""

    def __init__(self, descriptor: int, essential: bool) -> None:
        self._descriptor, self._essential, self._failed = descriptor, essential, False
        self.reader_left = False

    def writable(self) -> bool:
        """Always true."""
        return True

    def fileno(self) -> int:
        """The descriptor."""
        return self._descriptor

    def isatty(self) -> bool:
        """Whether it leads to a terminal."""
        return os.isatty(self._descriptor)

    def write(self, data: Any) -> int:
        """Writes some of the bytes, and returns how many."""
        if not self._failed:
            try:
                return os.write(self._descriptor, data)
            except OSError as error:
                self._failed = True
                # A closed pipe is not raised, so that the command still writes its files and says its errors.
                self.reader_left = error.errno == errno.EPIPE
                # After SIGHUP the terminal is gone, and the signal's exit code says so.
                hung_up = stop_requested() and error.errno == errno.EIO
                if self._essential and not self.reader_left and not hung_up:
                    raise InputError(f"standard output cannot be written: {error.strerror}") from None
        return len(data)


def guard_streams() -> None:
    """Replaces the process's own standard output and standard error, but not ones that a caller has set."""
    if sys.stdout is sys.__stdout__:
        sys.stdout = _guarded(sys.stdout, essential=True)
    if sys.stderr is sys.__stderr__:
        sys.stderr = _guarded(sys.stderr, essential=False)


def pipe_was_closed() -> bool:
    """Whether the reader of standard output left before all was written, as `head` does."""
    raw = getattr(getattr(sys.stdout, "buffer", None), "raw", None)
    return isinstance(raw, _Stream) and raw.reader_left


def _guarded(stream: TextIO | None, essential: bool) -> TextIO:
    # The buffer also repeats a short write, which Python's unbuffered mode takes for a whole one.
    buffer = io.BufferedWriter(_Stream(stream.fileno() if stream else -1, essential))
    encoding = stream.encoding if stream else "utf-8"
    return io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=not essential)
