"""The `milp` method: greedy plans first, then the goals by the path that suits the batch."""

from __future__ import annotations

import itertools
import math
from contextlib import suppress
from dataclasses import dataclass, replace

from cosa_lattice.allocation.batch.pieces import Assignment
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.configuration_set import ConfigurationSet
from cosa_lattice.allocation.formulations.enumeration import list_configurations
from cosa_lattice.allocation.formulations.objectives import decisive_count, goals_of, required_minimums
from cosa_lattice.allocation.results import Policy
from cosa_lattice.allocation.search import device_count
from cosa_lattice.allocation.search.answer import Answer
from cosa_lattice.allocation.search.greedy_starts import greedy_starts
from cosa_lattice.allocation.search.higher_priorities import HigherPriorities, ProvedRefusals, levels
from cosa_lattice.allocation.search.incumbent import Incumbent
from cosa_lattice.allocation.search.lexicographic import optimise_goals
from cosa_lattice.allocation.search.listed import solve_listed
from cosa_lattice.allocation.search.per_device import PER_DEVICE, DevicesAsNodes, devices_are_independent
from cosa_lattice.allocation.search.repair import completed
from cosa_lattice.allocation.search.whole_nodes import with_whole_nodes_free
from cosa_lattice.allocation.time_limit import GRACE, OutOfTime, time_limited, what_stopped
from cosa_lattice.allocation.tuning import DEFAULT_TUNING, Tuning
from cosa_lattice.stopping import Deadline, SearchLimit

BY_PRIORITY = "by priority"
ORDER = "order of requests"


def optimise(
    order: RequestOrder,
    fifo: Assignment,
    policy: Policy,
    deadline: Deadline,
    gap: float = 0.0,
    ties: bool = True,
    tuning: Tuning = DEFAULT_TUNING,
) -> Answer:
    """The best plan that is found, and a bound. Without `ties`, it skips goals that only break ties."""
    # A step that stops at the deadline still has to turn its solution into a plan.
    with time_limited(deadline.remaining + GRACE):
        try:
            goals = goals_of(policy, order)
            pursued = goals if ties else goals[: decisive_count(goals)]
            best = Incumbent(Candidates(order), pursued, required_minimums(policy, order.batch, fifo), gap)
        except OutOfTime:
            return Answer(
                fifo, "fifo", notes=(f"The plan is FIFO's, with no bound: {what_stopped()} came first.",)
            )
        best.offer(fifo, "fifo")
        heights = ties and policy != "height" and order.has_poset and not order.batch.residents
        search = _Search(best, fifo, policy, tuning, deadline)
        answer = search.answer(heights)
        return search.tidied(answer) if ties and not deadline.passed else answer


@dataclass
class _Search:
    """The search of one batch, which may be a part or another form of the caller's."""

    best: Incumbent
    fifo: Assignment
    policy: Policy
    tuning: Tuning
    deadline: Deadline
    weighed_heights: bool = False

    def answer(self, heights: bool = False) -> Answer:
        """The answer of the path that suits the batch. With `heights`, it weighs the states left."""
        try:
            return self._by_a_path(heights)
        except OutOfTime:
            return self._answer()

    def tidied(self, answer: Answer) -> Answer:
        """An answer after the last tie-break, with whatever fits into the room that this gathers."""
        best = self.best
        tidy = with_whole_nodes_free(best.candidates.order, answer.assignment, self.weighed_heights)
        with suppress(OutOfTime):
            if tidy is not answer.assignment and best.offer(
                completed(best.batch, tidy), answer.found_by, if_equal=False
            ):
                better = self._answer()
                # If a gap is still left, its cause is what ended the search.
                return self.tidied(replace(better, notes=better.notes and answer.notes))
        return replace(answer, assignment=tidy)

    def _answer(self, ending: str | None = None) -> Answer:
        """The plan in hand. Any gap is put down to `ending`, unless the deadline came first."""
        stopped = f"{what_stopped()} ended the search"
        return self.best.answer(ending if ending and not self.deadline.passed else stopped)

    def _by_a_path(self, heights: bool) -> Answer:
        best, tuning, deadline, candidates = self.best, self.tuning, self.deadline, self.best.candidates
        steps = [step for step in device_count.STEPS if step.name not in tuning.without]
        optimise_goals(best, best, steps, deadline)
        if len(best.goals) == 1 and best.settled:
            return self._answer()
        greedy_plans = greedy_starts(best, tuning, deadline)
        # The heights need the model anyway. A greedy plan is then only a safeguard, and dear on many nodes.
        can_wait = heights and deadline.remaining == math.inf and len(best.batch.states) > tuning.many_nodes
        can_wait &= len(candidates.free.states) * len(candidates.pieces) <= tuning.most_pairs
        starts = [self.fifo, *itertools.islice(greedy_plans, 0 if can_wait else 1)]
        if not candidates.servable or deadline.passed or (best.settled and not heights):
            return self._answer()
        if len(candidates.free.states) * len(candidates.pieces) > tuning.most_pairs:
            pairs = f"{tuning.most_pairs:,} pairs of a distinct node and a distinct piece"
            return self._answer(f"no model is built past {pairs}")
        if configurations := self._configurations(heights):
            self.weighed_heights = configurations.highest_states is not None
            ending = solve_listed(best, configurations, tuning, deadline)
            if can_wait and not best.settled:
                next(greedy_plans, None)
            return self._answer(ending)
        starts += itertools.islice(greedy_plans, 1 if can_wait else 0)
        if not best.settled and PER_DEVICE not in tuning.without and devices_are_independent(best.batch):
            return self._per_device()
        starts += greedy_plans
        if BY_PRIORITY not in tuning.without and not best.batch.residents and not best.step_suffix:
            self._higher_priorities()
        if best.settled or deadline.passed:
            return self._answer()
        from cosa_lattice.allocation.search.large_batch import solve_large_batch

        return self._answer(solve_large_batch(best, starts, tuning, deadline))

    def _configurations(self, heights: bool) -> ConfigurationSet | None:
        if not self.best.batch.coupling_rules:
            with suppress(SearchLimit):
                return list_configurations(
                    self.best.candidates, self.tuning.most_configurations, self.deadline, heights=heights
                )
        return None

    def _per_device(self) -> Answer:
        best = self.best
        with best.step(PER_DEVICE):
            devices = DevicesAsNodes(best.candidates.order)
            inner = Incumbent(Candidates(devices.order), best.goals, best.required, best.gap)
        inner.take_over(best)
        inner.offer(devices.split(best.assignment), best.found_by)
        inner.step_suffix, inner.pursued = f" {PER_DEVICE}", best.pursued
        inner.take_bounds(best, best.pursued.start)
        answer = replace(self, best=inner, fifo=devices.split(self.fifo)).answer()
        best.offer(devices.join(answer.assignment), answer.found_by)
        best.take_bounds(inner, len(best.goals))
        return replace(answer, assignment=devices.join(answer.assignment))

    def _higher_priorities(self) -> None:
        """Searches each priority but the last that is pursued, without the requests of the lower ones."""
        best, refused = self.best, ProvedRefusals(self.best.candidates.order)
        own = [(priority, goals) for priority, goals in levels(best) if goals.start in best.pursued]
        guard = self.deadline if self.deadline.remaining < math.inf else Deadline(self.tuning.longest_search)
        above, proved = None, True
        for place, (priority, goals) in enumerate(own[:-1]):
            if proved and refused.covers(priority):
                with best.step(ORDER):
                    for goal in goals:
                        best.take_bound(goal, 0)
            if not all(map(best.closed, goals)):
                if guard.passed:
                    break
                few = len(own) <= self.tuning.few_priorities
                time = self.deadline.part(1 / (len(own) - place) if few else 1 / 4)
                above = self._one_priority(priority, goals, above if few else best.assignment, time)
            proved &= all(best.values[goal] == best.bounds[goal].most for goal in goals)
            if proved:
                refused.learn(priority, best.assignment)
        best.pursued = range(own[-1][1].start if own else 0, best.pursued.stop)

    def _one_priority(
        self, priority: int, goals: range, start: Assignment | None, deadline: Deadline
    ) -> Assignment:
        """Searches the goals of one priority, and returns the best plan of it and those above."""
        best, policy = self.best, self.policy
        with best.step(BY_PRIORITY):
            higher = HigherPriorities(best.candidates.order, priority, policy, deadline)
            fifo = higher.part_of(self.fifo)
            required = required_minimums(policy, higher.order.batch, fifo)
            inner = Incumbent(Candidates(higher.order), goals_of(policy, higher.order), required, 0.0)
        inner.take_over(best)
        inner.offer(fifo, "fifo")
        if start:
            inner.offer(completed(inner.batch, higher.part_of(start)), best.found_by)
        if inner.values[: goals.start] < best.values[: goals.start]:
            inner.offer(higher.part_of(best.assignment), best.found_by)
        inner.pursued = goals
        inner.take_bounds(best, goals.stop)
        replace(self, best=inner, fifo=fifo, deadline=deadline).answer()
        best.take_over(inner)
        best.offer(
            completed(best.batch, found := higher.in_whole(inner.assignment)), inner.found_by, if_equal=False
        )
        best.take_bounds(inner, goals.stop)
        return found
