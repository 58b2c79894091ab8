"""The choice of groups in a user's hands: to read, change and solve."""

from __future__ import annotations

import difflib
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pulp

from cosa_lattice import limits
from cosa_lattice.errors import InputError
from cosa_lattice.milp import solver
from cosa_lattice.milp.changes import Changes
from cosa_lattice.milp.editable import EditableModel
from cosa_lattice.milp.formulation import Values, weighted_sum
from cosa_lattice.scheduling.fusion.formulation import GroupChoice
from cosa_lattice.scheduling.fusion.results import FusedSchedule
from cosa_lattice.scheduling.fusion.search.members import weighted
from cosa_lattice.scheduling.fusion.search.network import price_for
from cosa_lattice.scheduling.fusion.search.network_path import Costs
from cosa_lattice.scheduling.fusion.search.setting import estimate, network_floor
from cosa_lattice.scheduling.fusion.search.spans import bits_of
from cosa_lattice.scheduling.fusion.solve import Fusion
from cosa_lattice.stopping import Deadline, IterationLimit, SearchLimit

_TOLERANCE = 1e-9


@dataclass(frozen=True)
class GroupCandidate:
    """One group that a plan may have, with what is resident in the buffer before it and after it.

    Attributes:
        layers: The names of its layers. Several run under shared loops.
        resident_before: The tensors that the group before it leaves in the buffer.
        resident_after: Those that it leaves there.
        variable: The binary that is 1 if the plan has it.
    """

    layers: tuple[str, ...]
    resident_before: tuple[str, ...]
    resident_after: tuple[str, ...]
    variable: pulp.LpVariable


class FusionModel(EditableModel[GroupChoice]):
    """The choice of a network's outermost groups, as `formulate_fusion` returns it. Add rows, and `solve`.

    The objective's weights are first bounds on the groups' costs. `solve` raises them, on a copy, by choosing
    the loops and solving the members of the groups that could be best.
    """

    def __init__(self, fusion: Fusion, finish: Callable[[FusedSchedule], FusedSchedule]) -> None:
        self._fusion, self._finish = fusion, finish
        arcs = fusion.arcs(IterationLimit(math.inf))
        limits.check(len(arcs.arcs), limits.FUSION_VARIABLES, "groups in a model of fusion")
        price = price_for(fusion.options.objective, network_floor(fusion.spans))
        own = [weighted(price, stage.energy_pj, 0) for stage in arcs.stages]
        super().__init__(GroupChoice(arcs, np.array([estimate(s.setting, price) for s in arcs.stages]) + own))
        layers = [node.name for node in fusion.graph.nodes]
        tensors = [array.name for array in fusion.spans.arrays(range(len(layers)))]
        self._candidates = tuple(
            GroupCandidate(
                tuple(layers[source.place : target.place]),
                tuple(tensors[bit] for bit in bits_of(source.held)),
                tuple(tensors[bit] for bit in bits_of(target.held)),
                use,
            )
            for (source, target, _), use in zip(arcs.arcs, self._formulation.use, strict=True)
        )

    @property
    def candidates(self) -> tuple[GroupCandidate, ...]:
        """Every group that a plan may have at its outermost level, each with its variable."""
        return self._candidates

    def together(self, *layers: str) -> pulp.LpAffineExpression:
        """An expression that is 1 if these layers run under one shared loop, and otherwise 0.

        Args:
            *layers: The names of nodes of the graph. For one, it says whether that shares a loop at all.
        """
        for name in layers:
            _known(name, self._fusion.graph.places, "layer")
        return _sum(each for each in self.candidates if len(each.layers) > 1 and {*layers} <= {*each.layers})

    def resident(self, tensor: str) -> pulp.LpAffineExpression:
        """An expression that is 1 if the first group that uses a tensor leaves all of it in the buffer.

        Args:
            tensor: The name of the layer that writes it, or of an input of the network.
        """
        graph = self._fusion.graph
        array = graph.tensors[_known(tensor, graph.tensors, "tensor")]
        first = [graph.nodes[access.node].name for access in (array.writer, *array.readers) if access][:1]
        return _sum(
            each for each in self.candidates if tensor in each.resident_after and first[0] in each.layers
        )

    def solve(self, *, jobs: int | None = None) -> FusedSchedule:
        """The best plan that meets the rows, with a bound on all that do. The variables then hold that plan.

        A later call uses the members' solves again.

        Args:
            jobs: The number of processes; by default one a core, at most 4.

        Raises:
            InputError: The objective or a `path` row was changed, or a binary was loosened.
        """
        changes = self._changes()
        _refuse_what_cannot_be_honoured(changes)
        finder = _UnderRows(self._formulation, changes, deadline := Deadline(self._fusion.options.time_limit))
        values: Values = {}
        try:
            result, path = self._fusion.solve_by(finder, deadline, jobs)
            found = finder.values(path) if path else {}
            changes.require_met(found)
            values = found
        finally:
            self._hold(values)
        return self._finish(result)


def _sum(candidates: Iterable[GroupCandidate]) -> pulp.LpAffineExpression:
    return weighted_sum((each.variable, 1) for each in candidates)


def _known(name: str, names: Iterable[str], kind: str) -> str:
    if name not in (names := list(names)):
        close = difflib.get_close_matches(str(name), names, n=1)
        raise InputError(
            f"the graph has no {kind} named {name}" + (f"; did you mean {close[0]}?" if close else "")
        )
    return name


def _refuse_what_cannot_be_honoured(changes: Changes) -> None:
    if changes.objective_changed:
        raise InputError(
            "the objective of a fusion model cannot be changed, as `solve` finds its weights; add rows"
        )
    for name in (*changes.edited_rows, *changes.removed_rows):
        raise InputError(f"row {name} makes the groups a plan, so it cannot be changed or removed")
    for name in filter(changes.loosens_variable, changes.edited_variables):
        raise InputError(f"{name} is a binary; its bounds can only be tightened")


class _UnderRows:
    """Finds the best path that meets a user's rows. HiGHS is asked only if the shortest path breaks one."""

    def __init__(self, formulation: GroupChoice, changes: Changes, deadline: Deadline) -> None:
        self._arcs, self._deadline = formulation.arcs, deadline
        self._working = formulation.copy()
        self._use = [self._working.own(use) for use in formulation.use]
        self._names = [use.name for use in formulation.use]
        self._rows = [changes.now.rows[name] for name in changes.added_rows]
        bounds = [changes.now.variables[name].bounds for name in self._names]
        self._needed = {name for name, (low, _) in zip(self._names, bounds, strict=True) if low > 0}
        self._has_own_variables = bool(changes.added_variables)
        barred = {name for name, (_, high) in zip(self._names, bounds, strict=True) if high < 1}
        for row in self._rows if not self._has_own_variables else ():
            if min(row.weights.values(), default=0) > 0:
                barred |= {
                    name for name, weight in row.weights.items() if weight > row.limits.high + _TOLERANCE
                }
        self._barred = np.array([name in barred for name in self._names])
        self._solutions: dict[tuple[int, ...], Values] = {}

    def __call__(self, costs: Costs) -> tuple[float, list[int]]:
        """A bound on the cost of every path that meets the rows, and the best of them."""
        least, path = self._arcs.shortest_path(costs, self._barred)
        values = {self._names[arc]: 1.0 for arc in path}
        meets = self._needed <= values.keys() and all(row.holds(values, _TOLERANCE) for row in self._rows)
        if not path or (meets and not self._has_own_variables):
            return least, path
        unit, lengths = least or 1.0, self._arcs.lengths(costs)
        if any(name in self._needed for name, n in zip(self._names, lengths, strict=True) if n == math.inf):
            return math.inf, []
        terms = list(zip(self._use, (lengths / unit).tolist(), strict=True))
        self._working.problem.setObjective(weighted_sum(term for term in terms if term[1] < math.inf))
        fixed = {use.name: 0.0 for use, weight in terms if weight == math.inf}
        outcome = solver.solve(self._working.problem, self._deadline, absolute_gap=_TOLERANCE, fixed=fixed)
        if outcome.status == "infeasible":
            return math.inf, []
        if outcome.status != "optimal" or outcome.bound is None:
            raise SearchLimit
        path = [arc for arc, name in enumerate(self._names) if outcome.values[name] > 0.5]
        self._solutions[tuple(path)] = outcome.values
        return max(least, outcome.bound * unit), path

    def values(self, path: Iterable[int]) -> Values:
        """Every variable's value on a path that this has returned."""
        on = tuple(path)
        return self._solutions.get(on) or dict.fromkeys(self._names, 0.0) | {self._names[a]: 1.0 for a in on}
