"""Which changes to a scheduling model can be honoured. The others are refused by name."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from cosa_lattice.errors import InputError
from cosa_lattice.milp.changes import Changes, RowData
from cosa_lattice.milp.formulation import family_of
from cosa_lattice.scheduling.formulations.cosa import Cosa
from cosa_lattice.scheduling.formulations.true_cost.model import TrueCost

_MAPPING_VARIABLES = ("n", "size", "keep", "on_x", "along_x")
_LIMITS = (
    "fanout",
    "mesh",
    "tile_fits",
    "capacity",
    "factor_range",
    "spatial_order",
    "split",
    "macs_in_use",
    "fanout_primes",
    "tile_primes",
)
# Nothing else in the true-cost model is derived from these.
_STANDALONE = ("energy_limit", "cycle_limit", "minimum_utilisation")
_MOST_NAMED = 5


@dataclass(frozen=True)
class Rules:
    """What a user may change in one model.

    A mapping decides the values of the `exact` variables. The rows hold a `one_sided` one only from below
    (1) or only from above (-1), so it has its true value only when it is pushed against them. The families in
    `tightened` may be made tighter, and those in `loosened` looser or be removed.
    """

    exact: Collection[str]
    one_sided: Mapping[str, int]
    tightened: Collection[str]
    loosened: Collection[str]

    def check(self, changes: Changes) -> None:
        """Raises `InputError` for the first change that cannot be honoured."""
        for name in sorted(newly_used(changes) & changes.built.variables.keys()):
            if not (name in self.exact or name in self.one_sided or changes.built.variables[name].integer):
                raise InputError(
                    f"variable {name} cannot be used or bounded: it only serves to make the model linear, "
                    "and does not track its figure. Use log_factor, keeps, orders, log_energy or log_cycles"
                )
        for name in changes.edited_variables:
            self._check_variable(name, changes)
        for name in (*changes.edited_rows, *changes.removed_rows):
            self._check_built_row(name, changes)
        for name in changes.added_rows:
            self._check_row(name, changes.now.rows[name])
        if changes.objective_changed:
            weights, _, sense = changes.now.objective
            self._check_direction("the objective", {name: sense * weight for name, weight in weights.items()})

    def _check_variable(self, name: str, changes: Changes) -> None:
        before, after = changes.built.variables[name], changes.now.variables[name]
        if before.integer != after.integer:
            raise InputError(f"variable {name} cannot change between integer and continuous")
        if after.bounds.high < before.bounds.high:
            self._check_direction("a new upper bound", {name: 1})
        if after.bounds.low > before.bounds.low:
            self._check_direction("a new lower bound", {name: -1})
        if changes.loosens_variable(name) and name not in self.one_sided:
            raise InputError(f"variable {name} cannot get wider bounds: {_DERIVED}")

    def _check_built_row(self, name: str, changes: Changes) -> None:
        before, after, family = changes.built.rows[name], changes.now.rows.get(name), family_of(name)
        if family not in {*self.tightened, *self.loosened}:
            raise InputError(
                f"row {name} cannot be changed or removed: it defines what the model's variables mean, and "
                "every mapping is checked and costed without the solver. Add a row or set an objective of "
                "your own, or change the accelerator and formulate again"
            )
        if changes.loosens_row(name) and family not in self.loosened:
            raise InputError(f"row {name} cannot be loosened or removed: {_DERIVED}")
        if after is None or (after.weights == before.weights and _contains(after, before)):
            return
        if family not in self.tightened:
            raise InputError(
                f"row {name} can be loosened or removed, but not made tighter: the model would then "
                "overstate the cost of some mappings. Add a row of your own"
            )
        self._check_row(name, after)

    def _check_row(self, name: str, row: RowData) -> None:
        what = f"row {name}"
        if row.limits.high < math.inf:
            self._check_direction(what, row.weights)
        if row.limits.low > -math.inf:
            self._check_direction(what, {each: -weight for each, weight in row.weights.items()})

    def _check_direction(self, what: str, weights: Mapping[str, float]) -> None:
        """Checks a weighted sum that is minimised, or limited from above."""
        for name, weight in weights.items():
            if weight * self.one_sided.get(name, 0) < 0:
                cost = name if self.one_sided[name] > 0 else f"traffic (through {name})"
                raise InputError(
                    f"{what} asks for more {cost}, which the model bounds only from below. Minimise it, or "
                    "give it an upper limit with <=; it cannot be maximised, or limited with >= or =="
                )


_DERIVED = (
    "the model's other variables, bounds and tables were derived from that limit. Change the accelerator or "
    "its constraints, and formulate again"
)


def true_cost_rules(model: TrueCost, changes: Changes) -> Rules:
    """A change may rule mappings out, or choose among them. It may not alter what a mapping costs."""
    served = [words for traffic in model.traffic for words in traffic.log_served.values()]
    return Rules(
        exact={name for name in changes.built.variables if family_of(name) in _MAPPING_VARIABLES},
        one_sided={variable.name: 1 for variable in (*model.cost_variables(), *served)},
        tightened={*_LIMITS, *_STANDALONE},
        loosened={*model.CUTS, *_STANDALONE},
    )


def cosa_rules(model: Cosa, changes: Changes) -> Rules:
    """Any change is solved as it stands, but for those to the rows that define a loop order's reuse."""
    free_loops = {loop.log_size.name: -1 for order in model.orders for loop in order.free_loops}
    families = {*model.CONSTRAINTS, *model.CUTS} - {"one_order", "free_loop"}
    return Rules(
        exact=changes.built.variables.keys() - free_loops.keys(),
        one_sided=free_loops,
        tightened=families - {"prescribed_order", "order_gains"},
        loosened=families,
    )


def newly_used(changes: Changes) -> set[str]:
    """The variables that are new, or have a new weight, bound or place in the objective."""
    used = {*changes.added_variables, *changes.edited_variables}
    for name in (*changes.added_rows, *changes.edited_rows):
        before = changes.built.rows[name].weights if name in changes.built.rows else {}
        used |= {
            each for each, weight in changes.now.rows[name].weights.items() if before.get(each) != weight
        }
    return used | set(changes.now.objective.weights if changes.objective_changed else ())


def listed(names: Sequence[str]) -> str:
    """Some names of rows and variables, for a message."""
    others = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + others


def why_unmet(changes: Changes, budgets: Sequence[str] = ()) -> str:
    """Why a model that had solutions as it was built has none now."""
    for name in changes.added_rows:
        if not changes.now.rows[name].weights:
            return (
                f"Row {name} cannot hold, as it has no variable. A loop or a bypass is a constant where the "
                "accelerator leaves no choice, and so is every bypass in CoSA's model."
            )
    unmet = "the constraints added to the model"
    if edited := [*changes.edited_rows, *changes.edited_variables]:
        unmet = (
            f"the rows and bounds added to the model or changed in it ({listed(edited + changes.added_rows)})"
        )
    return f"No mapping meets {' and '.join([*budgets, unmet])}."


def _contains(outer: RowData, inner: RowData) -> bool:
    return outer.limits.low <= inner.limits.low and inner.limits.high <= outer.limits.high
