"""Which changes to a scheduling model can be honoured. The others are refused by name."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import pulp

from cosa_lattice.errors import InputError
from cosa_lattice.milp.changes import Changes, RowData
from cosa_lattice.milp.formulation import family_of
from cosa_lattice.scheduling.data.constraints import MinUtilisation, Split
from cosa_lattice.scheduling.formulations.cosa import Cosa
from cosa_lattice.scheduling.formulations.true_cost.model import TrueCost

WAIVABLE = {"minimum_utilisation": MinUtilisation, "spatial_order": Split, "split": Split}
"""The families of dataflow constraints from which nothing else in the true-cost model is derived."""
_SPELL_A_MAPPING = ("n", "size", "keep", "on_x", "along_x")
_LIMITS = (
    "fanout",
    "mesh",
    "tile_fits",
    "capacity",
    "factor_range",
    "macs_in_use",
    "fanout_primes",
    "tile_primes",
)
_BUDGETS = ("energy_limit", "cycle_limit")
_MOST_NAMED = 5


@dataclass(frozen=True)
class Rules:
    """What a user may change in one model.

    A mapping decides the values of the `exact` variables. The rows hold a `one_sided` one only from below
    (1) or only from above (-1), so it has its true value only when pressed that way. The families in
    `tightened` may be made tighter, and those in `loosened` looser or be removed. With `widened`, an exact
    variable may get wider bounds. `advice` names what rows and objectives should be written in.
    """

    exact: Collection[str]
    one_sided: Mapping[str, int]
    tightened: Collection[str]
    loosened: Collection[str]
    widened: bool
    advice: str

    def check(self, changes: Changes) -> None:
        """Raises `InputError` for the first change that cannot be honoured."""
        for name in changes.edited_variables:
            self._check_variable(name, changes)
        for name in (*changes.edited_rows, *changes.removed_rows):
            self._check_built_row(name, changes)
        for name in changes.added_rows:
            row = changes.now.rows[name]
            self._check_row(_row_name(name), row, row.weights, changes)
        if changes.objective_changed:
            weights, _, sense = changes.now.objective
            self._check_usable("the objective", weights, changes)
            self._check_pressed("the objective", {name: sense * weight for name, weight in weights.items()})

    def _check_variable(self, name: str, changes: Changes) -> None:
        before, after = changes.built.variables[name], changes.now.variables[name]
        if before.integer != after.integer:
            raise InputError(f"variable {name} cannot change between integer and continuous")
        self._check_usable("a changed bound", [name], changes)
        if after.bounds.high < before.bounds.high:
            self._check_pressed("a new upper bound", {name: 1})
        if after.bounds.low > before.bounds.low:
            self._check_pressed("a new lower bound", {name: -1})
        if name in self.exact and changes.loosens_variable(name) and not self.widened:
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
        either = before.weights.keys() | after.weights.keys()
        changed = sorted(each for each in either if before.weights.get(each) != after.weights.get(each))
        self._check_row(f"row {name}", after, changed, changes)

    def _check_row(self, what: str, row: RowData, new: Iterable[str], changes: Changes) -> None:
        self._check_usable(what, new, changes)
        if row.limits.high < math.inf:
            self._check_pressed(what, row.weights)
        if row.limits.low > -math.inf:
            self._check_pressed(what, {name: -weight for name, weight in row.weights.items()})

    def _check_usable(self, what: str, variables: Iterable[str], changes: Changes) -> None:
        for name in variables:
            if name in changes.built.variables and name not in self.exact and name not in self.one_sided:
                raise InputError(
                    f"{what} cannot use {name}: that variable only serves to make the model linear, and a "
                    f"mapping does not decide its value. Use {self.advice}; prescribe a loop order among the "
                    "accelerator's constraints"
                )

    def _check_pressed(self, what: str, weights: Mapping[str, float]) -> None:
        """The weighted sum is minimised, or limited from above."""
        for name, weight in weights.items():
            if weight * self.one_sided.get(name, 0) < 0:
                cost = name if self.one_sided[name] > 0 else f"the traffic that {name} saves on"
                raise InputError(
                    f"{what} asks for more of {cost}, which the model bounds only from below: it can be "
                    "minimised or given an upper limit, but not maximised or given a lower limit"
                )


_DERIVED = (
    "the model's other variables, bounds and tables were derived from that limit. Change the accelerator or "
    "its constraints, and formulate again"
)


def true_cost_rules(model: TrueCost, changes: Changes) -> Rules:
    """A change may rule mappings out, or choose among them. It may not alter what a mapping costs."""
    return Rules(
        exact={name for name in changes.built.variables if family_of(name) in _SPELL_A_MAPPING},
        one_sided={variable.name: 1 for variable in model.cost_variables()},
        tightened={*_LIMITS, *_BUDGETS, *WAIVABLE},
        loosened={*model.CUTS, *_BUDGETS, *WAIVABLE},
        widened=False,
        advice="log_factor, keeps, log_energy and log_cycles",
    )


def cosa_rules(model: Cosa, changes: Changes) -> Rules:
    """Any change is solved as it stands, but for those to how loop orders are chosen and credited."""
    free_loops = {loop.log_size.name: -1 for order in model.orders for loop in order.free_loops}
    orders = {
        on.name for order in model.orders for _, on in order.patterns if isinstance(on, pulp.LpVariable)
    }
    families = {*model.CONSTRAINTS, *model.CUTS} - {"one_order", "free_loop"}
    return Rules(
        exact=changes.built.variables.keys() - free_loops.keys() - orders,
        one_sided=free_loops,
        tightened=families - {"prescribed_order", "order_gains"},
        loosened=families,
        widened=True,
        advice="log_factor, utilisation, compute and traffic",
    )


def listed(names: Collection[str]) -> str:
    """Some names of rows and variables, for a message."""
    shown = [name for name in names if not name.startswith("_")][:_MOST_NAMED]
    if len(shown) == len(names):
        return ", ".join(shown)
    others = len(names) - len(shown)
    return f"{', '.join(shown)} and {others:,} more" if shown else f"{others:,} without a name"


def unmet(changes: Changes) -> str:
    """The changes that may be why a model has no solution, as the object of `No mapping meets`."""
    if not changes.edited_rows and not changes.edited_variables:
        return "the constraints added to the model"
    names = [*changes.edited_rows, *changes.edited_variables, *changes.added_rows]
    return f"the rows and bounds added to the model or changed in it ({listed(names)})"


def _row_name(name: str) -> str:
    return f"row number {name[2:]}, which you added," if name.startswith("_C") else f"row {name}"


def _contains(outer: RowData, inner: RowData) -> bool:
    return outer.limits.low <= inner.limits.low and inner.limits.high <= outer.limits.high
