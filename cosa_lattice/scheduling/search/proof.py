"""What a search for one layer's best mapping ends with."""

from __future__ import annotations

from dataclasses import dataclass

from cosa_lattice.scheduling.search.goal import Candidate

EXACT = 1e-9
"""A gap of 0 tells costs apart to nine digits."""


@dataclass(frozen=True)
class Proof:
    """The best mapping that a search found, and a value that none is below. `closed` if that meets the gap.

    Otherwise `cause` says why the search ended, as a clause.
    """

    best: Candidate | None
    bound: float
    closed: bool
    cause: str | None = None
