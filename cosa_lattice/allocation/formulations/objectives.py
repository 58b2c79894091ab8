"""What each policy seeks, as a list of goals in strict order."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, reduce

from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment, RequestClass
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.node.quantity import Quantity
from cosa_lattice.allocation.results import Policy
from cosa_lattice.allocation.time_limit import in_time

LARGEST_WEIGHT = 10**6
MOVES = "moves"
MEASURES = {
    "count": (("count",), ("height",)),
    "height": (("height",), ("count",)),
    "devices": (("devices", "count"), ("height",)),
}
"""For each policy: what it seeks at each priority in turn, and then over the whole batch."""


_WORDS = {"count": "the number", "height": "the sum of the heights", "devices": "the devices"}


@dataclass(frozen=True, eq=False)
class Goal:
    """A sum to maximise. Weights are whole numbers of `unit`, by class, so that bounds round down.

    What is to be made small, such as the number of moves, has negative weights.
    """

    name: str
    weights: dict[int, int]
    unit: Fraction
    primary: bool
    """Whether this is the policy's own measure, at one priority."""
    decisive: bool = False
    """Whether a plan is optimal only if it is proved. So are all goals before a primary one."""
    words: str = ""
    priority: int | None = None
    """The priority whose work it counts; None if it is over the whole batch."""
    keeps_work: bool = False
    """Whether it counts the running work that is not evicted."""

    @cached_property
    def floor(self) -> float:
        """A value that every plan reaches."""
        return 0 if min(self.weights.values(), default=0) >= 0 else -math.inf

    def value(self, served: Sequence[int]) -> int:
        """The sum, in units, when so many of each class are served."""
        return sum(weight * served[index] for index, weight in self.weights.items())

    @cached_property
    def divisor(self) -> int:
        """What the weights are divided by before a solver sees them, to keep them within its precision."""
        return -(-max(map(abs, self.weights.values()), default=1) // LARGEST_WEIGHT)

    def at(self, served: Sequence[int]) -> GoalMinimum:
        """The minimum that keeps its value when so many of each class are served."""
        return GoalMinimum(self, self.value(served))

    def rounded(self, bound: float) -> int:
        """The whole bound that follows from a solver's, with room for its tolerances."""
        slack = 1e-4 + 1e-8 * abs(bound)
        numerator, denominator = (bound + slack).as_integer_ratio()
        return numerator * self.divisor // denominator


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
        return [0 if c.resident else sizes[c.demand] for c in batch.classes]
    if name == "count":
        return [0 if c.resident else 1 for c in batch.classes]
    return [height or 0 for height in order.class_heights]


def _goal(
    name: str, worth: Mapping[int, Quantity], words: str = "", primary: bool = False, decisive: bool = False
) -> Goal:
    scale = reduce(math.lcm, in_time({value.denominator for value in worth.values()}), 1)
    items = in_time(worth.items()) if scale > 1 else worth.items()
    scaled = {index: value.numerator * (scale // value.denominator) for index, value in items}
    common = reduce(math.gcd, in_time(set(scaled.values())), 0) or 1
    weights = {index: value // common for index, value in scaled.items() if value}
    return Goal(name, weights, Fraction(common, scale), primary, decisive or primary, words)


def goals_of(policy: Policy, order: RequestOrder) -> list[Goal]:
    """A policy's goals for one batch, in strict order."""
    by_priority, overall = MEASURES[policy]
    worth = {name: measure(name, order) for name in (*by_priority, *overall)}
    classes, levels = order.batch.classes, dict[int, list[RequestClass]]()
    for c in classes:
        levels.setdefault(c.priority, []).append(c)
    left = {c.index: -1 for c in classes if c.stays_on_drained_node}
    goals = list(_if_any("drained", left, "minus the work left on drained nodes"))
    preempt = order.batch.disruption.preempt
    if not preempt:
        # Only the gangs of drained work can then be evicted elsewhere, and nothing else may gain by it.
        goals += _kept("kept", classes, False, "")
    for rank, priority in enumerate(sorted(levels, reverse=True)):
        level, first = levels[priority], len(goals)
        for in_quota, tier in ((True, [c for c in level if c.in_quota]), (False, level)):
            suffix, words = ("_in_quota", " within quota") if in_quota else ("", "")
            words = f" of priority {priority}{words}"
            if in_quota or any(c.resident and not c.in_quota for c in level):
                # Drained work comes second, so that it evicts nothing of its own priority.
                goals += _kept(f"kept{suffix}_{rank}", tier, False, words) if preempt else ()
                goals += _kept(f"kept_drained{suffix}_{rank}", tier, True, words)
            for name in by_priority if any(c.action == "start" for c in tier) else ():
                own = {c.index: worth[name][c.index] for c in tier}
                what = f"{_WORDS[name]} of the served requests{words}"
                goals.append(_goal(f"{name}{suffix}_{rank}", own, what, name == policy and not in_quota))
        goals[first:] = [replace(goal, priority=priority) for goal in goals[first:]]
    goals += _if_any(MOVES, {c.index: -1 for c in classes if c.action == "move"}, "minus the moves")
    goals += [
        _goal(name, dict(enumerate(worth[name])), f"{_WORDS[name]} of the served requests")
        for name in overall
    ]
    ranks = {c.index: -c.rank for c in classes if c.rank}
    return [*goals, *_if_any("preference", ranks, "minus the places in any_of of the needs served", False)]


def _kept(name: str, classes: Iterable[RequestClass], drained: bool, words: str) -> list[Goal]:
    """The goal of keeping the work that may be evicted: that of drained nodes, or the rest."""
    worth = {c.index: 1 for c in classes if (r := c.resident) and r.evictable and r.drained == drained}
    what = f"the {'drained' if drained else 'running'} work{words} that is kept"
    return [replace(goal, keeps_work=True) for goal in _if_any(name, worth, what)]


def _if_any(name: str, worth: Mapping[int, int], words: str, decisive: bool = True) -> Iterator[Goal]:
    if worth:
        yield _goal(name, worth, words, decisive=decisive)


def decisive_count(goals: Sequence[Goal]) -> int:
    """How many goals must be proved for a plan to be called optimal. Those after them only break ties."""
    return max((index + 1 for index, goal in enumerate(goals) if goal.decisive), default=0)


def primary_worth(goals: Iterable[Goal]) -> dict[int, float]:
    """What one request of each class adds to the policy's own measure."""
    return {
        index: float(w * goal.unit) for goal in goals if goal.primary for index, w in goal.weights.items()
    }


def required_minimums(policy: Policy, batch: Batch, fifo: Assignment) -> list[GoalMinimum]:
    """What every plan must reach.

    Under `height` it serves no fewer of the top priority than FIFO does. It keeps all running work that may
    not be evicted, and leaves in place what each disruption budget does not let it stop.
    """
    minimums, classes = [], batch.classes
    if policy == "height" and batch.requests:
        top = max(request.priority for request in batch.requests)
        goal = _goal("fifo", {c.index: 1 for c in classes if c.priority == top and not c.resident})
        minimums.append(goal.at(batch.served_by_class(fifo)))
    if kept := {c.index: 1 for c in classes if c.resident and not c.resident.evictable}:
        minimums.append(GoalMinimum(_goal("kept", kept), sum(not each.evictable for each in batch.residents)))
    stays: dict[int, dict[int, int]] = {}
    for c in classes:
        for number in c.resident.budgets if c.resident and c.action == "stay" else ():
            stays.setdefault(number, {})[c.index] = 1
    covered = Counter(number for resident in batch.residents for number in resident.budgets)
    for number, own in stays.items():
        least = covered[number] - batch.cluster.budgets[number].allowed
        minimums += [GoalMinimum(_goal(f"budget_{number}", own), least)] if least > 0 else []
    return minimums
