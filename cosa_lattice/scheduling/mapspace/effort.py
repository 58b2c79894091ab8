"""Limits the listing of cases, whose number some layers make vast."""

from __future__ import annotations

from cosa_lattice.errors import InputError
from cosa_lattice.stopping import Deadline

_MOST_CASES = 100_000


class AbandonedError(InputError):
    """A search goes on without what was being built. A user who asked for the model itself is refused."""


class Effort:
    def __init__(self, deadline: Deadline | None = None) -> None:
        self._deadline = deadline
        self.cases = 0.0

    def spend(self, cases: float = 0) -> None:
        """A case that becomes a variable counts as 1."""
        self.cases += cases
        if self.cases > _MOST_CASES:
            raise AbandonedError(f"the layer's model has over {_MOST_CASES:,} cases, too many to build")
        if self._deadline and self._deadline.passed:
            raise AbandonedError("the layer's model could not be built in time")
