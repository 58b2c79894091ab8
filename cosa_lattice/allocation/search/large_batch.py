"""Solves a batch whose configurations are too many to list. No bound rests on heuristic pricing."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property

from cosa_lattice.allocation.batch.indexed import Assignment
from cosa_lattice.allocation.column_generation.diving import WORK, ColumnGeneration
from cosa_lattice.allocation.column_generation.exact_pricing import ExactPricer
from cosa_lattice.allocation.column_generation.master import MasterObjective
from cosa_lattice.allocation.formulations import pool_model as pools
from cosa_lattice.allocation.formulations.base import LONGEST_SOLVE
from cosa_lattice.allocation.formulations.configuration_model import ConfigurationModel
from cosa_lattice.allocation.formulations.solution import solution_of
from cosa_lattice.allocation.search.incumbent import Incumbent
from cosa_lattice.milp import SolverError
from cosa_lattice.stopping import Deadline

TINY, SMALL, MEDIUM = 150, 600, 2500
"""Sizes of the exact model, in pairs of a node and a piece that it could hold."""
MOST_POOLED_HOLDINGS = 200_000
MOST_EXACT_PRICINGS = 200
MOST_PRICING_WORK = 500_000
MOST_RELAXATIONS = 8
BRANCHING = 100_000
"""Branches times the size of the model."""
LONGEST_SEARCH = 120.0
"""Seconds, where the caller gave no limit. Counts of work add up over many priorities."""
TIE_WEIGHT = 0.004
TIE_GAP = 0.02
LIGHT = {"mip_pscost_minreliable": 0, "mip_allow_restart": False, "mip_allow_cut_separation_at_nodes": False}
"""HiGHS's options for a search that is cut short: no strong branching, restarts or cuts below the root."""


class Unlisted:
    def __init__(self, best: Incumbent, starts: Sequence[Assignment], deadline: Deadline) -> None:
        self.best, self.candidates, self.starts = best, best.candidates, starts
        self._timed = deadline.remaining < math.inf
        self.deadline = deadline if self._timed else Deadline(LONGEST_SEARCH)
        self.size = int((self.candidates.copies > 0).sum(axis=1) @ self.candidates.free.counts)
        self._pricings_left, self._relaxations_left = MOST_EXACT_PRICINGS, MOST_RELAXATIONS
        self._branching_left, self._choices_left = 3 * BRANCHING, MOST_RELAXATIONS

    def solve(self) -> None:
        for index in self.best.open_goals():
            for step in self._steps(index):
                if not self._good_enough(index) and not self.deadline.passed:
                    # A model that HiGHS cannot solve costs only what it might have gained or proved.
                    with suppress(SolverError):
                        step(index)

    def _good_enough(self, index: int) -> bool:
        best = self.best
        only_a_tie = index >= best.decisive and self.size > SMALL
        return best.closed(index) or (only_a_tie and best.values[index] >= (1 - TIE_GAP) * best.bounds[index])

    def _steps(self, index: int) -> list[Callable[[int], None]]:
        """Cheapest first. Each may raise the plan or lower the bound, and the two may then meet."""
        if self.size <= TINY:
            return [self._relax, self._dive, self._branch, self._choose_among_columns, self._price_exactly]
        if index == self.best.decisive and self.size > MEDIUM and "generator" not in vars(self):
            return [self._dive]
        if index >= self.best.decisive:
            return [self._relax, self._dive, self._choose_among_columns] if self.size <= MEDIUM else []
        if self.size > MEDIUM and any(self.best.values[k] < self.best.bounds[k] for k in range(index)):
            # A higher priority is left unproved, so the dear proofs could not make the plan optimal.
            return [self._relax, self._dive, self._choose_among_columns]
        return [
            self._relax,
            self._dive,
            self._choose_among_columns,
            self._relax_in_whole_numbers,
            self._price_exactly,
            self._dive_again,
            self._branch,
        ]

    @cached_property
    def generator(self) -> ColumnGeneration:
        generator = ColumnGeneration(self.candidates)
        for assignment in self.starts:
            generator.learn(solution_of(self.candidates.batch, assignment))
        return generator

    @cached_property
    def _pools(self) -> list[pools.Pool]:
        return pools.pooled(self.candidates)

    def _relax(self, index: int) -> None:
        size = pools.holdings(self.candidates, self._pools)
        if size > MOST_POOLED_HOLDINGS or (size > MEDIUM and not self._relaxations_left):
            return
        self._relaxations_left -= size > MEDIUM
        model = pools.PoolModel(self.candidates, self._pools)
        model.require(self.best.sure_floors(index))
        time = self.deadline.part(0.5, LONGEST_SOLVE)
        self.best.limit(index, model.maximise(model.total(self.best.goals[index]), time, relax=True).bound)

    def _relax_in_whole_numbers(self, index: int) -> None:
        if self.size <= 4 * MEDIUM and pools.holdings(self.candidates, self._pools) <= MEDIUM:
            model = pools.PoolModel(self.candidates, self._pools)
            model.require(self.best.sure_floors(index))
            time = self.deadline.part(0.3, LONGEST_SOLVE)
            self.best.limit(
                index,
                model.maximise(model.total(self.best.goals[index]), time, nodes=200, options=LIGHT).bound,
            )

    def _dive(self, index: int) -> None:
        generator, objective = self.generator, self._aim(index)
        work = WORK if index < self.best.decisive else WORK / 8
        if generator.work < (2 * WORK if index < self.best.decisive else WORK / 2):
            generator.learn(solution_of(self.candidates.batch, self.best.assignment))
            master = generator.master(objective)
            if vertex := generator.converge(master, self.deadline.part(0.5), work=work):
                for solution in generator.dives(objective, master, vertex, self.deadline, work):
                    self.best.offer_solution(solution)
                    if self.best.closed(index):
                        break

    def _choose_among_columns(self, index: int) -> None:
        """The configuration model over the known columns. Unlike a dive, it lets no earlier goal slip."""
        if self.size > (4 * MEDIUM if index < self.best.decisive else 2 * SMALL) or self._choices_left <= 0:
            return
        self._choices_left -= 3 if self.size > MEDIUM else 1
        best, plan = self.best, solution_of(self.candidates.batch, self.best.assignment)
        self.generator.learn(plan)
        model = ConfigurationModel(self.generator.configurations())
        model.require(best.minimums(index))
        time = self.deadline.part(0.5, LONGEST_SOLVE)
        outcome = model.maximise(
            model.total(best.goals[index]), time, nodes=50, start=model.start(plan), options=LIGHT
        )
        if outcome.found:
            best.offer_solution(model.solution(outcome.values))

    def _dive_again(self, index: int) -> None:
        """Pricing is random, so a small problem is worth several tries."""
        for _ in range(4):
            if self.generator.work < WORK / 4 and not self.best.closed(index) and not self.deadline.passed:
                self._dive(index)

    def _aim(self, index: int) -> MasterObjective:
        """This goal, with the next ones as faint tie-breaks."""
        worth: dict[int, float] = {}
        for distance, goal in enumerate(self.best.goals[index : index + 3]):
            requests = max(1, sum(self.candidates.most[number] for number in goal.weights))
            typical = goal.value(self.candidates.most) / requests or 1
            for number, weight in goal.weights.items():
                worth[number] = worth.get(number, 0) + TIE_WEIGHT**distance * weight / typical
        return MasterObjective(worth, self.best.minimums(index), 100 * max(worth.values(), default=1))

    def _price_exactly(self, index: int) -> None:
        states, goal = len(self.candidates.free.states), self.best.goals[index]
        if self.size > 4 * MEDIUM or self._pricings_left < states:
            return
        worth = {number: weight / goal.divisor for number, weight in goal.weights.items()}
        master = self.generator.master(
            MasterObjective(worth, self.best.sure_floors(index), 1000 * max(worth.values()))
        )
        pricer, time = ExactPricer(self.candidates), self.deadline.part(0.5, LONGEST_SOLVE)
        while self._pricings_left >= states and (vertex := self.generator.converge(master, time)):
            if goal.rounded(vertex.objective) >= self.best.bounds[index]:
                break
            self._pricings_left -= states
            bound, columns = pricer.price(master, vertex, time)
            self.best.limit(index, bound)
            if not master.add(columns) or pricer.work > MOST_PRICING_WORK:
                break
        self.generator.columns.update(master.columns)

    def _branch(self, index: int) -> None:
        best = self.best
        # Given a time limit, a caller has said how long a proof may take.
        timed = index < best.decisive and self._timed
        if self.size > (MEDIUM if timed else SMALL) or (self._branching_left <= 0 and self.size > TINY):
            return
        branching = BRANCHING if index < best.decisive else BRANCHING // 10
        self._branching_left -= branching
        model = pools.PoolModel(self.candidates, pools.single_nodes(self.candidates))
        model.require(best.minimums(index))
        sure, total = best.floors_are_sure(index), model.total(best.goals[index])
        if sure:
            model.problem += total <= best.bounds[index] / best.goals[index].divisor + 1e-6, "known_bound.0"
        start = model.start(solution_of(self.candidates.batch, best.assignment))
        time = self.deadline.part(at_most=LONGEST_SOLVE)
        nodes = branching // max(model.problem.numVariables(), 20)
        outcome = model.maximise(
            total, time, nodes=nodes, gap=best.gap_for(index), start=start, options=LIGHT
        )
        if outcome.found:
            best.offer_solution(model.solution(outcome.values))
        if sure:
            best.limit(index, outcome.bound)
