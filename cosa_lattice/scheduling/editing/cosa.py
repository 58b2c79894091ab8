"""Solves a CoSA model that a user has changed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from cosa_lattice.errors import InputError
from cosa_lattice.milp.changes import Changes
from cosa_lattice.milp.formulation import Values, family_of, value_of
from cosa_lattice.scheduling.cost.legality import faults
from cosa_lattice.scheduling.cost.proxy import proxy_of
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.editing.rules import cosa_rules, listed, why_unmet
from cosa_lattice.scheduling.formulations.cosa import Cosa
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.results import LayerSchedule, SolvedObjective
from cosa_lattice.scheduling.search.cosa import optimum, solved, unsolved, why_infeasible, why_stopped
from cosa_lattice.scheduling.search.infeasibility import proved_infeasible
from cosa_lattice.stopping import Deadline

_TOLERANCE = 1e-6
_DERIVED = {
    "tile_fits": ("tile_primes", "factor_range"),
    "fanout": ("fanout_primes", "macs_in_use", "factor_range"),
    "mesh": ("fanout", "one_axis", "fanout_primes", "macs_in_use"),
    "split": ("one_axis",),
    "spatial_order": ("one_axis",),
    "factor_range": ("fanout", "fanout_primes", "macs_in_use"),
}
"""For a family, the others that were worked out from the same limit."""


def solve_edited_cosa(
    model: Cosa, changes: Changes, space: Mapspace, gap: float, deadline: Deadline
) -> tuple[LayerSchedule, Values]:
    """The result of the model as the user left it, and the values of its variables.

    Raises `InputError` for a change that cannot be honoured, or that makes the optimum an illegal mapping.
    """
    cosa_rules(model, changes).check(changes)
    outcome = optimum(model, gap, deadline)
    if outcome.found:
        mapping = _legal_mapping(model, changes, space, outcome.values)
        value = changes.now.objective.value(outcome.values)
        result = solved(model, space, mapping, value, outcome.bound, gap, why_stopped(deadline))
        if (excess := value_of(model.traf, outcome.values) - proxy_of(space, mapping).traf) > _TOLERANCE:
            note = f"Under your changes the model counts a Traf that is {excess:.3g} above the mapping's own."
            result = replace(result, notes=(*result.notes, note))
    else:
        why_not = (
            _why_infeasible(model, changes, space, deadline)
            if outcome.status == "infeasible"
            else why_stopped(deadline)
        )
        result = unsolved(space, outcome, why_not)
    objective: SolvedObjective = "custom" if changes.objective_changed else "cosa"
    return replace(result, objective=objective, notes=(*result.notes, *_limits_left(changes))), outcome.values


def _legal_mapping(model: Cosa, changes: Changes, space: Mapspace, values: Values) -> Mapping:
    mapping = model.decode(values, with_layout=model.mentions_layout(changes.mentioned)).mapping(model.space)
    mapping = mapping or model.decode(values, with_layout=True).mapping(model.space)
    found = faults(space, mapping) if mapping else ["its spatial loops do not fit a fan-out"]
    if found or mapping is None:
        built = changes.built.rows
        broken = [name for name in changes.loosened if name in built and not built[name].holds(values, 1e-7)]
        raise InputError(
            f"the change to {listed(broken or changes.rows)} cannot be honoured: the model's optimum is "
            f"then an illegal mapping, as {found[0]}. Change the accelerator, and formulate again"
        )
    return mapping


def _limits_left(changes: Changes) -> Iterator[str]:
    """A note for each family that was loosened, while other parts of the model still follow its old limit."""
    present = {family_of(name) for name in changes.now.rows}
    for family, derived in _DERIVED.items():
        if loosened := [name for name in changes.loosened if family_of(name) == family]:
            left = [each for each in derived if each in present]
            rows = f", as do the rows of {listed(left)}" if left else ""
            yield (
                f"{listed(loosened)} may not be loosened in full: which variables the model has follows the "
                f"old limit{rows}. For the whole gain, change the accelerator and formulate again."
            )


def _why_infeasible(model: Cosa, changes: Changes, space: Mapspace, deadline: Deadline) -> str:
    if not changes.loosened and proved_infeasible(model.space, deadline):
        return why_infeasible(model, space, deadline).reason
    return why_unmet(changes)
