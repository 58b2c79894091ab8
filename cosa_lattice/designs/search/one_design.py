"""The best schedule of one design, and a bound on it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cosa_lattice.designs.knowledge.known_costs import KnownCosts
from cosa_lattice.designs.knowledge.known_mappings import Solution
from cosa_lattice.designs.knowledge.regime_knowledge import Request
from cosa_lattice.designs.knowledge.space import DesignSpace
from cosa_lattice.designs.knowledge.tradeoff import ROUNDING
from cosa_lattice.designs.options import DesignOptions
from cosa_lattice.designs.search.budgets import bound_by_budgets
from cosa_lattice.designs.search.choice import Choice, choice_of
from cosa_lattice.designs.search.combinations import combine
from cosa_lattice.designs.search.next_solves import NextSolves
from cosa_lattice.designs.search.power import PowerLimit, without_power
from cosa_lattice.stopping import Deadline

# With a gap of 0 there is no such limit, as there is none on a solve's branches.
_MOST_ROUNDS = 80
_NEAR = 0.1


class Verdict(NamedTuple):
    """A design's best known schedule within the limits, and a value that none is below."""

    choice: Choice | None
    bound: float

    def is_near(self, gap: float) -> bool:
        """Whether the schedule is proved near enough to the best to stand for the design."""
        return self.choice is not None and self.choice.value <= self.bound * (
            1 + max(gap, _NEAR) + 2 * ROUNDING
        )


class OneDesign:
    """The searches of the design at an index of the table, under some options."""

    def __init__(self, space: DesignSpace, index: int, options: DesignOptions) -> None:
        self._space, self._index, self._gap = space, index, options.gap
        self._hardware, self._design = space.hardware(index), space.table.design(index)
        self._knowledge = space.knowledge(self._hardware.regime)
        self._limits = space.goal(self._hardware, options)
        self._goal = without_power(self._limits)

    def best_known(self) -> Choice | None:
        """The best schedule that needs no solve, within the limit on cycles, whatever its power."""
        return self._best_of(self._space.known_costs(self._hardware))

    def solve_as_sweep(self, deadline: Deadline, gap: float | None = None) -> Choice | None:
        """The schedule that a sweep gives it, at half the gap by default: each part at its own best."""
        gap = self._gap / 2 if gap is None else gap
        solutions = self._knowledge.solve_as_sweep(self._hardware, self._design, gap, deadline)
        return None if None in solutions else self._choice(list(filter(None, solutions)))

    def judged(self, deadline: Deadline) -> Choice | None:
        """Its best schedule within the limits, once each part has had a sweep's solve, which settles ties."""
        self.solve_as_sweep(deadline)
        return self.settle(deadline).choice

    def settle(self, deadline: Deadline, target: float = math.inf, any_will_do: bool = False) -> Verdict:
        """Solves until the best schedule is proved within the gap, or until none can be below `target`."""
        if (swept_gap := self._space.swept.pop(self._index, None)) is not None:
            self.solve_as_sweep(deadline, swept_gap)
        has_power, rounds = self._limits != self._goal, 0
        while True:
            costs = self._space.known_costs(self._hardware)
            if costs.lower is None:
                return Verdict(None, math.inf)
            choice, bound = self._best_of(costs), self._goal.least_value(costs.lower)
            ruling_out: list[Request] = []
            if has_power:
                power = PowerLimit(self._limits, costs, costs, self._gap)
                under_power = power.with_slowest_best().least_value(costs.lower)
                if under_power * (1 + ROUNDING) >= target:
                    return Verdict(None, under_power)
                _, ruling_out = power.solves(costs)
                # A design that may win is judged by a sweep's solves, so those come before any others.
                if not (rounds or ruling_out or deadline.passed) and self._may_win(costs, target):
                    self.solve_as_sweep(deadline)
                    rounds += 1
                    continue
            wanted = min(target, choice.value / (1 + self._gap) if choice else math.inf)
            if bound * (1 + ROUNDING) >= wanted or (choice and any_will_do and not has_power):
                break
            bound, requests = (bound, ruling_out) if ruling_out else self._next(costs, bound, wanted)
            rounds += 1
            is_over = (
                deadline.passed or self._space.solves.stop_reason or (self._gap and rounds > _MOST_ROUNDS)
            )
            if is_over or not requests or bound * (1 + ROUNDING) >= wanted:
                break
            self._knowledge.solve(self._hardware, requests, deadline)
        verdict = Verdict(choice, bound)
        return self._under_power(verdict, target, deadline) if has_power else verdict

    def _may_win(self, costs: KnownCosts, target: float) -> bool:
        return costs.estimated is not None and self._goal.slack(costs.estimated, target) < 0

    def _next(self, costs: KnownCosts, bound: float, wanted: float) -> tuple[float, list[Request]]:
        """The solves to make, and the bound, which a look at budgets of cycles may have raised."""
        solves, goal, gap = NextSolves(costs, self._goal, self._gap), self._goal, self._gap
        if costs.estimated is None:
            return bound, solves.for_unknown(gap / 2)
        slack = goal.slack(costs.estimated, wanted)
        requests = solves.for_guessed(gap / 2) if slack < gap / 2 else []
        requests = (
            requests or solves.for_bound(slack if slack > 0 else gap / 2) or solves.for_guessed(gap / 2)
        )
        if requests or goal.most_cycles == math.inf or self._knowledge.work.fused:
            return bound, requests
        by_budgets, requests = bound_by_budgets(costs, goal, gap / 2)
        return max(bound, by_budgets), requests or bound_by_budgets(costs, goal, gap / 8)[1]

    def _under_power(self, verdict: Verdict, target: float, deadline: Deadline) -> Verdict:
        """The verdict under the limit on power too, which goes by a sweep's schedule if that is as good."""
        if verdict.bound * (1 + ROUNDING) >= target or not verdict.is_near(self._gap):
            return Verdict(None, verdict.bound)
        # A sweep's solves settle ties, and do not depend on the path that the search took.
        as_sweep = None if deadline.passed else self.solve_as_sweep(deadline)
        costs = self._space.known_costs(self._hardware)
        assert costs.lower
        best, bound = self._best_of(costs), max(verdict.bound, self._goal.least_value(costs.lower))

        def is_proved(choice: Choice | None) -> bool:
            if choice is None or choice.cycles > self._goal.most_cycles:
                return False
            return choice.value <= bound * (1 + self._gap + 2 * ROUNDING)

        within = [each for each in (best, as_sweep) if each and self._meets_limits(each)]
        if is_proved(as_sweep) and not any(each is as_sweep for each in within):
            return Verdict(None, math.inf)
        found = min(within, key=lambda each: each.value, default=None)
        if as_sweep is None or not is_proved(best) or deadline.passed or self._space.solves.stop_reason:
            return Verdict(found if Verdict(found, bound).is_near(self._gap) else None, bound)
        return Verdict(found, max(bound, found.value / (1 + self._gap)) if found else math.inf)

    def _meets_limits(self, choice: Choice) -> bool:
        return choice.cycles <= self._limits.most_cycles and choice.pj_a_cycle <= self._limits.most_pj_a_cycle

    def _best_of(self, costs: KnownCosts) -> Choice | None:
        """The best combination of known solutions within the limit on cycles."""
        goal, parts = self._goal, costs.known_parts
        if not all(each.solutions for each in parts):
            return None
        points = [(each.cycles, each.energy_pj) for each in parts]
        cycles, energy_pj, picks = combine(points, costs.counts, costs.elementwise, goal.most_cycles)
        # The cost model has the last word, and may round the first over the limit.
        for own in picks[np.argsort(goal.value(energy_pj, cycles), kind="stable")[:3]].tolist():
            choice = self._choice([part.solutions[pick] for part, pick in zip(parts, own, strict=True)])
            if choice and choice.cycles <= goal.most_cycles:
                return choice
        return None

    def _choice(self, solutions: Sequence[Solution]) -> Choice | None:
        return choice_of(self._index, self._design, self._knowledge.work, solutions, self._goal)
