"""Solves a true-cost model that a user has changed."""

from __future__ import annotations

import math
from dataclasses import replace

import pulp

from cosa_lattice.milp.changes import Changes
from cosa_lattice.milp.formulation import Values
from cosa_lattice.milp.transfer import objective_of
from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.scheduling.data.constraints import MinUtilisation
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.editing.completion import Completion
from cosa_lattice.scheduling.editing.rules import Rules, true_cost_rules, why_unmet
from cosa_lattice.scheduling.formulations.true_cost.model import TrueCost
from cosa_lattice.scheduling.mapspace.partial_mapping import PartialMapping
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.scheduling.search.endings import gap_note
from cosa_lattice.scheduling.search.goal import Candidate, Goal
from cosa_lattice.scheduling.search.infeasibility import Explanation, explain, proved_infeasible
from cosa_lattice.scheduling.search.layer import LayerSearch
from cosa_lattice.scheduling.search.outer_approximation import OuterApproximation
from cosa_lattice.scheduling.search.proof import EXACT, Proof
from cosa_lattice.scheduling.search.tree_search import LeastCost
from cosa_lattice.stopping import Deadline

_LARGEST_LOG = 700


class EditedSearch(LayerSearch):
    """One layer's searches, over the model as the user left it.

    Nothing outside the model proposes a mapping, and no dimensions are merged, since either could pass over
    the user's rows. Raises `InputError` for a change that cannot be honoured.
    """

    def __init__(
        self, space: Mapspace, options: Options, model: TrueCost, changes: Changes, deadline: Deadline
    ) -> None:
        rules = self._rules(model, changes)
        rules.check(changes)
        # The budgets are rows of the model, which the user may have changed.
        super().__init__(space, replace(options, max_cycles=None, max_energy=None), deadline)
        self.model, self.changes = model, changes
        rules_kept = list(model.space.constraints)
        if "minimum_utilisation" in changes.loosened:
            rules_kept = [rule for rule in rules_kept if not isinstance(rule, MinUtilisation)]
        self.allowed = model.space.under(rules_kept)
        """The mapspace that the model may now choose from."""
        self._completion = Completion(model, changes, rules)
        self.values: dict[Mapping, Values] = {}
        """What `admit` gave for each mapping that has been the best."""

    def result(self) -> LayerSchedule:
        """The best mapping under the model's rows and objective, with its bound, or why there is none."""
        if not self.changes.objective_changed:
            return super().result()
        proof = _OwnObjective(self, self._options.target_gap).run(self._deadline, self._most_nodes)
        bound = self.changes.now.objective.sense * proof.bound if math.isfinite(proof.bound) else None
        if proof.best is None:
            return replace(self._failure(Goal("edp"), proof), bound=bound, objective="custom")
        value = self.changes.now.objective.value(self.values[proof.best.mapping])
        result = self._mapped(proof.best, "optimal" if proof.closed else "feasible", value, bound)
        notes = () if proof.closed else (gap_note(proof.cause),)
        return replace(result, objective="custom", notes=notes)

    def admit(self, found: Candidate, point: Values) -> Values | None:
        """The values of the variables at a mapping, if it meets the user's rows at its true cost."""
        return self._completion.complete(found, point, self._deadline)

    def _rules(self, model: TrueCost, changes: Changes) -> Rules:
        return true_cost_rules(model, changes)

    def _start(self, goal: Goal, deadline: Deadline) -> None:
        pass

    def _search(self, goal: Goal, deadline: Deadline, most_nodes: float) -> Proof:
        if deadline.passed:
            return Proof(self._best_known(goal), goal.value(self.model.floor), False, deadline.cause)
        search = _LeastCost(self, goal, self._best_known(goal), self._options.target_gap)
        proof = search.run(deadline, most_nodes)
        return replace(proof, bound=max(proof.bound, goal.value(self.model.floor)))

    def _why_infeasible(self, goal: Goal) -> Explanation:
        if proved_infeasible(self.allowed, self._deadline):
            return explain(self.allowed, self._deadline)
        changed = self.changes.rows
        budgets = self.model.budgets
        as_built = Figures(
            math.inf if "energy_limit" in changed else budgets.energy_pj,
            math.inf if "cycle_limit" in changed else budgets.cycles,
        )
        return Explanation(why_unmet(self.changes, Goal("edp", as_built).budgets()))


class _LeastCost(LeastCost):
    """The least true cost, among the mappings that meet the user's rows."""

    def __init__(self, edited: EditedSearch, goal: Goal, best: Candidate | None, gap: float) -> None:
        super().__init__(edited.model, edited.allowed, goal, best, gap, edited.changes.mentioned)
        self._edited = edited

    def _finish(self, found: Candidate, partial: PartialMapping, values: Values) -> Candidate | None:
        admitted = self._edited.admit(found, values)
        if admitted is None:
            return None
        self._edited.values[found.mapping] = admitted
        return found


class _OwnObjective(OuterApproximation):
    """The best value of the user's objective.

    It is searched in units of its largest weight, without its constant, and negated if it is maximised.
    """

    def __init__(self, edited: EditedSearch, gap: float) -> None:
        super().__init__(edited.model, edited.allowed, gap, edited.changes.mentioned)
        self._edited, self._objective, self._value = edited, edited.changes.now.objective, math.inf
        weights = self._objective.weights
        self._unit = max(map(abs, weights.values()), default=1.0)
        on_costs = [abs(weights[each.name]) for each in self.model.cost_logarithms if each.name in weights]
        self._log_weight = min(on_costs, default=self._unit)
        problem = self.refinement.problem
        problem.setObjective(
            (objective_of(problem) - self._objective.constant) * (problem.sense / self._unit)
        )
        problem.sense = pulp.LpMinimize

    def _offer(self, found: Candidate, partial: PartialMapping, values: Values) -> bool:
        legal = allowed(self._space_at(values), found.mapping)
        admitted = self._edited.admit(found, values) if legal else None
        if admitted is None:
            return False
        sense, constant = self._objective.sense, self._objective.constant
        value = sense * self._objective._replace(constant=0).value(admitted)
        if value >= self._value:
            return False
        self._edited.values[found.mapping] = admitted
        self.best, self._value = found, value
        # The gap holds for the objective itself, and for the cost that it may be the logarithm of.
        allowed_gap = min(self._log_weight * math.log1p(self.gap), self.gap * abs(value + sense * constant))
        self._proved_when_closed = value - allowed_gap + sense * constant
        self.cutoff = (value - max(allowed_gap, EXACT * max(self._unit, abs(value)))) / self._unit
        self.refinement.tighten(Figures(*map(self._ceiling, self.model.cost_logarithms)))
        return True

    def _bound(self, objective: float) -> float:
        return objective * self._unit + self._objective.sense * self._objective.constant

    def _ceiling(self, log_cost: pulp.LpVariable) -> float:
        """The most that a cost can be in a mapping that beats the best, with all else at its least."""
        weights, _, sense = self._objective
        if log_cost.name not in weights:
            return math.inf
        variables = self._edited.changes.now.variables
        others = [(name, sense * weight) for name, weight in weights.items() if name != log_cost.name]
        least = sum(min(weight * bound for bound in variables[name].bounds) for name, weight in others)
        most = (self._value - least) / (sense * weights[log_cost.name])
        return math.exp(most) if most < _LARGEST_LOG else math.inf
