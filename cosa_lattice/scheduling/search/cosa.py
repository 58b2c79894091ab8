"""Solves CoSA's formulation for one layer, and checks and costs what comes back."""

from __future__ import annotations

import math
import warnings
from dataclasses import replace
from functools import partial

import pulp

from cosa_lattice import milp
from cosa_lattice.errors import SolverWarning
from cosa_lattice.milp.formulation import Values, value_of
from cosa_lattice.milp.transfer import SolverError, objective_of, unit_of
from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.cost.model import cost_of
from cosa_lattice.scheduling.cost.proxy import proxy_of
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.options import Options, Weights
from cosa_lattice.scheduling.formulations.common.model import ModelTooLarge
from cosa_lattice.scheduling.formulations.cosa import Cosa
from cosa_lattice.scheduling.mapspace.equal_shares import with_equal_shares
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.mapspace.too_many import TooMany
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.scheduling.search.contradiction import report_contradiction
from cosa_lattice.scheduling.search.endings import gap_note, no_mapping
from cosa_lattice.scheduling.search.goal import Goal
from cosa_lattice.scheduling.search.hill_climb import first_mapping
from cosa_lattice.scheduling.search.infeasibility import Explanation, explain, proved_infeasible, tight_share
from cosa_lattice.stopping import OUT_OF_BRANCHES, Deadline

# On models this small, these cost HiGHS more time than they save.
_OPTIONS = {
    "mip_allow_restart": False,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_root_reduced_cost": False,
    # One word too many in a large buffer is a very small step in logarithms.
    "mip_feasibility_tolerance": 1e-9,
}
_TOLERANCE = 1e-6
_ROUNDING = 1e-12  # of a value, which large weights can put beyond any absolute tolerance
_NODES_WITHOUT_LIMIT = 20_000
# For the small solves and the climb that turn what a search has found into a result, once its time is up.
_GRACE_SECONDS = 0.1


def schedule_by_cosa(space: Mapspace, options: Options, deadline: Deadline) -> LayerSchedule:
    """Builds and solves the model of a mapspace. Where that fails, the result is from hill climbing."""
    try:
        model = Cosa(space, options.weights, deadline.part(0.6))
        return solve_cosa(model, space, options.target_gap, deadline)[0]
    except (ModelTooLarge, SolverError) as error:
        if isinstance(error, SolverError):
            warnings.warn(f"layer {space.workload.name}: {error}", SolverWarning, stacklevel=2)
        return without_solver(
            space, options.weights, str(error), deadline, sweeps=int(options.time_limit != 0)
        )


def solve_cosa(model: Cosa, space: Mapspace, gap: float, deadline: Deadline) -> tuple[LayerSchedule, Values]:
    """The result of a model as it was built from `space`, and the values of its variables."""
    outcome = optimum(model, gap, deadline)
    if outcome.status == "infeasible":
        reason, ended_early = why_infeasible(model, space, deadline)
        return _schedule(space)("infeasible", reason=reason, _ended_early=ended_early), {}
    mapping, values = _mapping(model, outcome.values) if outcome.found else None, outcome.values
    cause = why_stopped(deadline)
    if not (mapping and allowed(model.space, mapping)):
        if outcome.found:
            cause = "HiGHS's solution is no legal mapping, and is dropped"
            warnings.warn(f"layer {space.workload.name}: {cause}", SolverWarning, stacklevel=2)
        first = first_mapping(model.space, Goal("latency"), Deadline(_GRACE_SECONDS), sweeps=1)
        if first is None:
            return unsolved(space, outcome, cause), {}
        mapping, values = first.mapping, model.encode(first.mapping)
    value = proxy_of(space, mapping).weighted(model.weights)
    return solved(model, space, mapping, value, outcome.bound, gap, cause), values


def without_solver(
    space: Mapspace, weights: Weights, cause: str, deadline: Deadline, sweeps: int
) -> LayerSchedule:
    """The result where HiGHS has no part, for `cause`: a mapping from hill climbing, and no bound."""
    climb = Deadline(max(deadline.remaining, _GRACE_SECONDS))
    first = first_mapping(with_equal_shares(space), Goal("latency"), climb, sweeps)
    if first is None:
        return _schedule(space)("time_limit", reason=no_mapping(cause))
    value = proxy_of(space, first.mapping).weighted(weights)
    cost = cost_of(space.accelerator, space.workload, first.mapping)
    return _schedule(space)("feasible", first.mapping, cost, value, notes=(gap_note(cause),))


def why_stopped(deadline: Deadline) -> str:
    """The limit that has ended `optimum`, if its outcome leaves a gap."""
    return OUT_OF_BRANCHES if deadline.remaining == math.inf else deadline.cause


def _mapping(model: Cosa, values: Values) -> Mapping | None:
    try:
        return model.decode(values).mapping(model.space)
    except TooMany:
        return model.decode(values, with_layout=True).mapping(model.space)


def optimum(model: Cosa, gap: float, deadline: Deadline) -> milp.Outcome:
    """HiGHS's solution of the problem as it stands, in which Traf has the value of its mapping."""
    limit = {"mip_max_nodes": _NODES_WITHOUT_LIMIT} if deadline.remaining == math.inf else {}
    outcome = milp.solve(model.problem, deadline, gap=gap, options=_OPTIONS | limit)
    mapping = model.decode(outcome.values, with_layout=True).mapping(model.space) if outcome.found else None
    if (
        not mapping
        or value_of(model.traf, outcome.values) <= proxy_of(model.space, mapping).traf + _TOLERANCE
    ):
        return outcome
    # Where the objective does not press on Traf, the rows let it overstate. So it breaks the tie.
    working = model.copy()
    problem = working.problem
    minimised = problem.sense * objective_of(problem) / _unit(model)
    working.add_rows("no_worse", [(("objective",), minimised <= value_of(minimised, outcome.values) + 1e-9)])
    problem.sense = pulp.LpMinimize
    problem.setObjective(working.own(model.traf))
    fixed = {x.name: round(outcome.values[x.name]) for places in model.X.values() for x in places.values()}
    least = milp.solve(problem, Deadline(deadline.remaining + _GRACE_SECONDS), fixed=fixed, options=_OPTIONS)
    return replace(outcome, values=least.values or outcome.values)


def solved(
    model: Cosa, space: Mapspace, mapping: Mapping, value: float, bound: float | None, gap: float, cause: str
) -> LayerSchedule:
    """The result for a legal mapping, with this value under the model's objective. `cause` explains a gap."""
    sense, tolerance = model.problem.sense, _TOLERANCE * _unit(model)
    notes: tuple[str, ...] = ()
    if bound is not None and sense * (bound - value) > tolerance + _TOLERANCE * abs(value):
        notes = (report_contradiction(space.workload.name, value, bound),)
        bound = None
    if bound is not None and sense * (value - bound) <= tolerance + _ROUNDING * abs(value):
        bound = value
    status = "optimal" if bound is not None and abs(value - bound) <= gap * abs(value) else "feasible"
    if status == "feasible" and not notes:
        notes = (gap_note(cause),)
    cost = cost_of(space.accelerator, space.workload, mapping)
    return _schedule(space)(status, mapping, cost, value, bound, notes=notes)


def unsolved(space: Mapspace, outcome: milp.Outcome, why_not: str) -> LayerSchedule:
    """The result where there is no mapping: none was found, or there is none, for the reason `why_not`."""
    if outcome.status == "infeasible":
        return _schedule(space)("infeasible", reason=why_not)
    return _schedule(space)("time_limit", bound=outcome.bound, reason=no_mapping(why_not))


def why_infeasible(model: Cosa, space: Mapspace, deadline: Deadline) -> Explanation:
    """Why the model, as it was built from `space`, has no solution."""
    if proved_infeasible(space, deadline):
        return explain(space, deadline)
    exists = "A mapping exists, but " if first_mapping(space, Goal("latency"), deadline, sweeps=0) else ""
    return Explanation(
        f"{exists}CoSA's formulation has no solution: it keeps every tensor that is not bypassed, in equal "
        f"shares of a level{tight_share(model.space)}. The objectives edp, energy and latency choose both."
    )


def _unit(model: Cosa) -> float:
    return unit_of(weight for _, weight in objective_of(model.problem).items())


def _schedule(space: Mapspace) -> partial[LayerSchedule]:
    return partial(LayerSchedule, space.workload, accelerator=space.accelerator, objective="cosa")
