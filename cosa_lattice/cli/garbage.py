"""Spares a command most of the work of Python's cycle collector."""

from __future__ import annotations

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

NEVER = 0
"""The threshold that switches the collector off."""


@contextmanager
def collecting_rarely(every: int) -> Iterator[None]:
    """Inside, the collector runs after `every` so many new objects, and skips those that were made before."""
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(every, *thresholds[1:])
    atexit.register(gc.freeze)  # nor is it of use when the process ends
    try:
        yield
    finally:
        gc.freeze()  # or it would start at once on all that was made inside
        gc.set_threshold(*thresholds)
        gc.unfreeze()
