"""The model of a batch in a user's hands: to read, change, solve and export."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pulp

from cosa_lattice import milp
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment, RequestClass
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.formulations.base import AllocationFormulation, named_requests_add_up
from cosa_lattice.allocation.formulations.descriptions import Descriptions, NodeConfiguration, NodeHolding
from cosa_lattice.allocation.formulations.exact import NOT_EXACT, exact_formulation, export_formulation
from cosa_lattice.allocation.options import check_choice, check_limits
from cosa_lattice.allocation.plan.build import build_plan
from cosa_lattice.allocation.results import Plan, Policy
from cosa_lattice.allocation.search import greedy
from cosa_lattice.allocation.search.user_model import solve_user_model
from cosa_lattice.allocation.tuning import DEFAULT_TUNING, Tuning
from cosa_lattice.errors import InputError
from cosa_lattice.milp.changes import Range, RowData, VariableData
from cosa_lattice.milp.editable import EditableModel
from cosa_lattice.milp.formulation import Values
from cosa_lattice.result import PathLike
from cosa_lattice.stopping import Deadline, interrupts_deferred, stop_requested


class AllocationModel(EditableModel[AllocationFormulation]):
    """One batch's MILP, as `formulate_allocation` returns it. Change `problem` in place, and `solve`.

    It is the configuration model where configurations can be listed, and otherwise the pool model with a
    pool for each node. Its objective is the policy's own measure.
    """

    def __init__(
        self,
        batch: Batch,
        policy: Policy = "count",
        notes: Sequence[str] = (),
        warnings: Sequence[str] = (),
        tuning: Tuning = DEFAULT_TUNING,
    ) -> None:
        check_choice("policy", policy, Policy)
        self._batch, self._order, self._fifo = batch, RequestOrder(batch), greedy.fifo(batch)
        super().__init__(exact_formulation(self._order, self._fifo, policy, tuning, no_spare=True))
        self._policy, self._notes = policy, tuple(notes)
        self._warnings = tuple(warnings) if self._formulation.exact else (*warnings, NOT_EXACT)
        self._descriptions = Descriptions(self._formulation)
        self._meanings: dict[str, str] = {}

    def served(self, request: str) -> pulp.LpAffineExpression:
        """How many are served of the requests that ask for the same as this one, at the same priority.

        Args:
            request: The name of any one of them.
        """
        return self._formulation.weighted_served({c.index: 1 for c in self._class_of(request).siblings})

    def serves(self, request: str) -> pulp.LpVariable:
        """A binary variable that is 1 if this very request is served, for use in any row or objective.

        The first call for a class adds a variable for each of its requests, and the row that adds them up.

        Args:
            request: The request's name.
        """
        request_class = self._class_of(request)
        if len(request_class.siblings) > 1:
            raise InputError(
                f"{request} has alternatives or a quota, so it has no one variable; use `served`"
            )
        if request_class.index not in self._formulation.serves:
            self._tell_apart(request_class)
        return self._formulation.serves[request_class.index][
            request_class.members.index(self._places[request])
        ]

    def pieces(self, request: str) -> dict[str, int]:
        """How many of each piece a request has, under the labels that `configurations` and `holdings` use.

        Terms that mean the same on this cluster are one piece, with the label of the first.

        Args:
            request: The request's name.
        """
        return self._descriptions.counted(self._class_of(request).demand.pieces)

    @property
    def configurations(self) -> tuple[NodeConfiguration, ...] | None:
        """Each `nodes_f_k` variable, with its nodes and what each holds. None in the pool model."""
        return self._descriptions.configurations

    @property
    def holdings(self) -> tuple[NodeHolding, ...] | None:
        """Each `holds_p_i` variable, with its node and its piece. None in the configuration model."""
        return self._descriptions.holdings

    def describe(self, variable: pulp.LpVariable | str) -> str:
        """What one of the model's own variables counts, in words.

        Args:
            variable: The variable, or its name. The name of a `resources` row gives its node, resource and
                unit.
        """
        name = variable if isinstance(variable, str) else variable.name
        if name not in self._meanings and (name in self._built.variables or name in self._built.rows):
            self._meanings = {each.name: words for each, words in self._descriptions.meanings()}
            self._meanings |= self._descriptions.resource_rows()
        if name not in self._meanings:
            raise InputError(f"the model made no variable named {name}")
        return self._meanings[name]

    def solve(
        self, time_limit: float | None = None, gap: float = 0.0, *, goals_in_order: bool = True
    ) -> Plan:
        """Solves `problem` as it stands, and returns the checked plan. The variables then hold the solution.

        Under the policy's objective, the goals are met in strict order. Under an objective of your own, the
        status speaks of that objective and the plan's `bound` is None. With no solution, the plan serves
        nothing and the variables hold None.

        Args:
            time_limit: Seconds after which the best solution so far is taken. Reading `problem` as it stands
                is never cut short.
            gap: The fraction of the bound within which a solution counts as optimal.
            goals_in_order: If False, even the policy's objective is solved once, whatever the priorities.

        Raises:
            InputError: A change cannot be honoured, because the solution would be no legal plan.
        """
        check_limits(time_limit, gap)
        with interrupts_deferred():
            deadline = Deadline(time_limit)
            values: Values = {}
            try:
                changes = self._changes()
                in_order = goals_in_order and not changes.objective_changed
                answer, values = solve_user_model(self._formulation, changes, deadline, gap, in_order)
            finally:
                self._hold(values)
            plan = build_plan(self._order, answer, self._fifo, "milp", self._policy, deadline)
            warnings = (*self._warnings, *plan.warnings)
            notes = (*self._notes, *plan.notes, *self._notes_on(plan, in_order))
            return replace(plan, interrupted=stop_requested(), notes=notes, warnings=warnings)

    def export(self, path: PathLike) -> None:
        """Writes `problem` as it stands.

        Under the policy's objective with several priorities, it is solved first, and the file holds the
        higher priorities at the values that they reach.

        Args:
            path: A file whose name ends in `.lp` or `.mps`.
        """
        if self._changes().objective_changed:
            milp.export(self.problem, Path(path))
        else:
            export_formulation(self._formulation, self._best_assignment, Path(path))

    def __repr__(self) -> str:
        return f"<AllocationModel of {len(self._batch.requests):,} requests, by {self._policy}>"

    def _notes_on(self, plan: Plan, goals_in_order: bool) -> Iterator[str]:
        if not goals_in_order and len({each.priority for each in self._batch.classes}) > 1:
            yield "priorities were not kept in order; to keep them, bound the `reached_` variables"
        if plan.status == "infeasible":
            yield "your changes leave the model no solution, so nothing is served"
            if "earlier_goal.0" in self.rows:
                yield "the row earlier_goal.0 asks for as many requests as FIFO serves; you may remove it"

    def _best_assignment(self) -> Assignment:
        with self._values_kept():
            return solve_user_model(self._formulation, self._changes(), Deadline(), 0.0, True)[0].assignment

    @cached_property
    def _places(self) -> dict[str, int]:
        return {
            request.name: options[0]
            for request, options in zip(self._batch.requests, self._batch.options_of, strict=True)
        }

    def _class_of(self, request: str) -> RequestClass:
        if request not in self._places:
            raise InputError(f"the batch has no request named {request}")
        return self._batch.class_of[self._places[request]]

    def _tell_apart(self, request_class: RequestClass) -> None:
        """Adds a class's `serves` variables and their row, as part of the model and not as changes."""
        model, index = self._formulation, request_class.index
        model.serves[index] = [model.counter(f"serves_{place}", 1) for place in request_class.members]
        if any(each.varValue is not None for each in model.reached.values()):
            # The last solve served the class in input order.
            for place, z in enumerate(model.serves[index]):
                z.varValue = float(place < sum(y.varValue or 0 for y in model.served_of_class[index]))
        model.add_rows("named", named_requests_add_up(model, [index]))
        binaries = dict.fromkeys((z.name for z in model.serves[index]), VariableData(Range(0, 1), True))
        weights = dict.fromkeys(binaries, 1.0) | {y.name: -1.0 for y in model.served_of_class[index]}
        rows = {**self._built.rows, f"named.{index}": RowData(weights, Range(0, 0))}
        self._built = replace(self._built, rows=rows, variables={**self._built.variables, **binaries})
