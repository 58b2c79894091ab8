"""The one model of a whole batch that users read, change and export."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from cosa_lattice import milp
from cosa_lattice.allocation.batch.pieces import Assignment
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.formulations.base import AllocationFormulation, goals_have_variables
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.configuration_model import ConfigurationModel
from cosa_lattice.allocation.formulations.enumeration import list_configurations
from cosa_lattice.allocation.formulations.objectives import (
    decisive_count,
    goals_of,
    primary_worth,
    required_minimums,
)
from cosa_lattice.allocation.formulations.pool_model import PoolModel
from cosa_lattice.allocation.formulations.pools import holdings, single_nodes
from cosa_lattice.allocation.results import Policy
from cosa_lattice.allocation.tuning import Tuning
from cosa_lattice.errors import InputError, InputWarning
from cosa_lattice.stopping import Deadline, SearchLimit

MOST_HOLDINGS = 1_000_000
MOST_PLACEMENTS = 200_000
NOT_EXACT = "some shapes have too many placements to list, so the model's optimum is only an upper bound"


def exact_formulation(
    order: RequestOrder, fifo: Assignment, policy: Policy, tuning: Tuning, no_spare: bool
) -> AllocationFormulation:
    """The configuration model if it can be listed, or else the pool model of single nodes.

    It maximises the policy's own measure, and has a `reached` variable for each goal.
    """
    model = _model(Candidates(order), tuning, no_spare)
    model.require(required_minimums(policy, order.batch, fifo))
    goals = goals_of(policy, order)
    model.reached = {
        goal: model.problem.add_variable(f"reached_{goal.name}", 0 if goal.floor == 0 else None)
        for goal in goals
    }
    model.add_rows("goal", goals_have_variables(model))
    model.problem.setObjective(model.weighted_served(primary_worth(goals)))
    if sum(goal.primary for goal in goals) > 1:
        model.objective_formula = "sum over c, d of v[g, c] * y[c, d]    for each goal g in turn"
    return model


def _model(candidates: Candidates, tuning: Tuning, no_spare: bool) -> AllocationFormulation:
    try:
        if candidates.batch.coupling_rules:
            raise SearchLimit
        # A user's row may rule out a configuration, and then those that it dominated are needed.
        listed = list_configurations(candidates, tuning.most_configurations, Deadline(), dominated=no_spare)
        return ConfigurationModel(listed, no_spare)
    except SearchLimit:
        nodes = single_nodes(candidates)
    if (size := holdings(nodes)) > MOST_HOLDINGS:
        raise InputError(
            f"the exact model would have over {size:,} variables, and the limit is {MOST_HOLDINGS:,}; "
            "allocate without an export, or use part of the cluster"
        )
    model = PoolModel(nodes, replace(tuning, most_placements=MOST_PLACEMENTS), no_spare)
    if not model.exact:
        warnings.warn(NOT_EXACT, InputWarning, stacklevel=3)
    return model


def export_formulation(model: AllocationFormulation, best: Callable[[], Assignment], path: Path) -> None:
    """Writes the model. With priorities, it holds the higher ones at their values in the `best` plan."""
    goals = list(model.reached)
    if earlier := goals[: max(0, decisive_count(goals) - 1)]:
        served, model = model.batch.served_by_class(best()), model.working_copy()
        model.require(goal.at(served) for goal in earlier)
    milp.export(model.problem, path)
