"""The models that `formulate_schedule` returns."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import pulp

from cosa_lattice import milp
from cosa_lattice.errors import InputError, Origin, SolverWarning
from cosa_lattice.milp.changes import Changes
from cosa_lattice.milp.editable import EditableModel
from cosa_lattice.milp.formulation import Values
from cosa_lattice.result import PathLike
from cosa_lattice.scheduling.cost.legality import disobeyed_notes
from cosa_lattice.scheduling.cost.narrowing import narrowed_sums
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.constraints import LoopKind
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.shapes import Shape
from cosa_lattice.scheduling.editing.cosa import solve_edited_cosa
from cosa_lattice.scheduling.editing.true_cost import EditedSearch
from cosa_lattice.scheduling.formulations.common.model import MappingModel, ModelTooLarge
from cosa_lattice.scheduling.formulations.cosa import Cosa
from cosa_lattice.scheduling.formulations.true_cost.lazy.refinement import Refinement
from cosa_lattice.scheduling.formulations.true_cost.model import TrueCost
from cosa_lattice.scheduling.mapspace.padding import padded_space
from cosa_lattice.scheduling.mapspace.space import KINDS, Mapspace
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.scheduling.search.cosa import solve_cosa
from cosa_lattice.scheduling.search.goal import Goal
from cosa_lattice.scheduling.search.layer import LayerSearch
from cosa_lattice.scheduling.solve import finished
from cosa_lattice.stopping import Deadline, SearchLimit, interrupts_deferred

_Model = TypeVar("_Model", bound=MappingModel)
_Costed = TypeVar("_Costed", bound=TrueCost)
# Once a search's time is up, the variables that its mapping leaves open have this long to get their values.
_COMPLETION_SECONDS = 0.5
_LEAST_EXPORT_SECONDS = 1.0


class LayerModel(EditableModel[_Model], ABC):
    """A MILP whose solutions spell a mapping of one layer."""

    def __init__(self, formulation: _Model, space: Mapspace, names: Sequence[str], options: Options) -> None:
        super().__init__(formulation)
        self._space, self._names, self._options = space, tuple(names), options

    def log_factor(self, level: str, dimension: str, kind: LoopKind = "temporal") -> pulp.LpAffineExpression:
        """The natural logarithm of one loop's size.

        Args:
            level: The name of the level that has the loop.
            dimension: The dimension that it runs over.
            kind: `temporal`, or `spatial` for the loop that is unrolled over the level's fan-out.
        """
        require_among(dimension, list(self._space.sizes))
        require_among(kind, KINDS)
        dimensions = [dimension] if dimension in self._space.dimensions else []
        return self._formulation.tiling.log_loops(dimensions, [self._index(level)], [kind])

    def keeps(self, level: str, tensor: str) -> pulp.LpAffineExpression:
        """1 if the level keeps the tensor, and 0 if the tensor bypasses it.

        Args:
            level: The level's name.
            tensor: The layer's name for the tensor. In CoSA's model the value is a constant: only the
                accelerator's `Keep` constraints change it.
        """
        require_among(tensor, [each.name for each in self._space.workload.tensors])
        return pulp.lpSum([self._formulation.tiling.keep[tensor, self._index(level)]])

    def orders(self, level: str) -> dict[tuple[str, ...], pulp.LpAffineExpression]:
        """The loop orders that the model chooses among at a level, each with 1 if it is chosen and 0 if not.

        Args:
            level: The level's name. Its orders are innermost first, and list loops of size 1 too. There is
                only one where the order makes no difference to the model.
        """
        patterns = self._formulation.orders[self._index(level)].patterns
        found: dict[tuple[str, ...], pulp.LpAffineExpression] = {}
        for pattern, on in patterns:
            found[pattern.order] = pulp.lpSum([found.get(pattern.order, 0), on])
        return found

    def _schedule(self) -> LayerSchedule:
        """The result of `problem` as it now stands, whose variables then hold the solution."""
        deadline = Deadline(self._options.time_limit)
        values: Values = {}
        try:
            changes = self._changes()
            with interrupts_deferred():
                result, decided = self._solve(changes, deadline)
                result = finished(result, self._space, deadline)
            if result.mapping:
                result, values = self._complete(result, decided, changes, deadline)
        finally:
            self._hold(values)
        space = Mapspace(result.accelerator, self._space.workload)
        notes = disobeyed_notes(space, result.mapping) if result.mapping else ()
        narrowed = narrowed_sums(result.accelerator, result.mapped_workload, result.cost)
        return replace(result, names=self._names, notes=(*result.notes, *notes, *narrowed))

    def export(self, path: PathLike) -> None:
        """Writes `problem` as it now stands to a file, for another solver.

        Args:
            path: A file that ends in .lp or .mps.
        """
        with self._values_kept():
            milp.export(self._exported(), Path(path))

    def _exported(
        self, result: LayerSchedule | None = None, deadline: Deadline | None = None
    ) -> pulp.LpProblem:
        """The problem that `export` writes. `result` is the model's own, if that is already known."""
        return self.problem

    @abstractmethod
    def _solve(self, changes: Changes, deadline: Deadline) -> tuple[LayerSchedule, Values]:
        """The result, and the values that it gives to some of the variables."""

    def _complete(
        self, result: LayerSchedule, decided: Values, changes: Changes, deadline: Deadline
    ) -> tuple[LayerSchedule, Values]:
        """The values of all the variables, given those that a result decides. It checks the result too."""
        outcome = milp.solve(self.problem, Deadline(deadline.remaining + _COMPLETION_SECONDS), fixed=decided)
        values = {**outcome.values, **decided}
        changes.require_met(values)
        if outcome.status == "infeasible":
            message = f"layer {result.name}: its mapping is no solution of the model, so the bound is dropped"
            warnings.warn(message, SolverWarning, stacklevel=3)
            result = replace(result, status="feasible", bound=None)
        if outcome.status == "time_limit":
            note = "Only the variables that the mapping decides hold values: the time limit was reached."
            result = replace(result, notes=(*result.notes, note))
        return result, values

    def _index(self, level: str) -> int:
        require_among(level, self._formulation.tiling.levels)
        return self._space.accelerator.index(level)


class ScheduleModel(LayerModel[_Model], ABC):
    """One layer's MILP, from `formulate_schedule`. Change `problem` and `solve`, as often as you like.

    You may add, edit and remove rows, change bounds, add variables, and set another objective. A change that
    cannot be honoured is refused by name when you solve.
    """

    def solve(self) -> LayerSchedule:
        """Solves `problem` as it now stands, and leaves the solution in its variables.

        The mapping is checked and costed without the solver. Under an objective of your own, the result's
        `objective` is `custom`, and its value, bound and status are of that objective.
        """
        return self._schedule()

    def __repr__(self) -> str:
        return f"<ScheduleModel of {self._space.workload.name!r}, by {self._options.objective}>"


class CosaModel(ScheduleModel[Cosa]):
    """CoSA's model of one layer, whose objective weighs `utilisation`, `compute` and `traffic`."""

    @property
    def utilisation(self) -> pulp.LpAffineExpression:
        """CoSA's Util: the base-2 logarithms of the tiles that are kept inside the global buffer, summed."""
        return pulp.lpSum([self._formulation.util])

    @property
    def compute(self) -> pulp.LpAffineExpression:
        """CoSA's Comp: the base-2 logarithm of the steps that the MACs take."""
        return pulp.lpSum([self._formulation.comp])

    @property
    def traffic(self) -> pulp.LpAffineExpression:
        """CoSA's Traf: the base-2 logarithms of each tensor's traffic from the global buffer, summed.

        It can be minimised or given an upper limit.
        """
        return pulp.lpSum([self._formulation.traf])

    def _solve(self, changes: Changes, deadline: Deadline) -> tuple[LayerSchedule, Values]:
        model, gap = self._formulation, self._options.target_gap
        if changes:
            result, values = solve_edited_cosa(model, changes, self._space, gap, deadline)
        else:
            result, values = solve_cosa(model, self._space, gap, deadline)
        if result.mapping is None:
            return result, {}
        # The variables follow the mapping, whose meshes may have been laid out afresh.
        layout = {each.name for mesh in model.meshes for each in mesh.variables}
        stale = set() if model.mentions_layout(changes.mentioned) else layout
        return result, model.encode(result.mapping) | {
            name: x for name, x in values.items() if name not in stale
        }


class CostedModel(LayerModel[_Costed], ABC):
    """A model that bounds the cost model from below."""

    @property
    def log_energy(self) -> pulp.LpAffineExpression:
        """The natural logarithm of the energy in pJ. It can be minimised or given an upper limit."""
        return pulp.lpSum([self._formulation.log_energy])

    @property
    def log_cycles(self) -> pulp.LpAffineExpression:
        """The natural logarithm of the cycles. It can be minimised or given an upper limit."""
        return pulp.lpSum([self._formulation.log_cycles])

    def _exported(
        self, result: LayerSchedule | None = None, deadline: Deadline | None = None
    ) -> pulp.LpProblem:
        """`problem` with tangents over each term's range, and exact at the mapping of its own `result`."""
        changes = self._changes()
        # Another solver may take a change that `solve` refuses.
        with suppress(InputError):
            result = result or self._solve(changes, Deadline(self._options.time_limit))[0]
        refinement = Refinement(self._formulation, changes.mentioned)
        refinement.cover(result.cost if result else None, deadline=deadline)
        return refinement.problem


class TrueCostModel(CostedModel[TrueCost], ScheduleModel[TrueCost]):
    """The true-cost model of one layer. Its objective is `log_energy`, `log_cycles` or their sum."""

    def _solve(self, changes: Changes, deadline: Deadline) -> tuple[LayerSchedule, Values]:
        model = self._formulation
        edited = EditedSearch(self._space, self._options, model, changes, deadline) if changes else None
        result = (edited or LayerSearch(self._space, self._options, deadline)).result()
        if result.mapping is None or result.cost is None:
            return result, {}
        return result, edited.values[result.mapping] if edited else model.true_values(
            result.mapping, result.cost
        )


def formulate(
    accelerator: Accelerator, shape: Shape, options: Options, deadline: Deadline | None = None
) -> CosaModel | TrueCostModel:
    """The model that `schedule_layer` would solve. Building it stops at the deadline."""
    space = Mapspace(accelerator, shape.workload)
    if options.objective == "cosa":
        return CosaModel(Cosa(space, options.weights, deadline), space, shape.names, options)
    goal = Goal.of(options)
    model = TrueCost(padded_space(space) if options.pad else space, goal.objective, goal.limits, deadline)
    return TrueCostModel(model, space, shape.names, options)


def export_solved(result: LayerSchedule, options: Options, path: Path) -> None:
    """Writes the model of a layer that has been solved under `options` to an LP or MPS file.

    Building it has a time limit of its own. Raises `InputError` if it is too large, or is not built in time.
    """
    deadline = Deadline(
        None if options.time_limit is None else max(options.time_limit, _LEAST_EXPORT_SECONDS)
    )
    try:
        model = formulate(result.accelerator, Shape(result.workload, result.names), options, deadline)
        problem = model._exported(result, deadline)
    except (ModelTooLarge, SearchLimit) as error:
        advice = "; give it longer" if deadline.passed else ""
        raise InputError(
            f"was not written: {str(error) or deadline.cause}{advice}", Origin(str(path))
        ) from None
    milp.export(problem, path)


def require_among(name: str, names: Sequence[str]) -> None:
    """Raises `InputError` unless a name is one of those that a model has."""
    if name not in names:
        raise InputError(f"{name} is not one of {', '.join(names)}")
