"""Schedules one layer: in one call, or by way of a model that the user can add to."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import pulp

from cosa_lattice import milp
from cosa_lattice.errors import InputError
from cosa_lattice.milp.amendments import Baseline
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.constraints import LoopKind
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.formulations.cosa import Cosa
from cosa_lattice.scheduling.formulations.true_cost.model import TrueCost
from cosa_lattice.scheduling.mapspace.effort import AbandonedError, Effort
from cosa_lattice.scheduling.mapspace.padding import padded_space
from cosa_lattice.scheduling.mapspace.space import KINDS, Mapspace
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.scheduling.search.cosa import solve_proxy
from cosa_lattice.scheduling.search.layer import Optimiser, goal_of
from cosa_lattice.stopping import Deadline, interrupts_deferred

# Even a first mapping needs CoSA's model, which says who keeps what.
_LEAST_BUILD_SECONDS = 1.0


def schedule_layer(accelerator: Accelerator, workload: Workload, options: Options) -> LayerSchedule:
    space = Mapspace(accelerator, workload)
    if options.objective == "cosa":
        return _run(space, lambda: _by_proxy(space, options))
    return _run(space, lambda: Optimiser(space, options).result())


def _by_proxy(space: Mapspace, options: Options) -> LayerSchedule:
    deadline = Deadline(options.time_limit)
    try:
        model = Cosa(space, options.weights, Effort(Deadline(max(deadline.remaining, _LEAST_BUILD_SECONDS))))
    except AbandonedError as error:
        return LayerSchedule(
            space.workload,
            "time_limit",
            reason=f"No mapping was found: {error}.",
            accelerator=space.accelerator,
            objective="cosa",
        )
    return solve_proxy(model, space, options.target_gap, deadline)


def _run(space: Mapspace, solve: Callable[[], LayerSchedule]) -> LayerSchedule:
    start = time.monotonic()
    with interrupts_deferred():
        result = solve()
    waived = tuple(
        f"The layer is too small for this constraint, which is waived: {rule}." for rule in space.waived
    )
    return replace(result, seconds=time.monotonic() - start, notes=waived + result.notes)


class ScheduleModel:
    """One layer's formulation. Add constraints to `problem`, then `solve`, as often as you like."""

    def __init__(self, accelerator: Accelerator, workload: Workload, options: Options) -> None:
        self._space, self._options = Mapspace(accelerator, workload), options
        self._model = Cosa(self._space, options.weights) if options.objective == "cosa" else self._true_cost()
        self.problem: pulp.LpProblem = self._model.builder.problem
        self._baseline = Baseline(self.problem)

    def _true_cost(self) -> TrueCost:
        model = TrueCost(padded_space(self._space) if self._options.pad else self._space)
        goal = goal_of(self._options)
        model.aim(goal.objective, goal.limits)
        return model

    @property
    def variables(self) -> dict[str, pulp.LpVariable]:
        return {variable.name: variable for variable in self.problem.variables()}

    def log_factor(self, level: str, dimension: str, kind: LoopKind = "temporal") -> pulp.LpAffineExpression:
        """The natural logarithm of one loop's size, as a linear expression."""
        _require_among(dimension, list(self._space.sizes))
        _require_among(kind, list(KINDS))
        index = self._index(level)
        return pulp.lpSum(
            [
                self._model.tiling.log_loop(dimension, index, kind)
                if dimension in self._space.dimensions
                else 0
            ]
        )

    def keeps(self, level: str, tensor: str) -> pulp.LpAffineExpression:
        """1 if the level keeps the tensor and 0 if it is bypassed, as a linear expression."""
        _require_among(tensor, [each.name for each in self._space.workload.tensors])
        return pulp.lpSum([self._model.tiling.keep[tensor, self._index(level)]])

    def _index(self, level: str) -> int:
        _require_among(level, self._model.tiling.names)
        return self._space.accelerator.index(level)

    def solve(self) -> LayerSchedule:
        """A checked and costed mapping that obeys the added constraints too."""
        if self._baseline.objective_changed:
            raise InputError(
                "the model's objective was replaced; choose it with `objective` and `weights` instead"
            )
        space, options, model, amended = self._space, self._options, self._model, self._baseline.amended
        if isinstance(model, Cosa):
            deadline = Deadline(options.time_limit)
            return _run(
                space, lambda: solve_proxy(model, space, options.target_gap, deadline, amended=amended)
            )
        # A search adds rows that hold for its own goal only, so each works on a model of its own.
        return _run(space, lambda: Optimiser(space, options, self._amend if amended else None).result())

    def _amend(self, model: TrueCost) -> None:
        self._baseline.repeat_on(model.builder.problem)

    def export(self, path: str | Path, result: LayerSchedule | None = None) -> None:
        """Writes an LP or MPS file. A true-cost model is made exact at `result`, or else at its own."""
        problem = self.problem
        if isinstance(self._model, TrueCost):
            model = self._true_cost()
            self._amend(model)
            if cost := (result or self.solve()).cost:
                model.surround(cost)
            problem = model.builder.problem
        milp.export(problem, Path(path))


def formulate(accelerator: Accelerator, workload: Workload, options: Options) -> ScheduleModel:
    return ScheduleModel(accelerator, workload, options)


def _require_among(name: str, names: list[str]) -> None:
    if name not in names:
        raise InputError(f"{name} is not one of {', '.join(names)}")
