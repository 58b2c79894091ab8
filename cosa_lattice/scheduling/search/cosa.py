"""Solves CoSA's formulation for one layer, and checks and costs what comes back."""

from __future__ import annotations

from functools import partial

from cosa_lattice import milp
from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.cost.model import cost_of
from cosa_lattice.scheduling.formulations.cosa import Cosa
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.scheduling.search.goal import Goal
from cosa_lattice.scheduling.search.hill_climb import first_mapping
from cosa_lattice.scheduling.search.infeasibility import explain, proved_infeasible
from cosa_lattice.stopping import Deadline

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
_EXACT = 1e-6


def solve_proxy(
    model: Cosa, space: Mapspace, gap: float, deadline: Deadline, *, amended: bool = False
) -> LayerSchedule:
    """`space` is the one that the model was built from. `amended` says that a user has added rows."""
    workload = space.workload
    result = partial(LayerSchedule, accelerator=space.accelerator, objective="cosa")
    outcome = milp.solve(model.builder.problem, deadline, gap=gap, options=_OPTIONS)
    if outcome.status == "infeasible":
        return result(workload, "infeasible", reason=_why_infeasible(model, space, deadline, amended))
    mapping = model.draft(outcome.values).mapping(model.space) if outcome.found else None
    if not (mapping and allowed(model.space, mapping)):
        first = None if amended else first_mapping(model.space, Goal("latency"), Deadline(0.05), sweeps=1)
        if first is None:
            return result(workload, "time_limit", bound=outcome.bound, reason="No mapping was found in time.")
        mapping = first.mapping
    value, bound = model.value(mapping), outcome.bound
    if bound is not None and value - bound <= _EXACT:
        bound = value
    proved = bound is not None and value - bound <= gap * abs(value)
    cost = cost_of(space.accelerator, workload, mapping)
    return result(workload, "optimal" if proved else "feasible", mapping, cost, value, bound)


def _why_infeasible(model: Cosa, space: Mapspace, deadline: Deadline, amended: bool) -> str:
    if proved_infeasible(space, deadline):
        return explain(space, deadline)
    if amended and not proved_infeasible(model.space, deadline):
        return "No mapping meets the constraints added to the model."
    return (
        "CoSA's formulation has no solution: it keeps every tensor that is not bypassed, in equal shares, "
        f"while the other objectives choose both. {explain(model.space, deadline)}"
    )
