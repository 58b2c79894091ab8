"""What a method returns, before it is checked and explained."""

from __future__ import annotations

from dataclasses import dataclass

from cosa_lattice.allocation.batch.indexed import Assignment
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.status import Status


@dataclass(frozen=True)
class Answer:
    assignment: Assignment
    status: Status = "feasible"
    bound: Quantity | None = None
