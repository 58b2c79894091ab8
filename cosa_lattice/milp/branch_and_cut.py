"""Branch and cut over HiGHS's simplex, for a problem that gains rows as it is solved.

HiGHS's own tree search takes neither lazy rows nor branching priorities, and starts again at each new row.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Protocol

import numpy as np
import pulp

from cosa_lattice.milp.relaxation import Box, Point, Relaxation
from cosa_lattice.milp.transfer import SolverError
from cosa_lattice.stopping import Deadline

_WHOLE = 1e-6
_ROOT_ROUNDS = 20
# What a branch that ends its node is credited with, while there is no cutoff to measure against.
_RISE_AT_DEAD_END = 0.1


class Referee(Protocol):
    """Judges the relaxation's points, and adds rows to the problem."""

    @property
    def cutoff(self) -> float:
        """Only objective values below this are of interest. It may fall at any call."""

    def priority(self, variable: str) -> float:
        """A weight on how much branching on this variable is worth."""

    def tighten(self, values: Mapping[str, float]) -> None:
        """May add rows that a fractional point breaks."""

    def judge(self, values: Mapping[str, float]) -> None:
        """Must lower the cutoff to this integral point or below, or add rows; and in the end cut it off."""


@dataclass(frozen=True)
class _Branch:
    place: int
    side: int
    distance: float


@dataclass(frozen=True, order=True)
class _Node:
    bound: float
    serial: int
    box: Box = field(compare=False)
    branch: _Branch | None = field(default=None, compare=False)


def search(
    problem: pulp.LpProblem, referee: Referee, deadline: Deadline, most_nodes: float = math.inf
) -> float:
    """Minimises. Returns a value that no solution is below: the referee's cutoff, unless stopped early."""
    return _Tree(problem, referee, deadline).run(most_nodes)


class _Tree:
    def __init__(self, problem: pulp.LpProblem, referee: Referee, deadline: Deadline) -> None:
        self._lp, self._referee, self._deadline = Relaxation(problem), referee, deadline
        self._serials = count(0, -1)
        self._priorities = np.empty(0)
        # The bound of the node in hand, which stands if HiGHS then fails on it or runs out of time.
        self._reached = -math.inf
        # By side and variable: the summed rises in objective per unit of branching, and their number.
        self._gains, self._trials = np.empty((2, 0)), np.empty((2, 0))
        self._catch_up()

    def run(self, most_nodes: float) -> float:
        """Dives until both children of a node are dead ends, then goes on from the node of least bound."""
        dive = [_Node(-math.inf, next(self._serials), self._lp.whole)]
        waiting: list[_Node] = []
        unresolved = math.inf
        while (dive or waiting) and most_nodes > 0 and not self._deadline.passed:
            node = dive.pop() if dive else heapq.heappop(waiting)
            if node.bound >= self._referee.cutoff:
                continue
            most_nodes -= 1
            self._reached = node.bound
            try:
                children = self._expand(node)
            except SolverError:
                unresolved, children = min(unresolved, self._reached), []
            if children:
                for sibling in dive:
                    heapq.heappush(waiting, sibling)
                dive = children
        return min([self._referee.cutoff, unresolved, *(node.bound for node in dive + waiting)])

    def _catch_up(self) -> bool:
        grown = self._lp.catch_up()
        if new := self._lp.integer_names[len(self._priorities) :]:
            self._priorities = np.append(self._priorities, [self._referee.priority(name) for name in new])
            self._gains, self._trials = (
                np.pad(each, ((0, 0), (0, len(new)))) for each in (self._gains, self._trials)
            )
        return grown

    def _solve(self, box: Box, bound: float, branch: _Branch | None) -> Point | None:
        point = self._lp.solve(box, self._referee.cutoff, self._deadline.remaining)
        if branch:
            reached = point.objective if point else min(self._referee.cutoff, bound + _RISE_AT_DEAD_END)
            self._gains[branch.side, branch.place] += max(0.0, reached - bound) / branch.distance
            self._trials[branch.side, branch.place] += 1
        return point

    def _expand(self, node: _Node) -> list[_Node]:
        """The node's children, the more promising last."""
        box = self._lp.complete(node.box)
        point = self._solve(box, node.bound, node.branch)
        rounds = _ROOT_ROUNDS if node.serial == 0 else 0
        while point and point.objective < self._referee.cutoff:
            values = dict(zip(self._lp.columns, point.values, strict=True))
            fractional = np.flatnonzero(np.abs(point.integers - np.round(point.integers)) > _WHOLE)
            (self._referee.tighten if len(fractional) else self._referee.judge)(values)
            grown = self._catch_up()
            if len(fractional) and not (grown and rounds):
                return self._branch(self._fix_by_reduced_cost(box, point), point, fractional)
            if self._deadline.passed:
                return [_Node(point.objective, next(self._serials), box)]
            rounds, box = max(0, rounds - 1), self._lp.complete(box)
            self._reached = point.objective
            point = self._solve(box, node.bound, None) if point.objective < self._referee.cutoff else None
        return []

    def _fix_by_reduced_cost(self, box: Box, point: Point) -> Box:
        costs, spare = point.reduced_costs, self._referee.cutoff - point.objective
        if spare == math.inf:
            return self._lp.complete(box)
        steps = np.floor(spare / np.maximum(np.abs(costs), 1e-12) + _WHOLE)
        low = np.where(costs < -_WHOLE, np.maximum(box.low, box.high - steps), box.low)
        high = np.where(costs > _WHOLE, np.minimum(box.high, box.low + steps), box.high)
        return self._lp.complete(Box(low, high))

    def _branch(self, box: Box, point: Point, fractional: np.ndarray) -> list[_Node]:
        place = int(fractional[np.argmax(self._scores(point, fractional))])
        value = point.integers[place]
        children = [
            _Node(point.objective, next(self._serials), part, _Branch(place, side, abs(side - value % 1)))
            for side, part in enumerate(box.split(place, value))
        ]
        return children if value % 1 >= 0.5 else children[::-1]

    def _scores(self, point: Point, fractional: np.ndarray) -> np.ndarray:
        """For each variable, its priority times the rises that its two sides are expected to bring."""
        above = point.integers[fractional] % 1
        typical = (self._gains.sum() + 1e-3) / (self._trials.sum() + 1)
        gains, trials = self._gains[:, fractional], self._trials[:, fractional]
        rises = np.where(trials > 0, gains / np.maximum(trials, 1), typical) * np.array([above, 1 - above])
        rises = np.clip(rises, 1e-4, max(1e-4, self._referee.cutoff - point.objective))
        return np.asarray(self._priorities[fractional] * rises[0] * rises[1])
