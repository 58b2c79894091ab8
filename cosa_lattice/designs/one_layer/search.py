"""The searches of one layer's model over a grid: as it was built, and as a user has changed it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from cosa_lattice.designs.one_layer.choices import AREA_SLACK, Choices, DesignCost, Places
from cosa_lattice.designs.one_layer.formulation import Limits, SizedTrueCost
from cosa_lattice.designs.one_layer.rules import design_rules
from cosa_lattice.milp.changes import Changes, RowData
from cosa_lattice.milp.formulation import weighted_sum
from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.cost.roofline import Figures, roofline
from cosa_lattice.scheduling.data.options import Objective, Options
from cosa_lattice.scheduling.editing.rules import Rules
from cosa_lattice.scheduling.editing.true_cost import EditedSearch
from cosa_lattice.scheduling.formulations.true_cost.model import TrueCost
from cosa_lattice.scheduling.mapspace.partial_mapping import PartialMapping
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search.goal import Candidate, Goal
from cosa_lattice.scheduling.search.hill_climb import first_mapping
from cosa_lattice.scheduling.search.infeasibility import Explanation
from cosa_lattice.scheduling.search.layer import LayerSearch
from cosa_lattice.scheduling.search.least_cost import minimise
from cosa_lattice.scheduling.search.proof import Proof
from cosa_lattice.scheduling.search.tree_search import SearchParts
from cosa_lattice.stopping import Deadline

AREA = cast(Objective, "area")


@dataclass(frozen=True)
class DesignGoal(Goal):
    """A goal among some designs, which may be their area. A bound on all of them has their least area."""

    limits: Limits = field(default_factory=Limits)
    choices: Choices = field(kw_only=True)

    def _area(self, cost: Cost | Figures) -> float:
        return cost.area_mm2 if isinstance(cost, DesignCost) else self.choices.least_area

    def value(self, cost: Cost | Figures) -> float:
        """The figure that is minimised."""
        return self._area(cost) if self.objective == AREA else super().value(cost)

    def admits(self, cost: Cost | Figures) -> bool:
        """Whether a cost is within the limits, and of one of the designs."""
        if isinstance(cost, DesignCost) and not self.choices.has(cost.places):
            return False
        return super().admits(cost) and self._area(cost) <= self.limits.area_mm2 * AREA_SLACK

    def rank(self, cost: Cost) -> tuple[float, ...]:
        """A sort key, best first. The smaller design breaks the last tie."""
        over, value, *ties = super().rank(cost)
        return over, value, *([cost.edp] if self.objective == AREA else []), *ties, self._area(cost)

    def ceiling(self, best: Cost | None, floor: Figures) -> Figures:
        """Energy and cycles that no better mapping passes. The area says nothing of them."""
        return self.limits if self.objective == AREA else super().ceiling(best, floor)

    def tie_break(self, best: Cost) -> Goal | None:
        """The search among those that tie with `best`: under the area, for the least EDP."""
        if self.objective == AREA:
            return replace(self, objective="edp", limits=replace(self.limits, area_mm2=self._area(best)))
        if second := super().tie_break(best):
            limits = replace(self.limits, energy_pj=best.energy_pj, cycles=best.cycles)
            return replace(self, objective=second.objective, limits=limits)
        return None


class _OnGrid(LayerSearch):
    """What both searches do otherwise than on one design."""

    goal: DesignGoal
    EFFORT = 5

    def _goal(self) -> Goal:
        return self.goal

    def _prove(self, goal: Goal, deadline: Deadline) -> Proof:
        if goal.objective != "edp" or roofline(self._space).energy_pj:
            return super()._prove(goal, deadline)
        # An energy of nothing has no logarithm, so a slow mapping that takes none would pass for a dear one.
        free = self._search(replace(goal, objective="energy"), deadline, self._most_nodes)
        self._known += [free.best] if free.best else []
        return super()._prove(goal, deadline) if free.bound else free

    def _why_infeasible(self, goal: Goal) -> Explanation:
        return Explanation("No design of the grid has a legal mapping.")


class GridSearch(_OnGrid, SearchParts):
    """The search of a model in which no more is changed than which designs it may choose.

    The goal has those designs, and `rows` are the rows on the binaries and the area that leave them.
    """

    def __init__(
        self, goal: DesignGoal, rows: Sequence[RowData], options: Options, deadline: Deadline
    ) -> None:
        super().__init__(goal.choices.optimistic_space(), options, deadline)
        self._choices, self.goal, self._rows = goal.choices, goal, rows

    def _first(self, goal: Goal, deadline: Deadline) -> Candidate | None:
        return self.climb(self._space, goal, None, deadline)

    def _search(self, goal: Goal, deadline: Deadline, most_nodes: float) -> Proof:
        gap = self._options.target_gap
        return minimise(self._space, goal, self._best_known(goal), gap, deadline, most_nodes, self)

    def model(self, space: Mapspace, goal: Goal, deadline: Deadline) -> TrueCost:
        """The model of the designs that are left, with the rows that leave them."""
        model = SizedTrueCost(self._choices, space, "edp", Limits(), deadline, break_symmetry=True)
        own = {each.name: each for each in model.problem.variables()}
        for weights, limits in self._rows:
            total = weighted_sum((own[name], weight) for name, weight in weights.items() if name in own)
            sides = [total >= limits.low] if limits.low > -math.inf else []
            sides += [total <= limits.high] if limits.high < math.inf else []
            model.add_rows("own", [((), side) for side in sides if len(total)])
        return model

    def climb(
        self, space: Mapspace, goal: Goal, best: Candidate | None, deadline: Deadline
    ) -> Candidate | None:
        """Climbs on the largest design and on the smallest."""
        choices, found = self._choices, [best]
        indices = np.flatnonzero(choices.allowed)
        by_area = indices[np.argsort(choices.table.area_mm2[indices], kind="stable")]
        for places in dict.fromkeys(map(choices.places_of, by_area[[-1, 0]])):
            own = choices.space(places, space)
            if first := first_mapping(own, _on_one_design(goal), deadline, sweeps=1):
                found.append(self._on_best_design(first, places, goal, deadline))
        return goal.best_of(found)

    def improve(
        self, space: Mapspace, found: Candidate, partial: PartialMapping, goal: Goal, deadline: Deadline
    ) -> Candidate:
        """Climbs on the mapping's own design, and then tries it on others."""
        assert isinstance(found.cost, DesignCost)
        climbed = super().improve(space, found, partial, _on_one_design(goal), deadline)
        return (
            goal.best_of([found, self._on_best_design(climbed, found.cost.places, goal, deadline)]) or found
        )

    def _on_best_design(self, found: Candidate, places: Places, goal: Goal, deadline: Deadline) -> Candidate:
        """A mapping on the design that suits it best, of those that changes to one axis at a time reach."""
        choices, waiting, tried = self._choices, [places], {places}
        best = replace(found, cost=choices.costed(places, found.cost))
        while waiting and not deadline.passed:
            for other in [each for each in choices.neighbours(waiting.pop()) if each not in tried]:
                tried.add(other)
                if allowed(space := choices.space(other, self._space), found.mapping):
                    cost = choices.costed(other, Candidate.of(space, found.mapping).cost)
                    if goal.rank(cost) < goal.rank(best.cost):
                        best, waiting = replace(found, cost=cost), [other]
        return best


class EditedGridSearch(_OnGrid, EditedSearch):
    """The search of a model as the user left it. Its limits are rows, so its goal has none."""

    def __init__(
        self,
        model: SizedTrueCost,
        objective: Objective,
        options: Options,
        changes: Changes,
        deadline: Deadline,
    ) -> None:
        super().__init__(model.space, options, model, changes, deadline)
        self.goal = DesignGoal(objective, choices=model.hardware.choices)

    def _rules(self, model: TrueCost, changes: Changes) -> Rules:
        return design_rules(model, changes)


def _on_one_design(goal: Goal) -> Goal:
    """What a mapping minimises where its design is settled."""
    return Goal("edp" if goal.objective == AREA else goal.objective, goal.limits)
