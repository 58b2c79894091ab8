"""Spares a command most of the work of Python's cycle collector."""

from __future__ import annotations

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collecting_rarely(every: int) -> Iterator[None]:
    """Inside, the collector waits for so many new objects, and skips those from before. At exit it rests."""
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(every, *thresholds[1:])
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.freeze()  # or it would start at once on all that was made inside
        gc.set_threshold(*thresholds)
        gc.unfreeze()
