"""The keys of a request, or of running work, that only a replay heeds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.formats.common import times
from cosa_lattice.formats.common.fields import Fields

_VALUES: dict[str, Callable[[Any], Any]] = {
    "arrives": times.moment,
    "lasts": times.seconds,
    "time_limit": times.time_limit,
    "recorded_wait": times.duration,
}
KEYS = tuple(_VALUES)


def read(fields: Fields) -> dict[str, Any]:
    """The arguments of `Request` for those of `KEYS` that an entry has."""
    return {key: fields.read(key, convert) for key, convert in _VALUES.items() if key in fields}


def to_native(request: Request) -> dict[str, Any]:
    """The keys from which `read` gives the times of `request`."""
    return {key: times.written_time(value) for key in KEYS if (value := getattr(request, key)) is not None}
