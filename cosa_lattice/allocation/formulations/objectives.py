"""What each policy seeks, as a list of goals in strict order."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce

from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.results import Policy
from cosa_lattice.allocation.time_limit import in_time

LARGEST_WEIGHT = 10**6
MEASURES = {
    "count": (("count",), ("height",)),
    "height": (("height",), ("count",)),
    "devices": (("devices", "count"), ("height",)),
}
"""For each policy: what it seeks at each priority in turn, and then over the whole batch."""


@dataclass(frozen=True, eq=False)
class Goal:
    """A sum to maximise. Weights are whole numbers of `unit`, by class, so that bounds round down."""

    name: str
    weights: dict[int, int]
    unit: Fraction
    primary: bool
    """Whether this is the policy's own measure, at one priority."""

    def value(self, served: Sequence[int]) -> int:
        """The sum, in units, when so many of each class are served."""
        return sum(weight * served[index] for index, weight in self.weights.items())

    @cached_property
    def divisor(self) -> int:
        """What the weights are divided by before a solver sees them, to keep them within its precision."""
        return -(-max(self.weights.values(), default=1) // LARGEST_WEIGHT)

    def rounded(self, bound: float) -> int:
        """The whole bound that follows from a solver's, with room for its tolerances."""
        slack = 1e-4 + 1e-8 * abs(bound)
        return math.floor(Fraction(bound + slack) * self.divisor)


@dataclass(frozen=True)
class GoalMinimum:
    """The least value, in its units, that a goal may take."""

    goal: Goal
    least: int


def measure(name: str, order: RequestOrder) -> list[Quantity]:
    """What serving one request of each class adds to `count`, `height` or `devices`."""
    batch = order.batch
    if name == "devices":
        # A vast request that can never fit would coarsen the scale on which the others are weighed.
        sizes = {
            demand: 0 if demand in order.never_fit else batch.devices(demand) for demand in batch.demands
        }
        return [sizes[c.demand] for c in batch.classes]
    return [1 if name == "count" else order.height(c.demand) or 0 for c in batch.classes]


def _goal(name: str, worth: dict[int, Quantity], primary: bool = False) -> Goal:
    scale = reduce(math.lcm, in_time({value.denominator for value in worth.values()}), 1)
    scaled = {
        index: value.numerator * (scale // value.denominator) for index, value in in_time(worth.items())
    }
    common = reduce(math.gcd, in_time(set(scaled.values())), 0) or 1
    weights = {index: value // common for index, value in scaled.items() if value}
    return Goal(name, weights, Fraction(common, scale), primary)


def goals_of(policy: Policy, order: RequestOrder) -> list[Goal]:
    """A policy's goals for one batch, in strict order."""
    by_priority, overall = MEASURES[policy]
    worth = {name: measure(name, order) for name in (*by_priority, *overall)}
    levels: dict[int, list[int]] = {}
    for request_class in order.batch.classes:
        levels.setdefault(request_class.priority, []).append(request_class.index)
    goals = [
        _goal(f"{name}_{rank}", {index: worth[name][index] for index in levels[priority]}, name == policy)
        for rank, priority in enumerate(sorted(levels, reverse=True))
        for name in by_priority
    ]
    return goals + [_goal(name, dict(enumerate(worth[name]))) for name in overall]


def decisive_count(goals: Sequence[Goal]) -> int:
    """How many goals must be proved for a plan to be called optimal. Those after them only break ties."""
    return max((index + 1 for index, goal in enumerate(goals) if goal.primary), default=0)


def primary_worth(goals: Iterable[Goal]) -> dict[int, float]:
    """What one request of each class adds to the policy's own measure."""
    return {
        index: float(w * goal.unit) for goal in goals if goal.primary for index, w in goal.weights.items()
    }


def policy_minimums(policy: Policy, batch: Batch, fifo: Assignment) -> list[GoalMinimum]:
    """What the policy asks of every plan: `height` serves no fewer of the top priority than FIFO does."""
    if policy != "height" or not batch.classes:
        return []
    top = max(request_class.priority for request_class in batch.classes)
    goal = _goal("fifo", {c.index: 1 for c in batch.classes if c.priority == top})
    return [GoalMinimum(goal, goal.value(batch.served_by_class(fifo)))]
