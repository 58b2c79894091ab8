"""Spares a command most of the work of Python's cycle collector."""

from __future__ import annotations

import atexit
import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Inside, and at exit, the collector does not walk the objects of a large input again and again."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS, *thresholds[1:])
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        gc.unfreeze()


@contextmanager
def never_collected() -> Iterator[None]:
    """Within `collecting_rarely`: the collector never looks at what is made inside, or was made before."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
