"""What a method returns, before it is checked and explained."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from cosa_lattice.allocation.batch.pieces import Assignment
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.status import Status


@dataclass(frozen=True)
class Answer:
    """An assignment, what is proved about it, and the names of the steps that gave each."""

    assignment: Assignment
    found_by: str | None
    status: Status = "feasible"
    bound: Quantity | None = None
    bounded_by: str | None = None
    warnings: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    """What was cut short, and why a gap is left."""
    step_seconds: Mapping[str, float] = field(default_factory=dict)
    """The CPU time of each step that ran."""
    moves_bound: int = 0
    """The fewest moves of a best plan. It says nothing where there is no `bound`."""
