"""Branch and cut over HiGHS's simplex, for a problem that gains rows as it is solved.

HiGHS's own tree search takes neither lazy rows nor branching priorities, and starts again at each new row.
"""

from __future__ import annotations

import heapq
import math
import warnings
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple, Protocol

import numpy as np
import pulp

from cosa_lattice.errors import SolverWarning
from cosa_lattice.milp.relaxation import Bounds, LpSolution, Relaxation
from cosa_lattice.milp.transfer import SolverError
from cosa_lattice.stopping import OUT_OF_BRANCHES, Deadline, SearchLimit

INTEGRALITY = 1e-6
_LEAST_REDUCED_COST = 1e-6
_ROOT_ROUNDS = 20
# What a branch that ends its node is credited with, while there is no cutoff to measure against.
_RISE_AT_DEAD_END = 0.1
# Once the waiting nodes take this much, the search stays depth first, which adds none.
_MOST_WAITING_BYTES = 2**28
_NODE_BYTES = 500


class Reached(NamedTuple):
    """The lower bound that a search proved. If that is short of the cutoff, `cause` says why, as a clause."""

    bound: float
    cause: str | None = None


class CutCallback(Protocol):
    """What the search calls at each optimum of the relaxation, to add cuts and to keep the incumbent."""

    @property
    def cutoff(self) -> float:
        """The objective value that a node must be below to be searched. It may fall at any call."""

    def priority(self, variable: str) -> float:
        """A weight on how much branching on this variable is worth."""

    def at_fractional(self, values: Mapping[str, float]) -> None:
        """Separates a fractional point: adds to the problem any rows that it breaks."""

    def at_integral(self, values: Mapping[str, float]) -> Collection[str] | None:
        """Settles an integral point: lowers the cutoff, or adds rows that in the end cut the point off.

        Failing both, it returns the integer variables whose values, taken together, are of no more use.
        """


@dataclass(frozen=True)
class _Branch:
    """A variable's place among the integers, 0 for down or 1 for up, and how far that moves it."""

    place: int
    side: int
    distance: float


@dataclass(frozen=True, order=True)
class _Node:
    """A subproblem, with its parent's bound and the branch that made it."""

    bound: float
    serial: int
    bounds: Bounds = field(compare=False)
    branch: _Branch | None = field(default=None, compare=False)


def minimise(
    problem: pulp.LpProblem,
    callback: CutCallback,
    deadline: Deadline,
    most_nodes: float = math.inf,
    integrality: float = INTEGRALITY,
) -> Reached:
    """Searches the problem, and returns a lower bound: the callback's cutoff, unless it stopped early.

    A value counts as whole if it is within `integrality` of a whole number.
    """
    if deadline.passed:
        return Reached(-math.inf, deadline.cause)
    return _Tree(problem, callback, deadline, integrality).run(most_nodes)


class _Tree:
    """The open nodes of one search, and the pseudocosts that choose what to branch on."""

    def __init__(
        self, problem: pulp.LpProblem, callback: CutCallback, deadline: Deadline, integrality: float
    ) -> None:
        self._integrality = integrality
        self._lp, self._callback, self._deadline = Relaxation(problem), callback, deadline
        self._serials = count(0, -1)
        self._priorities = np.empty(0)
        # The bound of the node in hand, which stands if HiGHS then fails on it or runs out of time.
        self._reached = -math.inf
        # By side and variable: the summed rises in objective per unit of branching, and their number.
        self._pseudocosts, self._trials = np.empty((2, 0)), np.empty((2, 0))
        self._catch_up()

    def run(self, most_nodes: float) -> Reached:
        """Searches depth first until both children of a node are dead ends, then from the least bound."""
        dive = [_Node(-math.inf, next(self._serials), self._lp.root)]
        waiting: list[_Node] = []
        unresolved = Reached(math.inf)
        while (dive or waiting) and most_nodes > 0 and not self._deadline.passed:
            node = dive.pop() if dive else heapq.heappop(waiting)
            if node.bound >= self._callback.cutoff:
                continue
            most_nodes -= 1
            self._reached = node.bound
            try:
                children = self._expand(node)
            except (SearchLimit, SolverError) as error:
                children = []
                if self._reached < unresolved.bound:
                    unresolved = Reached(self._reached, str(error) or self._deadline.cause)
                if isinstance(error, SolverError):
                    warnings.warn(f"{error}; the bound leaves that branch open", SolverWarning, stacklevel=2)
            if children and len(waiting) * (node.bounds.low.nbytes * 2 + _NODE_BYTES) < _MOST_WAITING_BYTES:
                while dive:
                    heapq.heappush(waiting, dive.pop())
            dive += children
        cause = OUT_OF_BRANCHES if most_nodes <= 0 else self._deadline.cause
        left_open = (Reached(node.bound, cause) for node in dive + waiting)
        return min([Reached(self._callback.cutoff), unresolved, *left_open], key=lambda each: each.bound)

    def _catch_up(self) -> bool:
        grown = self._lp.catch_up()
        if new := self._lp.integer_names[len(self._priorities) :]:
            self._priorities = np.append(self._priorities, [self._callback.priority(name) for name in new])
            self._pseudocosts, self._trials = (
                np.pad(each, ((0, 0), (0, len(new)))) for each in (self._pseudocosts, self._trials)
            )
        return grown

    def _solve(self, bounds: Bounds, bound: float, branch: _Branch | None) -> LpSolution | None:
        point = self._lp.solve(bounds, self._callback.cutoff, self._deadline.remaining)
        if branch:
            reached = point.objective if point else min(self._callback.cutoff, bound + _RISE_AT_DEAD_END)
            self._pseudocosts[branch.side, branch.place] += max(0.0, reached - bound) / branch.distance
            self._trials[branch.side, branch.place] += 1
        return point

    def _expand(self, node: _Node) -> list[_Node]:
        """The node's children, the more promising last."""
        bounds = self._lp.complete(node.bounds)
        point = self._solve(bounds, node.bound, node.branch)
        rounds = _ROOT_ROUNDS if node.serial == 0 else 0
        while point and point.objective < self._callback.cutoff:
            values = dict(zip(self._lp.columns, point.values, strict=True))
            fractional = np.flatnonzero(np.abs(point.integers - np.round(point.integers)) > self._integrality)
            spent = None
            if len(fractional):
                self._callback.at_fractional(values)
            else:
                spent = self._callback.at_integral(values)
            grown = self._catch_up()
            if spent is not None:
                parts = self._around(self._fix_by_reduced_cost(bounds, point), point, spent)
                return [_Node(point.objective, next(self._serials), part) for part in parts]
            if len(fractional) and not (grown and rounds):
                return self._branch(self._fix_by_reduced_cost(bounds, point), point, fractional)
            if self._deadline.passed:
                return [_Node(point.objective, next(self._serials), bounds)]
            rounds, bounds = max(0, rounds - 1), self._lp.complete(bounds)
            self._reached = point.objective
            point = self._solve(bounds, node.bound, None) if point.objective < self._callback.cutoff else None
        return []

    def _fix_by_reduced_cost(self, bounds: Bounds, point: LpSolution) -> Bounds:
        costs, spare = point.reduced_costs, self._callback.cutoff - point.objective
        if spare == math.inf:
            return self._lp.complete(bounds)
        steps = np.floor(spare / np.maximum(np.abs(costs), 1e-12) + INTEGRALITY)
        low = np.where(costs < -_LEAST_REDUCED_COST, np.maximum(bounds.low, bounds.high - steps), bounds.low)
        high = np.where(costs > _LEAST_REDUCED_COST, np.minimum(bounds.high, bounds.low + steps), bounds.high)
        return self._lp.complete(Bounds(low, high))

    def _branch(self, bounds: Bounds, point: LpSolution, fractional: np.ndarray) -> list[_Node]:
        place = int(fractional[np.argmax(self._scores(point, fractional))])
        value = point.integers[place]
        children = [
            _Node(point.objective, next(self._serials), part, _Branch(place, side, abs(side - value % 1)))
            for side, part in enumerate(bounds.split(place, value))
        ]
        return children if value % 1 >= 0.5 else children[::-1]

    def _around(self, bounds: Bounds, point: LpSolution, spent: Collection[str]) -> Iterator[Bounds]:
        """Parts of `bounds` that hold every integral point but those that agree with this one on `spent`."""
        count, values = len(point.integers), point.integers
        places = [place for place, name in enumerate(self._lp.integer_names[:count]) if name in spent]
        for place in sorted(places, key=lambda place: -self._priorities[place]):
            value = round(values[place])
            if bounds.low[place] < value:
                below, bounds = bounds.split(place, value - 0.5)
                yield below
            if value < bounds.high[place]:
                bounds, above = bounds.split(place, value + 0.5)
                yield above

    def _scores(self, point: LpSolution, fractional: np.ndarray) -> np.ndarray:
        """For each variable, its priority times the rises that its two sides are expected to bring."""
        above = point.integers[fractional] % 1
        typical = (self._pseudocosts.sum() + 1e-3) / (self._trials.sum() + 1)
        gains, trials = self._pseudocosts[:, fractional], self._trials[:, fractional]
        rises = np.where(trials > 0, gains / np.maximum(trials, 1), typical) * np.array([above, 1 - above])
        rises = np.clip(rises, 1e-4, max(1e-4, self._callback.cutoff - point.objective))
        return np.asarray(self._priorities[fractional] * rises[0] * rises[1])
