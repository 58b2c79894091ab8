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
from cosa_lattice.scheduling.search.contradiction import report_contradiction
from cosa_lattice.scheduling.search.goal import Candidate, Goal
from cosa_lattice.scheduling.search.hill_climb import first_mapping
from cosa_lattice.scheduling.search.infeasibility import explain, proved_infeasible
from cosa_lattice.scheduling.search.least_cost import minimise
from cosa_lattice.scheduling.search.outer_approximation import Proof
from cosa_lattice.status import Status
from cosa_lattice.stopping import Deadline

# Where the first goal is only met within a gap, settling its ties exactly is not worth a long search.
_TIE_BREAK_NODES = 1000
_NODES_WITHOUT_LIMIT = 8000
_SHORT_OF_TIME = 10.0
_LEAST_CLIMB_SECONDS = 0.05
_ROUNDING = 1e-6
_CUT_SHORT = "The proof stopped at its limit on branches. With a time limit, it uses that instead."


class LayerSearch:
    """The searches that one layer takes: for its objective, then for its ties, then for its front."""

    def __init__(self, space: Mapspace, options: Options) -> None:
        self._unpadded, self._options = space, options
        self._space = padded_space(space) if options.pad else space
        self._deadline = Deadline(options.time_limit)
        open_ended = options.time_limit is None and options.target_gap > 0
        self._most_nodes = _NODES_WITHOUT_LIMIT if open_ended else math.inf
        self._schedule = partial(
            LayerSchedule, space.workload, accelerator=space.accelerator, objective=options.objective
        )
        self._known: list[Candidate] = []

    def result(self) -> LayerSchedule:
        """The layer's best mapping and its bound, or why it has none."""
        goal = Goal.of(self._options)
        deadline = self._deadline.part(0.3 if self._options.pareto else 1)
        self._start(goal, deadline)
        proof = self._prove(goal, deadline)
        if proof.best is None:
            return self._failure(goal, proof)
        notes = self._why_open(proof, deadline)
        front, front_notes = self._front(goal.limits) if self._options.pareto else ((), ())
        # A point of the front can beat the first answer, within the gap.
        result = self._result(goal, replace(proof, best=self._best_known(goal)) if front else proof)
        notes = notes if result.status == "feasible" else ()
        return replace(result, front=front, notes=(*result.notes, *notes, *front_notes))

    def _start(self, goal: Goal, deadline: Deadline) -> None:
        """Finds mappings to beat: by hill climbing, and with padding the best that has none."""
        # The tree search finds better mappings than a climb does, but later.
        sweeps = 1 if deadline.remaining < _SHORT_OF_TIME else 0
        climb = Deadline(max(deadline.remaining, _LEAST_CLIMB_SECONDS))
        if first := first_mapping(self._unpadded, goal, climb, sweeps):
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
            self._known.append(self._search(second, deadline, most_nodes).best or proof.best)
        return replace(proof, best=self._known[-1])

    def _best_known(self, goal: Goal) -> Candidate | None:
        return goal.best_of(self._known)

    def _why_open(self, proof: Proof, deadline: Deadline) -> tuple[str, ...]:
        """A note for a proof that is left with a gap, unless the deadline is the cause."""
        if proof.obstacle:
            return (f"The bound is a roofline: {proof.obstacle}.",)
        return (_CUT_SHORT,) if self._most_nodes < math.inf and not deadline.passed else ()

    def _result(self, goal: Goal, proof: Proof) -> LayerSchedule:
        assert proof.best
        best, value = proof.best, goal.value(proof.best.cost)
        notes: tuple[str, ...] = ()
        if proof.bound > value * (1 + _ROUNDING):
            notes = (report_contradiction(best.workload.name, value, proof.bound),)
            proof = Proof(best, goal.value(roofline(self._space)), closed=False)
        bound = min(value, math.ceil(proof.bound) if goal.objective == "latency" else proof.bound)
        proved = proof.closed or value <= bound * (1 + self._options.target_gap)
        status: Status = "optimal" if proved else "feasible"
        return replace(self._mapped(best, status, value, bound), objective=goal.objective, notes=notes)

    def _mapped(self, best: Candidate, status: Status, value: float, bound: float | None) -> LayerSchedule:
        padded = best.workload if best.workload.sizes != self._space.workload.sizes else None
        return self._schedule(status, best.mapping, best.cost, value, bound, padded=padded)

    def _failure(self, goal: Goal, proof: Proof) -> LayerSchedule:
        if proof.closed:
            return self._schedule("infeasible", reason=self._why_infeasible(goal))
        reason = (
            f"No mapping was found: {proof.obstacle}." if proof.obstacle else "No mapping was found in time."
        )
        if not proof.obstacle and self._why_open(proof, self._deadline):
            reason = f"No mapping was found. {_CUT_SHORT}"
        return self._schedule("time_limit", bound=proof.bound, reason=reason)

    def _why_infeasible(self, goal: Goal) -> str:
        if goal.limits == Figures() or proved_infeasible(self._space, self._deadline):
            return explain(self._space, self._deadline)
        return f"No mapping meets {' and '.join(goal.budgets())}."

    def _front(self, limits: Figures) -> tuple[tuple[LayerSchedule, ...], tuple[str, ...]]:
        """The least energy, then the least energy of anything faster, and so on until nothing is faster."""
        front: list[LayerSchedule] = []
        while True:
            goal = Goal("energy", limits)
            proof = self._prove(goal, self._deadline.part(0.5))
            if proof.best is None:
                break
            cost = proof.best.cost
            front = [point for point in front if point.cost and point.cost.energy_pj < cost.energy_pj]
            front.append(self._result(goal, proof))
            limits = replace(limits, cycles=math.ceil(cost.cycles / (1 + self._options.target_gap)) - 1)
        cut_short = "The search was cut short, so the Pareto front may lack its fast end."
        return tuple(reversed(front)), () if proof.closed else (cut_short,)
