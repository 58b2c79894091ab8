"""What each policy seeks, as a list of goals in strict order."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from cosa_lattice.allocation.batch.indexed import Assignment, Batch
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.results import Policy

LARGEST_WEIGHT = 10**6
MEASURES = {
    "count": (("count",), ("height",)),
    "height": (("height",), ("count",)),
    "devices": (("devices", "count"), ("height",)),
}
"""For each policy: what it seeks at each priority in turn, and then over the whole batch."""


@dataclass(frozen=True, eq=False)
class Goal:
    """A sum to maximise. Weights are whole numbers of `step`, by class, so that bounds round down."""

    name: str
    weights: dict[int, int]
    step: Fraction
    first: bool
    """Whether this is the policy's first goal, at one priority."""

    def value(self, served: Sequence[int]) -> int:
        return sum(weight * served[index] for index, weight in self.weights.items())

    @cached_property
    def divisor(self) -> int:
        """Keeps the weights that a solver sees within its precision."""
        return -(-max(self.weights.values(), default=1) // LARGEST_WEIGHT)

    def rounded(self, bound: float) -> int:
        """The whole bound that follows from a solver's, with room for its tolerances."""
        slack = 1e-4 + 1e-8 * abs(bound)
        return math.floor(Fraction(bound + slack) * self.divisor)


@dataclass(frozen=True)
class GoalMinimum:
    goal: Goal
    least: int


def measure(name: str, batch: Batch, order: RequestOrder) -> list[Quantity]:
    """What serving one request of each class adds."""
    if name == "devices":
        return [batch.devices(c.demand) for c in batch.classes]
    return [1 if name == "count" else order.height(c.demand) or 0 for c in batch.classes]


def goal_of(name: str, worth: dict[int, Quantity], first: bool = False) -> Goal:
    scale = math.lcm(*(value.denominator for value in worth.values()))
    common = math.gcd(*(int(value * scale) for value in worth.values())) or 1
    weights = {index: int(value * scale) // common for index, value in worth.items() if value}
    return Goal(name, weights, Fraction(common, scale), first)


def goals_of(policy: Policy, batch: Batch, order: RequestOrder) -> list[Goal]:
    by_priority, overall = MEASURES[policy]
    worth = {name: measure(name, batch, order) for name in (*by_priority, *overall)}
    levels: dict[int, list[int]] = {}
    for request_class in batch.classes:
        levels.setdefault(request_class.priority, []).append(request_class.index)
    goals = [
        goal_of(f"{name}_{rank}", {index: worth[name][index] for index in levels[priority]}, name == policy)
        for rank, priority in enumerate(sorted(levels, reverse=True))
        for name in by_priority
    ]
    return goals + [goal_of(name, dict(enumerate(worth[name]))) for name in overall]


def standing_floors(policy: Policy, batch: Batch, fifo: Assignment) -> list[GoalMinimum]:
    """`height` serves no fewer of the top priority than FIFO does."""
    if policy != "height" or not batch.classes:
        return []
    top = max(request_class.priority for request_class in batch.classes)
    goal = goal_of("fifo", {c.index: 1 for c in batch.classes if c.priority == top})
    return [GoalMinimum(goal, goal.value(served_by_class(batch, fifo)))]


def served_by_class(batch: Batch, assignment: Assignment) -> list[int]:
    return [sum(assignment[request] is not None for request in c.members) for c in batch.classes]
