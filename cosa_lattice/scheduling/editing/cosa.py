"""Solves a CoSA model that a user has changed."""

from __future__ import annotations

from dataclasses import replace

from cosa_lattice.errors import InputError
from cosa_lattice.milp.changes import Changes, RowData
from cosa_lattice.milp.formulation import Values, family_of
from cosa_lattice.scheduling.cost.legality import faults
from cosa_lattice.scheduling.editing.completion import within
from cosa_lattice.scheduling.editing.rules import cosa_rules, listed, unmet
from cosa_lattice.scheduling.formulations.cosa import Cosa
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.scheduling.search.cosa import optimum, solved, unsolved, why_infeasible
from cosa_lattice.scheduling.search.infeasibility import proved_infeasible
from cosa_lattice.stopping import Deadline

_TOLERANCE = 1e-7


def solve_edited_cosa(
    model: Cosa, changes: Changes, space: Mapspace, gap: float, deadline: Deadline
) -> tuple[LayerSchedule, Values]:
    """The result of the model as the user left it, and the values of its variables.

    Raises `InputError` for a change that cannot be honoured, or that makes the optimum an illegal mapping.
    """
    cosa_rules(model, changes).check(changes)
    outcome = optimum(model, gap, deadline)
    weights, constant, sense = changes.now.objective
    if not outcome.found:
        why_not = _why_infeasible(model, changes, space, deadline) if outcome.status == "infeasible" else ""
        result = unsolved(space, outcome, why_not)
    else:
        on_mesh = model.mentions_layout(changes.mentioned)
        mapping = model.decode(outcome.values, with_layout=on_mesh).mapping(model.space)
        mapping = mapping or model.decode(outcome.values, with_layout=True).mapping(model.space)
        assert mapping
        broken = _broken(changes, outcome.values)
        if found := faults(space, mapping):
            raise InputError(
                f"the change to {listed(broken or changes.rows)} cannot be honoured: the model's optimum is "
                f"then an illegal mapping, as {found[0]}. Change the accelerator, and formulate again"
            )
        value = constant + sum(weight * outcome.values[name] for name, weight in weights.items())
        result = solved(space, mapping, value, outcome.bound, gap, sense)
        still_met = [n for n in changes.loosened if n not in broken and family_of(n) not in model.CUTS]
        if still_met:
            note = f"Loosening {listed(still_met)} gained nothing. Cuts and bounds may imply the same limit."
            result = replace(result, notes=(*result.notes, note))
    return replace(result, objective="custom") if changes.objective_changed else result, outcome.values


def _broken(changes: Changes, values: Values) -> list[str]:
    """The loosened rows and bounds that a solution would not meet as they were built."""
    built, broken = changes.built, []
    for name in changes.loosened:
        row = built.rows[name] if name in built.rows else RowData({name: 1}, built.variables[name].bounds)
        total = sum(weight * values.get(variable, 0) for variable, weight in row.weights.items())
        if not within(total, row.limits, _TOLERANCE):
            broken.append(name)
    return broken


def _why_infeasible(model: Cosa, changes: Changes, space: Mapspace, deadline: Deadline) -> str:
    if not changes.loosened and proved_infeasible(model.space, deadline):
        return why_infeasible(model, space, deadline)
    return f"No mapping meets {unmet(changes)}."
