"""Branch and bound over boxes of a grid's designs.

A box is bounded by its optimistic hardware. The mappings that are known show beforehand whether solves there
could close it: if they could not, it is cut in two for nothing.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Callable
from itertools import count

import numpy as np

from cosa_lattice.designs.knowledge.known_costs import KnownCosts
from cosa_lattice.designs.knowledge.regime_knowledge import Request
from cosa_lattice.designs.knowledge.space import DesignSpace
from cosa_lattice.designs.knowledge.tradeoff import ROUNDING, NetworkGoal
from cosa_lattice.designs.options import DesignOptions
from cosa_lattice.designs.search.branching import halves
from cosa_lattice.designs.search.choice import Choice
from cosa_lattice.designs.search.guide import SURE_GUESS, Guide
from cosa_lattice.designs.search.next_solves import LOOSE_GAP, NextSolves
from cosa_lattice.designs.search.one_design import OneDesign
from cosa_lattice.designs.search.power import PowerLimit
from cosa_lattice.designs.search.state import SearchState
from cosa_lattice.stopping import Deadline

# A box is solved only if known mappings leave it this part of the gap above its target, or more.
_LEAST_SLACK = 0.25
_MOST_TRIES = 8

Progress = Callable[[int, int], None]
"""Is told how many designs are closed, and of how many."""


class BoxSearch:
    """One search of the designs within the limit on area, under some options."""

    def __init__(self, space: DesignSpace, options: DesignOptions, progress: Progress | None = None) -> None:
        self._progress = progress
        self.space, self.options, self._table = space, options, space.table
        self.state = SearchState(space.table, options)
        self.guide = Guide(space, options, self.state)
        self._boxes: list[tuple[float, int, np.ndarray]] = []
        self._serials = count()

    def run(self, start: int, deadline: Deadline) -> None:
        """Searches from one design until all are closed, or the deadline passes."""
        self._first_look(start, deadline)
        self._close_all(deadline)

    def prove_front(self, deadline: Deadline) -> None:
        """Goes on until no design can beat those found of its area or less."""
        self.state.for_front = True
        self.state.reopen()
        self._close_all(deadline)

    def _close_all(self, deadline: Deadline) -> None:
        self._close_boxes(deadline)
        # With a time limit, the time that is left goes to the designs whose solves ran out of branches.
        if self.options.time_limit and not deadline.passed and self.state.has_given_up:
            self.state.reopen()
            self.space.lift_node_limit()
            self._close_boxes(deadline)

    def _close_boxes(self, deadline: Deadline) -> None:
        cut_for = self._start_again()
        self._report_progress()
        while self._boxes and not (deadline.passed or self.space.solves.stop_reason):
            box = self.state.open(heapq.heappop(self._boxes)[-1])
            if len(box) == 1:
                self.settle(int(box[0]), deadline)
            elif len(box):
                self._bound_or_cut(box, deadline)
            # The boxes that were cut for a much worse design are needlessly small.
            if self.state.targets.max() * (1 + max(self.options.gap, 0.01)) < cut_for:
                cut_for = self._start_again()
            self._report_progress()

    def _report_progress(self) -> None:
        if self._progress:
            size = self._table.grid.size
            self._progress(size - len(self.state.open(self.state.within_area)), size)

    def _first_look(self, start: int, deadline: Deadline) -> None:
        """Gives each part a mapping, and bounds the whole grid as well as needs no solve."""
        hardware = self.space.hardware(start)
        costs, goal = self.space.known_costs(hardware), self.space.goal(hardware, self.options)
        if costs.lower:
            requests = NextSolves(costs, goal, self.options.gap).for_unknown(self.options.gap / 2)
            costs.knowledge.solve(hardware, requests, deadline)
        self.settle(start, deadline, any_will_do=True)
        if self.options.max_watts:
            self._try_promising(deadline)
        for box in self._regimes():
            self._bounded(box)

    def _try_promising(self, deadline: Deadline) -> None:
        """Closes a few designs that seem well beneath their targets, to find incumbents."""
        for _ in range(_MOST_TRIES):
            if not len(designs := self.state.open(self.state.within_area)) or deadline.passed:
                return
            index = self.guide.most_promising(designs)
            if self.state.found and not self.guide.seems_much_better(index):
                return
            self.settle(index, deadline)

    def _regimes(self) -> list[np.ndarray]:
        designs = self.state.open(self.state.within_area)
        regimes = self._table.regimes[designs]
        return [designs[regimes == regime] for regime in np.unique(regimes)]

    def _start_again(self) -> float:
        """Makes one box of the open designs of each regime, and returns their target."""
        self._boxes = []
        for box in self._regimes():
            self._push(box)
        return float(self.state.targets.max())

    def _push(self, box: np.ndarray) -> None:
        if self.state.by_area:
            promise = float(self._table.area_mm2[box].min())
        else:
            promise = self.guide.shortfall(self._table.optimistic(box), box)
        heapq.heappush(self._boxes, (promise, next(self._serials), box))

    def _bounded(self, box: np.ndarray) -> tuple[KnownCosts, NetworkGoal]:
        """What is known of a box's optimistic hardware, and its goal. Its designs get the bound."""
        hardware = self._table.optimistic(box)
        costs, goal = self.space.known_costs(hardware), self.space.goal(hardware, self.options)
        if self.options.max_watts:
            goal = self._power_limit(box, costs).with_slowest_best()
        self.state.raise_bound(box, goal.least_value(costs.lower) if costs.lower else math.inf)
        return costs, goal

    def _power_limit(self, box: np.ndarray, optimistic: KnownCosts) -> PowerLimit:
        goal = self.space.goal(optimistic.hardware, self.options)
        return PowerLimit(
            goal, optimistic, self.space.known_costs(self._table.pessimistic(box)), self.options.gap
        )

    def _bound_or_cut(self, box: np.ndarray, deadline: Deadline) -> None:
        costs, goal = self._bounded(box)
        if len(left := self.state.open(box)) < len(box):
            if len(left):
                self._push(left)
            return
        requests = self._requests(costs, goal, float(self.state.targets[box].max()))
        # A fused plan says nothing sure of another design.
        if not requests and self.options.max_watts and not self.options.fuse:
            smallest = self.space.known_costs(self.space.hardware(self._table.least_provided(box)))
            costs, requests = self._power_limit(box, costs).solves(smallest)
        if requests:
            costs.knowledge.solve(costs.hardware, requests, deadline)
            heapq.heappush(self._boxes, (-math.inf, next(self._serials), box))
        else:
            for half in halves(self._table, box, self.guide.shortfall):
                self._push(half)

    def _requests(self, costs: KnownCosts, goal: NetworkGoal, target: float) -> list[Request]:
        """The solves that may close a box; none if it had better be cut."""
        gap = self.options.gap
        solves, least = NextSolves(costs, goal, gap), _LEAST_SLACK * gap - ROUNDING
        if costs.estimated is None:
            return solves.for_unknown(max(gap, LOOSE_GAP))
        if costs.known and goal.slack(costs.known, target) < least:
            return []
        if (slack := goal.slack(costs.estimated, target)) < least:
            return solves.for_guessed(max(gap / 2, 0.005)) if slack > -SURE_GUESS else []
        return solves.for_bound(max(slack, 0.0))

    def settle(self, index: int, deadline: Deadline, any_will_do: bool = False) -> None:
        """Closes one design, or gives it up. With `any_will_do` it only looks for a schedule."""
        state, design = self.state, OneDesign(self.space, index, self.options)
        if not self.options.max_watts:
            self.offer(design.best_known())
        choice, bound = design.settle(deadline, float(state.targets[index]), any_will_do or state.by_area)
        state.raise_bound(index, bound)
        self.offer(choice)
        if not any_will_do and len(state.open(np.array([index]))):
            state.give_up(index)

    def offer(self, choice: Choice | None) -> None:
        """Keeps a schedule. If it is the best, so is any better that known mappings give a design nearby."""
        state = self.state
        while choice:
            before = state.best
            state.offer(choice)
            if state.best is before or state.best is not choice:
                return
            choice = None if self.options.max_watts else self.guide.best_neighbour(choice)
