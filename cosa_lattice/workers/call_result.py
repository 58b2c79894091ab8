"""What became of one call: its value or its exception, and its warnings, in a form that a worker can send."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from cosa_lattice.workers.recorder import recording_warnings

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class CallResult(Generic[_Value]):
    """What became of one call.

    Attributes:
        value: What it returned.
        reason: Why it has no value.
        error: What it crashed with, if it has no value for that reason.
        warnings: The distinct warnings that it gave.
        notes: That it crashed at first, if it then ended well.
    """

    value: _Value | None = None
    reason: str | None = None
    error: BaseException | None = None
    warnings: tuple[Warning, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def ran(self) -> bool:
        """Whether the call came to an end, with a value or an error."""
        return self.reason is None or self.error is not None


def outcome_of(call: Callable[[], _Value]) -> CallResult[_Value]:
    """Makes the call. This is what every executor is given to run."""
    with recording_warnings() as caught:
        try:
            return CallResult(call(), warnings=tuple(caught.values()))
        except Exception as error:
            error.add_note(f"In the worker:\n{traceback.format_exc()}")  # pickling drops the traceback
            return failure(error, tuple(caught.values()))


def failure(error: BaseException, warned: tuple[Warning, ...] = ()) -> CallResult[Any]:
    """The outcome of a call that ended in `error`."""
    return CallResult(None, f"the solve crashed with {error_text(error)}", error, warned)


def error_text(error: BaseException) -> str:
    """An exception's type and message, on one line."""
    return " ".join(f"{type(error).__name__}: {error}".split())
