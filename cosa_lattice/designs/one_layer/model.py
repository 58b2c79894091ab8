"""The model that `formulate_design` returns."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import cast

import pulp

from cosa_lattice.designs.one_layer.answer import Answers
from cosa_lattice.designs.one_layer.choices import Choices
from cosa_lattice.designs.one_layer.formulation import Limits, SizedTrueCost
from cosa_lattice.designs.one_layer.rules import design_rules, designs_meeting, rows_on_designs
from cosa_lattice.designs.one_layer.search import DesignGoal, EditedGridSearch, GridSearch
from cosa_lattice.designs.options import DesignOptions
from cosa_lattice.designs.results import Design
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.milp.changes import Changes
from cosa_lattice.milp.formulation import Values
from cosa_lattice.scheduling.data.options import Objective, Options
from cosa_lattice.scheduling.data.shapes import Shape
from cosa_lattice.scheduling.editing.models import CostedModel, require_among
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.stopping import Deadline
from cosa_lattice.sweeps.grid import Grid

_NO_AREA = "no part of some design has an area; give the parts `area_um2` or `macros`, or give a `technology`"


class DesignModel(CostedModel[SizedTrueCost]):
    """One layer's true-cost model over a grid, from `formulate_design`, with the design among its variables.

    Change `problem` and `solve`, as often as you like. It takes the changes that a `TrueCostModel` does, and
    rows and objectives in `chosen` and `log_area`.
    """

    def __init__(self, grid: Grid, shape: Shape, options: DesignOptions, remarks: Remarks) -> None:
        self._choices = choices = Choices(grid, replace(shape.workload, count=1))
        if not choices.least_area and (options.max_area or options.objective == "area"):
            raise InputError(f"the area cannot be limited or minimised, as {_NO_AREA}")
        self._objective = cast(Objective, options.objective)
        self._limits = Limits(math.inf, options.max_cycles or math.inf, options.max_area or math.inf)
        self._answers, space = Answers(choices, options, remarks), choices.optimistic_space()
        formulation = SizedTrueCost(choices, space, options.objective, self._limits)
        own = Options(options.schedule_objective, options.gap, options.time_limit)
        super().__init__(formulation, space, shape.names, own)

    def chosen(self, key: str) -> dict[str, pulp.LpAffineExpression]:
        """The values of a varied key, as they were typed, each with 1 if the design has it and 0 if not.

        Args:
            key: Its `LEVEL.KEY`, such as `Buffer.capacity`.
        """
        grid = self._choices.grid
        require_among(key, grid.names)
        at = grid.names.index(key)
        axis = next(place for place, keys in enumerate(grid.axes) if at in keys)
        found: dict[str, pulp.LpAffineExpression] = {}
        for place, on in self._formulation.hardware.chosen[axis].items():
            text = grid.variations[at].texts[place]
            found[text] = pulp.lpSum([found.get(text, 0), on])
        return found

    @property
    def log_area(self) -> pulp.LpAffineExpression:
        """The natural logarithm of the area in mm2. It can be minimised or given an upper limit."""
        if self._formulation.log_area is None:
            raise InputError(f"the model has no area, as {_NO_AREA}")
        return pulp.lpSum([self._formulation.log_area])

    def solve(self) -> Design:
        """Solves `problem` as it now stands, and leaves the solution in its variables.

        The mapping is checked and costed on the chosen design, without the solver. Figures are for one
        occurrence of the layer. Under an objective of your own, the result's `objective` is `custom`, and
        its value, bound and status are of that objective.
        """
        return self._answers.design(self._schedule(), self._changes())

    def _solve(self, changes: Changes, deadline: Deadline) -> tuple[LayerSchedule, Values]:
        model, edited = self._formulation, None
        design_rules(model, changes).check(changes)
        if (rows := rows_on_designs(model, changes)) is None:
            edited = EditedGridSearch(model, self._objective, self._options, changes, deadline)
            result = edited.result()
        elif (choices := designs_meeting(model, rows)).allowed.any():
            goal = DesignGoal(self._objective, Limits(cycles=self._limits.cycles), choices=choices)
            result = GridSearch(goal, rows, self._options, deadline).result()
        else:
            space = self._space
            result = LayerSchedule(
                space.workload, "infeasible", accelerator=space.accelerator, objective="edp"
            )
        if result.mapping is None or result.cost is None:
            return result, {}
        values = edited.values[result.mapping] if edited else model.true_values(result.mapping, result.cost)
        return replace(result, accelerator=self._choices.design(model.hardware.places_at(values))), values

    def __repr__(self) -> str:
        layer, designs = self._space.workload.name, self._choices.grid.size
        return f"<DesignModel of {layer!r} over {designs:,} designs, by {self._objective}>"
