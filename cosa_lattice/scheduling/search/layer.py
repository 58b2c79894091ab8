"""Least energy, latency or EDP for one layer, with its ties, budgets, padding and Pareto front."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.formulations.true_cost.model import TrueCost
from cosa_lattice.scheduling.mapspace.padding import padded_space
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.scheduling.search.goal import Candidate, Goal
from cosa_lattice.scheduling.search.hill_climb import first_mapping
from cosa_lattice.scheduling.search.infeasibility import explain, proved_infeasible
from cosa_lattice.scheduling.search.outer_approximation import Proof, minimise
from cosa_lattice.status import Status
from cosa_lattice.stopping import Deadline

# Where the first goal is only met within a gap, settling its ties exactly is not worth a long search.
_TIE_BREAK_NODES = 1000
_NODES_WITHOUT_LIMIT = 8000
_SHORT_OF_TIME = 10.0
_LEAST_CLIMB_SECONDS = 0.05
_CUT_SHORT = "The proof stopped at its limit on branches. With a time limit, it uses that instead."


def goal_of(options: Options) -> Goal:
    return Goal(options.objective, Figures(options.max_energy or math.inf, options.max_cycles or math.inf))


class Optimiser:
    """`amend` adds a user's own rows to each model."""

    def __init__(
        self, space: Mapspace, options: Options, amend: Callable[[TrueCost], None] | None = None
    ) -> None:
        self._unpadded, self._options, self._amend = space, options, amend
        self._space = padded_space(space) if options.pad else space
        self._deadline = Deadline(options.time_limit)
        open_ended = options.time_limit is None and options.target_gap > 0
        self._most_nodes = _NODES_WITHOUT_LIMIT if open_ended else math.inf
        self._schedule = partial(LayerSchedule, accelerator=space.accelerator, objective=options.objective)
        self._known: list[Candidate] = []

    def result(self) -> LayerSchedule:
        goal = goal_of(self._options)
        deadline = self._deadline.part(0.3 if self._options.pareto else 1)
        if self._amend is None:
            self._start(goal, deadline)
        proof = self._prove(goal, deadline)
        if proof.best is None:
            return self._failure(goal, proof)
        cut_short = self._most_nodes < math.inf and not deadline.passed
        front, notes = self._front(goal.limits) if self._options.pareto else ((), ())
        # A point of the front can beat the first answer, within the gap.
        result = self._result(goal, replace(proof, best=self._best_known(goal)) if front else proof)
        if result.status == "feasible" and proof.obstacle:
            notes = (f"The bound is a roofline: {proof.obstacle}.", *notes)
        elif result.status == "feasible" and cut_short:
            notes = (_CUT_SHORT, *notes)
        return replace(result, front=front, notes=notes)

    def _best_known(self, goal: Goal) -> Candidate | None:
        admitted = [known for known in self._known if goal.admits(known.cost)]
        return min(admitted, key=lambda known: goal.rank(known.cost), default=None)

    def _start(self, goal: Goal, deadline: Deadline) -> None:
        # The tree search finds better mappings than a climb does, but later.
        sweeps = 1 if deadline.remaining < _SHORT_OF_TIME else 0
        if first := first_mapping(
            self._unpadded, goal, Deadline(max(deadline.remaining, _LEAST_CLIMB_SECONDS)), sweeps
        ):
            self._known.append(first)
        if self._space.sizes != self._unpadded.sizes:
            self._minimise(self._unpadded, goal, deadline.part(0.5))

    def _minimise(
        self, space: Mapspace, goal: Goal, deadline: Deadline, most_nodes: float = math.inf
    ) -> Proof:
        start = self._best_known(goal)
        gap, most_nodes = self._options.target_gap, min(most_nodes, self._most_nodes)
        proof = minimise(space, goal, start, gap, deadline, amend=self._amend, most_nodes=most_nodes)
        if proof.best:
            self._known.append(proof.best)
        return proof

    def _prove(self, goal: Goal, deadline: Deadline) -> Proof:
        proof = self._minimise(self._space, goal, deadline)
        if proof.best and (second := goal.tie_break(proof.best.cost)):
            most_nodes = _TIE_BREAK_NODES if self._options.target_gap else math.inf
            return replace(
                proof, best=self._minimise(self._space, second, deadline, most_nodes).best or proof.best
            )
        return proof

    def _result(self, goal: Goal, proof: Proof) -> LayerSchedule:
        assert proof.best
        workload, best = self._space.workload, proof.best
        value = goal.value(best.cost)
        bound = min(value, math.ceil(proof.bound) if goal.objective == "latency" else proof.bound)
        proved = proof.closed or value <= bound * (1 + self._options.target_gap)
        status: Status = "optimal" if proved else "feasible"
        padded = best.workload if best.workload.sizes != workload.sizes else None
        return self._schedule(
            workload, status, best.mapping, best.cost, value, bound, padded=padded, objective=goal.objective
        )

    def _failure(self, goal: Goal, proof: Proof) -> LayerSchedule:
        workload = self._space.workload
        if not proof.closed:
            reason = f"No mapping was found{f': {proof.obstacle}' if proof.obstacle else ' in time'}."
            return self._schedule(workload, "time_limit", bound=proof.bound, reason=reason)
        if (goal.limits == Figures() and not self._amend) or proved_infeasible(self._space, self._deadline):
            return self._schedule(workload, "infeasible", reason=explain(self._space, self._deadline))
        limits = [(goal.limits.cycles, "cycles"), (goal.limits.energy_pj, "pJ")]
        broken = [f"the budget of {limit:,} {unit}" for limit, unit in limits if limit < math.inf]
        broken += ["the constraints added to the model"] if self._amend else []
        return self._schedule(workload, "infeasible", reason=f"No mapping meets {' and '.join(broken)}.")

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
        notes = (
            () if proof.closed else ("The search was cut short, so the Pareto front may lack its fast end.",)
        )
        return tuple(reversed(front)), notes
