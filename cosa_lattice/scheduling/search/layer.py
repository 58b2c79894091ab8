"""Least energy, latency or EDP for one layer, with its ties, budgets, padding and Pareto front."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial

from cosa_lattice.scheduling.cost.roofline import Figures, roofline
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.mapspace.padding import padded_space
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.scheduling.search.contradiction import contradicts, report_contradiction
from cosa_lattice.scheduling.search.endings import gap_note, no_mapping
from cosa_lattice.scheduling.search.goal import Candidate, Goal
from cosa_lattice.scheduling.search.hill_climb import first_mapping
from cosa_lattice.scheduling.search.infeasibility import Explanation, explain, proved_infeasible
from cosa_lattice.scheduling.search.least_cost import LEAST_CLIMB_SECONDS, NODES_WITHOUT_LIMIT, minimise
from cosa_lattice.scheduling.search.proof import Proof
from cosa_lattice.status import Status
from cosa_lattice.stopping import OUT_OF_BRANCHES, Deadline

# Where the first goal is only met within a gap, settling its ties exactly is not worth a long search.
_TIE_BREAK_NODES = 1000


class LayerSearch:
    """The searches that one layer takes: for its objective, then for its ties, then for its front."""

    EFFORT = 1
    """How many times the usual limit on branches a search has."""

    def __init__(self, space: Mapspace, options: Options, deadline: Deadline) -> None:
        self._unpadded, self._options = space, options
        self._space = padded_space(space) if options.pad else space
        self._deadline = deadline
        open_ended = options.time_limit is None and options.target_gap > 0
        self._most_nodes = self.EFFORT * NODES_WITHOUT_LIMIT if open_ended else math.inf
        self._schedule = partial(
            LayerSchedule, space.workload, accelerator=space.accelerator, objective=options.objective
        )
        self._known: list[Candidate] = []
        self._tie_endings: list[str] = []
        """The cause of each search for ties that ended early."""

    def result(self) -> LayerSchedule:
        """The layer's best mapping and its bound, or why it has none."""
        goal = self._goal()
        deadline = self._deadline.part(0.3 if self._options.pareto else 1)
        self._start(goal, deadline)
        proof = self._prove(goal, deadline)
        if proof.best is None:
            return self._failure(goal, proof)
        ties = [f"The search among the mappings that tie ended early: {why}." for why in self._tie_endings]
        front, front_notes = self._front(goal.limits) if self._options.pareto else ((), ())
        # A point of the front can beat the first answer, within the gap.
        result = self._result(goal, replace(proof, best=self._best_known(goal)) if front else proof)
        gaps = [] if proof.closed else [gap_note(proof.cause)]
        notes = (*result.notes, *(ties if result.status == "optimal" else gaps), *front_notes)
        return replace(result, front=front, notes=notes, _ended_early=bool(self._tie_endings or front_notes))

    def _goal(self) -> Goal:
        return Goal.of(self._options)

    def _start(self, goal: Goal, deadline: Deadline) -> None:
        """Finds mappings to beat: that of the smallest tiles, and with padding the best that has none."""
        if first := self._first(goal, Deadline(max(deadline.remaining, LEAST_CLIMB_SECONDS))):
            self._known.append(first)
        if self._space.sizes != self._unpadded.sizes:
            proof = minimise(
                self._unpadded,
                goal,
                self._best_known(goal),
                self._options.target_gap,
                deadline.part(0.5),
                self._most_nodes,
            )
            self._known += [proof.best] if proof.best else []

    def _first(self, goal: Goal, deadline: Deadline) -> Candidate | None:
        return first_mapping(self._unpadded, goal, deadline, sweeps=0)

    def _search(self, goal: Goal, deadline: Deadline, most_nodes: float) -> Proof:
        return minimise(
            self._space, goal, self._best_known(goal), self._options.target_gap, deadline, most_nodes
        )

    def _prove(self, goal: Goal, deadline: Deadline) -> Proof:
        """Searches for a goal, and then among the mappings that tie with the best."""
        proof = self._search(goal, deadline, self._most_nodes)
        if proof.best is None:
            return proof
        self._known.append(proof.best)
        if second := goal.tie_break(proof.best.cost):
            most_nodes = _TIE_BREAK_NODES if self._options.target_gap else math.inf
            ties = self._search(second, deadline, most_nodes)
            self._known.append(ties.best or proof.best)
            if not ties.closed and ties.cause and ties.cause != OUT_OF_BRANCHES:
                self._tie_endings.append(ties.cause)
        return replace(proof, best=self._known[-1])

    def _best_known(self, goal: Goal) -> Candidate | None:
        return goal.best_of(self._known)

    def _result(self, goal: Goal, proof: Proof) -> LayerSchedule:
        assert proof.best
        best, value = proof.best, goal.value(proof.best.cost)
        notes: tuple[str, ...] = ()
        floor = roofline(self._space)
        if contradicts(value, proof.bound):
            notes = (report_contradiction(best.workload.name, value, proof.bound),)
            proof = Proof(best, goal.value(floor), closed=False)
        bound = min(value, math.ceil(proof.bound) if goal.objective == "latency" else proof.bound)
        proved = proof.closed or value <= bound * (1 + self._options.target_gap)
        status: Status = "optimal" if proved else "feasible"
        return replace(
            self._mapped(best, status, value, bound),
            objective=goal.objective,
            notes=notes,
            roofline=(floor.energy_pj, floor.cycles),
        )

    def _mapped(self, best: Candidate, status: Status, value: float, bound: float | None) -> LayerSchedule:
        padded = best.workload if best.workload.sizes != self._space.workload.sizes else None
        return self._schedule(status, best.mapping, best.cost, value, bound, padded=padded)

    def _failure(self, goal: Goal, proof: Proof) -> LayerSchedule:
        if proof.closed:
            reason, ended_early = self._why_infeasible(goal)
            return self._schedule("infeasible", reason=reason, _ended_early=ended_early)
        return self._schedule("time_limit", bound=proof.bound, reason=no_mapping(proof.cause))

    def _why_infeasible(self, goal: Goal) -> Explanation:
        if goal.limits == Figures() or proved_infeasible(self._space, self._deadline):
            return explain(self._space, self._deadline)
        return Explanation(f"No mapping meets {' and '.join(goal.budgets())}.")

    def _front(self, limits: Figures) -> tuple[tuple[LayerSchedule, ...], tuple[str, ...]]:
        """The least energy, then the least energy of anything faster, and so on until nothing is faster."""
        front: list[LayerSchedule] = []
        notes: list[str] = []
        while True:
            goal = Goal("energy", limits)
            proof = self._prove(goal, self._deadline.part(0.5))
            if proof.best is None:
                break
            cost = proof.best.cost
            front = [point for point in front if point.cost and point.cost.energy_pj < cost.energy_pj]
            front.append(self._result(goal, proof))
            if front[-1].status == "feasible" and not proof.closed:
                notes.append(gap_note(proof.cause, "The search for a point of the Pareto front"))
            limits = replace(limits, cycles=math.ceil(cost.cycles / (1 + self._options.target_gap)) - 1)
        if not proof.closed:
            notes.append(f"The Pareto front may lack its fast end: {proof.cause}.")
        return tuple(reversed(front)), tuple(dict.fromkeys(notes))
