"""Branch and cut over HiGHS's simplex, for a problem that gains rows as it is solved.

HiGHS's own tree search takes neither lazy rows nor branching priorities, and would start again at each new row.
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

from cosa_lattice.budget import Budget
from cosa_lattice.milp.relaxation import Box, Point, Relaxation
from cosa_lattice.milp.transfer import SolverError

import os
_WHOLE = 1e-6
_PROBES = int(os.environ.get("SB", 4))
_REL = int(os.environ.get("REL", 1))
_PLUNGE = float(os.environ.get("PL", 0.5))
_ROOT_ROUNDS = 20
STATS = {}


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


def search(problem: pulp.LpProblem, referee: Referee, budget: Budget, most_nodes: float = math.inf) -> float:
    """Minimises. Returns a value that no solution is below: the referee's cutoff, unless stopped early."""
    return _Tree(problem, referee, budget).run(most_nodes)


class _Tree:
    def __init__(self, problem: pulp.LpProblem, referee: Referee, budget: Budget) -> None:
        self._lp, self._referee, self._budget = Relaxation(problem), referee, budget
        self._serials = count(0, -1)
        self._open: list[_Node] = []
        self._unresolved = math.inf
        self._priorities = np.empty(0)
        # By side and variable: the rise in objective per unit of branching, summed, and how often it was seen.
        self._gains, self._trials = np.empty((2, 0)), np.empty((2, 0))
        self._catch_up()

    def run(self, most_nodes: float) -> float:
        dive = [_Node(-math.inf, next(self._serials), self._lp.whole)]
        while (dive or self._open) and most_nodes > 0 and not self._budget.over:
            node = dive.pop() if dive else heapq.heappop(self._open)
            if node.bound >= self._referee.cutoff:
                continue
            most_nodes -= 1
            try:
                children = self._expand(node)
            except SolverError:
                self._unresolved, children = min(self._unresolved, node.bound), []
                STATS['err'] = STATS.get('err',0)+1
            if children:
                for waiting in dive:
                    heapq.heappush(self._open, waiting)
                dive = children
                cutoff = self._referee.cutoff
                least = self._open[0].bound if self._open else math.inf
                if self._found and least < math.inf and dive[-1].bound > least + _PLUNGE * (cutoff - least):
                    for waiting in dive:
                        heapq.heappush(self._open, waiting)
                    dive = []
        return min([self._referee.cutoff, self._unresolved, *(node.bound for node in dive + self._open)])

    _found = False

    def _catch_up(self) -> bool:
        grown = self._lp.catch_up()
        if new := self._lp.integer_names[len(self._priorities) :]:
            self._priorities = np.append(self._priorities, [self._referee.priority(name) for name in new])
            self._gains, self._trials = (np.pad(each, ((0, 0), (0, len(new)))) for each in (self._gains, self._trials))
        return grown

    def _solve(self, box: Box, bound: float, branch: _Branch | None) -> Point | None:
        point = self._lp.solve(box, self._referee.cutoff)
        STATS['lp'] = STATS.get('lp',0)+1
        if branch:
            reached = point.objective if point else min(self._referee.cutoff, bound + 0.1)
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
            if not len(fractional):
                self._found = True
                STATS['int'] = STATS.get('int',0)+1
            (self._referee.tighten if len(fractional) else self._referee.judge)(values)
            grown = self._catch_up()
            if len(fractional) and not (grown and rounds):
                return self._branch(self._fix_by_reduced_cost(box, point), point, fractional)
            if self._budget.over:
                return [_Node(point.objective, next(self._serials), box)]
            rounds, box = max(0, rounds - 1), self._lp.complete(box)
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
        above = point.integers[fractional] % 1
        distances = np.array([above, 1 - above])
        untried = self._trials[:, fractional].min(axis=0) < _REL
        probed: dict[int, list[_Node]] = {}
        scores = self._scores(fractional, distances, point)
        for at in [at for at in np.argsort(-scores, kind="stable") if untried[at]][: _PROBES if self._found else 0]:
            if scores[at] < 0.1 * scores.max(): break
            probed[at] = []
            for child in self._children(box, point, fractional[at]):
                if reached := self._solve(child.box, child.bound, child.branch):
                    probed[at].append(_Node(reached.objective, child.serial, child.box))
            if len(probed[at]) < 2:
                return probed[at]
        at = int(np.argmax(self._scores(fractional, distances, point) if probed else scores))
        f = self._lp.integer_names[fractional[at]].split('.')[0]; STATS[f] = STATS.get(f,0)+1
        if at in probed:
            return sorted(probed[at], reverse=True)
        children = self._children(box, point, fractional[at])
        return children if above[at] >= float(os.environ.get("UP", 0.5)) else children[::-1]

    def _scores(self, fractional: np.ndarray, distances: np.ndarray, point: Point) -> np.ndarray:
        """The product of the rises that each side is expected to bring."""
        typical = (self._gains.sum() + 1e-3) / (self._trials.sum() + 1)
        gains, trials = self._gains[:, fractional], self._trials[:, fractional]
        rises = np.where(trials > 0, gains / np.maximum(trials, 1), typical) * distances
        rises = np.clip(rises, 1e-4, max(1e-4, self._referee.cutoff - point.objective))
        return np.asarray(self._priorities[fractional] * rises[0] * rises[1])

    def _children(self, box: Box, point: Point, place: int) -> list[_Node]:
        value = point.integers[place]
        return [
            _Node(point.objective, next(self._serials), part, _Branch(place, side, abs(side - value % 1)))
            for side, part in enumerate(box.split(place, value))
        ]
