"""Which changes to one layer's model over a grid can be honoured, and which only leave designs out."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from cosa_lattice.designs.one_layer.choices import AREA_SLACK, Choices
from cosa_lattice.designs.one_layer.formulation import SizedTrueCost
from cosa_lattice.milp.changes import Changes, RowData
from cosa_lattice.milp.formulation import family_of
from cosa_lattice.milp.transfer import unit_of
from cosa_lattice.scheduling.editing.rules import Rules, true_cost_rules
from cosa_lattice.scheduling.formulations.true_cost.model import TrueCost

_AREA_LIMIT = "area_limit"


def design_rules(model: TrueCost, changes: Changes) -> Rules:
    """What a user may change: what the true-cost model allows, the binaries of the design, and its area."""
    rules = true_cost_rules(model, changes)
    chosen = {name for name in changes.built.variables if family_of(name) == "chosen"}
    return replace(
        rules,
        exact={*rules.exact, *chosen},
        tightened={*rules.tightened, _AREA_LIMIT},
        loosened={*rules.loosened, _AREA_LIMIT},
    )


def rows_on_designs(model: SizedTrueCost, changes: Changes) -> list[RowData] | None:
    """The area's limit and the changed rows and bounds, or `None` unless all are on the design alone."""
    now, own = changes.now, {on.name for axis in model.hardware.chosen for on in axis.values()}
    own |= set() if model.log_area is None else {model.log_area.name}
    others = {*changes.edited_rows, *changes.removed_rows} - {_AREA_LIMIT}
    rows = [now.rows[name] for name in dict.fromkeys([_AREA_LIMIT, *changes.added_rows]) if name in now.rows]
    rows += [RowData({name: 1}, now.variables[name].bounds) for name in changes.edited_variables]
    if changes.objective_changed or others or not all(row.weights.keys() <= own for row in rows):
        return None
    return rows


def designs_meeting(model: SizedTrueCost, rows: list[RowData]) -> Choices:
    """The designs on which some rows on the design alone hold."""
    choices = model.hardware.choices
    table, kept = choices.table, choices.allowed.copy()
    places = {on.name: (axis, at) for axis, own in enumerate(model.hardware.chosen) for at, on in own.items()}

    def column(name: str) -> np.ndarray:
        return (
            table.places[:, places[name][0]] == places[name][1] if name in places else np.log(table.area_mm2)
        )

    for weights, (low, high) in rows:
        total, largest = np.zeros(len(kept)), unit_of(weights.values())
        for name, weight in weights.items():
            term = weight * column(name)
            total, largest = total + term, np.maximum(largest, abs(term))
        slack = (AREA_SLACK - 1) * largest
        kept &= (low - slack <= total) & (total <= high + slack)
    return choices.among(kept)
