"""Records the warnings of one call, also where other threads are making calls."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any


class _Recorder:
    """Keeps each thread's warnings apart, where `warnings.catch_warnings` has one list for the process."""

    def __init__(self) -> None:
        # For each thread a stack, because a call may make calls of its own.
        self._caught: dict[int, list[dict[str, Warning]]] = {}
        self._lock = threading.Lock()
        self._undo = ExitStack()

    @contextmanager
    def recording(self) -> Iterator[dict[str, Warning]]:
        """Yields the distinct warnings that this thread gives inside. The process's filters still apply."""
        thread = threading.get_ident()
        caught: dict[str, Warning] = {}
        with self._lock:
            if not self._caught:
                self._undo.enter_context(warnings.catch_warnings())
                warnings.simplefilter("always", append=True)
                warnings.showwarning = partial(self._show, warnings.showwarning)
            self._caught.setdefault(thread, []).append(caught)
        try:
            yield caught
        finally:
            with self._lock:
                self._caught[thread].pop()
                if not self._caught[thread]:
                    del self._caught[thread]
                if not self._caught:
                    self._undo.close()

    def _show(self, show: Callable[..., None], warning: Warning, *details: Any, **named: Any) -> None:
        if nested := self._caught.get(threading.get_ident()):
            nested[-1].setdefault(repr(warning), warning)
        else:
            show(warning, *details, **named)


recording_warnings = _Recorder().recording
