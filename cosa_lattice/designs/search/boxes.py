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

from cosa_lattice.designs.knowledge.outlook import Outlook
from cosa_lattice.designs.knowledge.regime import Request
from cosa_lattice.designs.knowledge.space import DesignSpace, Guess
from cosa_lattice.designs.knowledge.tradeoff import ROUNDING, NetworkGoal
from cosa_lattice.designs.options import DesignOptions
from cosa_lattice.designs.search.branching import halves
from cosa_lattice.designs.search.choice import Choice
from cosa_lattice.designs.search.next_solves import LOOSE_GAP, NextSolves
from cosa_lattice.designs.search.one_design import OneDesign
from cosa_lattice.designs.search.power import PowerLimit
from cosa_lattice.designs.search.standings import Standings
from cosa_lattice.designs.table import Hardware
from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.stopping import Deadline

# A box is solved only if known mappings leave it this part of the gap above its target, or more.
_LEAST_SLACK = 0.25
# A guess that is this far beneath the target is believed.
_SURE_GUESS = 0.1
_MOST_GUESSES = 300
_MOST_TRIES = 8

Progress = Callable[[int, int], None]
"""Is told how many designs are closed, and of how many."""


class BoxSearch:
    """One search of the designs within the limit on area, under some options."""

    def __init__(self, space: DesignSpace, options: DesignOptions, progress: Progress | None = None) -> None:
        self._progress = progress
        self.space, self.options, self._table = space, options, space.table
        self.standings = Standings(space.table, options)
        self._boxes: list[tuple[float, int, np.ndarray]] = []
        self._serials = count()
        self._price: float | None = None

    def run(self, start: int, deadline: Deadline) -> None:
        """Searches from one design until all are closed, or the deadline passes."""
        self._first_look(start, deadline)
        self._close_all(deadline)

    def prove_front(self, deadline: Deadline) -> None:
        """Goes on until no design can beat those found of its area or less."""
        self.standings.for_front = True
        self.standings.reopen()
        self._close_all(deadline)

    def _close_all(self, deadline: Deadline) -> None:
        self._close_boxes(deadline)
        # With a time limit, the time that is left goes to the designs whose solves ran out of branches.
        if self.options.time_limit and not deadline.passed and self.standings.has_given_up:
            self.standings.reopen()
            self.space.lift_node_limit()
            self._close_boxes(deadline)

    def _close_boxes(self, deadline: Deadline) -> None:
        cut_for = self._start_again()
        self._report_progress()
        while self._boxes and not (deadline.passed or self.space.solves.stop_reason):
            box = self.standings.open(heapq.heappop(self._boxes)[-1])
            if len(box) == 1:
                self.settle(int(box[0]), deadline)
            elif len(box):
                self._bound_or_cut(box, deadline)
            # The boxes that were cut for a much worse design are needlessly small.
            if self.standings.targets.max() * (1 + max(self.options.gap, 0.01)) < cut_for:
                cut_for = self._start_again()
            self._report_progress()

    def _report_progress(self) -> None:
        if self._progress:
            size = self._table.grid.size
            self._progress(size - len(self.standings.open(self.standings.within_area)), size)

    def _first_look(self, start: int, deadline: Deadline) -> None:
        """Gives each part a mapping, and bounds the whole grid as well as needs no solve."""
        hardware = self.space.hardware(start)
        outlook, goal = self.space.outlook(hardware), self.space.goal(hardware, self.options)
        if outlook.lower:
            requests = NextSolves(outlook, goal, self.options.gap).for_unknown(self.options.gap / 2)
            outlook.knowledge.solve(hardware, requests, deadline)
        self.settle(start, deadline, any_will_do=True)
        if self.options.max_watts:
            self._try_promising(deadline)
        for box in self._regimes():
            self._bounded(box)

    def _try_promising(self, deadline: Deadline) -> None:
        """Closes a few designs that seem well beneath their targets, to find incumbents."""
        for _ in range(_MOST_TRIES):
            if not len(designs := self.standings.open(self.standings.within_area)) or deadline.passed:
                return
            index = self.most_promising(designs)
            goal, guess = self._guess(self.space.hardware(index))
            is_better = guess.value < (1 - _SURE_GUESS) * self.standings.targets[index]
            if self.standings.found and (guess.breaks(goal) or not is_better):
                return
            self.settle(index, deadline)

    def most_promising(self, designs: np.ndarray) -> int:
        """Of some designs, or of a sample of many, the one that seems the best within the limits."""

        def rank(index: int) -> tuple[bool, float]:
            goal, guess = self._guess(self.space.hardware(index))
            # Where all seem to draw too much, the slowest has the best chance.
            return (
                (True, -guess.cycles)
                if self.options.max_watts and guess.breaks(goal)
                else (guess.breaks(goal), guess.value)
            )

        sample = np.random.default_rng(0).permutation(designs)[:_MOST_GUESSES]
        return int(min(np.sort(sample).tolist(), key=rank))

    def _guess(self, hardware: Hardware) -> tuple[NetworkGoal, Guess]:
        goal = self.space.goal(hardware, self.options)
        return goal, self.space.guess(hardware, goal, goal.price_at(Figures(self._price or 0.0, 1)))

    def _regimes(self) -> list[np.ndarray]:
        designs = self.standings.open(self.standings.within_area)
        regimes = self._table.regimes[designs]
        return [designs[regimes == regime] for regime in np.unique(regimes)]

    def _start_again(self) -> float:
        """Makes one box of the open designs of each regime, and returns their target."""
        self._boxes = []
        for box in self._regimes():
            self._push(box)
        return float(self.standings.targets.max())

    def _push(self, box: np.ndarray) -> None:
        if self.standings.by_area:
            promise = float(self._table.area_mm2[box].min())
        else:
            promise = self._shortfall(self._table.optimistic(box), box)
        heapq.heappush(self._boxes, (promise, next(self._serials), box))

    def _shortfall(self, hardware: Hardware, box: np.ndarray) -> float:
        """A guess at the best of a box, as a multiple of its target or of a limit."""
        (goal, guess), target = self._guess(hardware), self.standings.targets[box].max()
        value, over_limit = guess.value, 0.0
        if goal.most_cycles < math.inf:
            over_limit = guess.least_cycles / goal.most_cycles
        if self.options.max_watts and value < math.inf:
            if (spare := goal.most_pj_a_cycle - goal.leak_pj) <= 0:
                return math.inf
            fewest = guess.energy_pj / spare
            value = goal.value(guess.energy_pj, max(guess.cycles, fewest))
            _, worst = self._guess(self._table.pessimistic(box))
            slowest = goal.slowest_within(worst.value, guess.energy_pj)
            if (too_hot := fewest / max(slowest, guess.cycles)) > 1:
                over_limit = max(over_limit, too_hot)
        if target == math.inf:
            # With nothing to beat, the order is that of the values, behind no box that can be closed.
            return over_limit or min(value * 1e-100, 1.0)
        return max(over_limit, value / target if target else math.inf)

    def _bounded(self, box: np.ndarray) -> tuple[Outlook, NetworkGoal]:
        """What is known of a box's optimistic hardware, and its goal. Its designs get the bound."""
        hardware = self._table.optimistic(box)
        outlook, goal = self.space.outlook(hardware), self.space.goal(hardware, self.options)
        if self.options.max_watts:
            goal = self._power_limit(box, outlook).with_slowest_best()
        self.standings.raise_bound(box, goal.least_value(outlook.lower) if outlook.lower else math.inf)
        return outlook, goal

    def _power_limit(self, box: np.ndarray, optimistic: Outlook) -> PowerLimit:
        goal = self.space.goal(optimistic.hardware, self.options)
        return PowerLimit(
            goal, optimistic, self.space.outlook(self._table.pessimistic(box)), self.options.gap
        )

    def _bound_or_cut(self, box: np.ndarray, deadline: Deadline) -> None:
        outlook, goal = self._bounded(box)
        if len(left := self.standings.open(box)) < len(box):
            if len(left):
                self._push(left)
            return
        requests = self._requests(outlook, goal, float(self.standings.targets[box].max()))
        # A fused plan says nothing sure of another design.
        if not requests and self.options.max_watts and not self.options.fuse:
            smallest = self.space.outlook(self.space.hardware(self._table.least_provided(box)))
            outlook, requests = self._power_limit(box, outlook).solves(smallest)
        if requests:
            outlook.knowledge.solve(outlook.hardware, requests, deadline)
            heapq.heappush(self._boxes, (-math.inf, next(self._serials), box))
        else:
            for half in halves(self._table, box, self._shortfall):
                self._push(half)

    def _requests(self, outlook: Outlook, goal: NetworkGoal, target: float) -> list[Request]:
        """The solves that may close a box; none if it had better be cut."""
        gap = self.options.gap
        solves, least = NextSolves(outlook, goal, gap), _LEAST_SLACK * gap - ROUNDING
        if outlook.hoped is None:
            return solves.for_unknown(max(gap, LOOSE_GAP))
        if outlook.known and goal.slack(outlook.known, target) < least:
            return []
        if (slack := goal.slack(outlook.hoped, target)) < least:
            return solves.for_guessed(max(gap / 2, 0.005)) if slack > -_SURE_GUESS else []
        return solves.for_bound(max(slack, 0.0))

    def settle(self, index: int, deadline: Deadline, any_will_do: bool = False) -> None:
        """Closes one design, or gives it up. With `any_will_do` it only looks for a schedule."""
        standings, design = self.standings, OneDesign(self.space, index, self.options)
        if not self.options.max_watts:
            self.offer(design.best_known())
        choice, bound = design.settle(
            deadline, float(standings.targets[index]), any_will_do or standings.by_area
        )
        standings.raise_bound(index, bound)
        self.offer(choice)
        if not any_will_do and len(standings.open(np.array([index]))):
            standings.give_up(index)

    def offer(self, choice: Choice | None) -> None:
        """Keeps a schedule. If it is the best, so is any better that known mappings give a design nearby."""
        standings = self.standings
        while choice:
            before = standings.best
            standings.offer(choice)
            if standings.best is before or standings.best is not choice:
                return
            self._price = max(0.0, choice.pj_a_cycle - choice.goal.leak_pj)
            choice = None if self.options.max_watts else self._best_neighbour(choice)

    def _best_neighbour(self, choice: Choice) -> Choice | None:
        """The best that known mappings give a design which differs from this one on one axis."""
        table, standings = self._table, self.standings
        designs = standings.within_area
        near = designs[(table.places[designs] != table.places[choice.index]).sum(axis=1) == 1]
        ranks = {choice.index: standings.rank(choice.index, choice.value)}
        for index in near[standings.bounds[near] < math.inf].tolist():
            hardware = self.space.hardware(index)
            if known := self.space.outlook(hardware).known:
                value = self.space.goal(hardware, self.options).least_value(known)
                ranks |= {index: standings.rank(index, value)} if value < math.inf else {}
        best = min(ranks, key=ranks.__getitem__)
        return None if best == choice.index else OneDesign(self.space, best, self.options).best_known()
