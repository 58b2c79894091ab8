"""The one error for bad input, and the warnings about input and about the solver."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Origin:
    """Where something was read from, for the messages about it.

    Args:
        file: The path or the name of the input.
        line: The line in it, from 1.
    """

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class InputError(ValueError):
    """Bad input.

    Args:
        message: What is wrong, and what would be right.
        origin: The file and line of the fault, where they are known.
    """

    def __init__(self, message: str, origin: Origin | None = None) -> None:
        super().__init__(message, origin)
        self.message = message
        self.origin = origin

    def at(self, origin: Origin | None) -> InputError:
        """This error, placed at `origin` unless it already has a place."""
        return InputError(self.message, self.origin or origin)

    def __str__(self) -> str:
        return self.message if self.origin is None else f"{self.origin}: {self.message}"


class ExportError(InputError):
    """A model was not exported. `result` is the schedule or the plan that had been found by then."""

    def __init__(self, message: str, origin: Origin | None = None, result: Any = None) -> None:
        super().__init__(message, origin)
        self.result = result


class InputWarning(UserWarning):
    """Part of the input was corrected, or is not modelled."""


class SolverWarning(UserWarning):
    """The solver failed, or gave a bound that a solution in hand contradicts.

    The result rests on neither. It is legal and its claims are true, but it may be worse or less well proved.
    """
