"""Turns the result of a search of one layer's model into a `Design`."""

from __future__ import annotations

from dataclasses import dataclass, replace

from cosa_lattice.designs.one_layer.choices import AREA_SLACK, Choices, DesignCost
from cosa_lattice.designs.options import DesignOptions
from cosa_lattice.designs.results import Design, DesignPoint, NetworkTotals
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.milp.changes import Changes
from cosa_lattice.scheduling.editing.rules import listed
from cosa_lattice.scheduling.results import LayerSchedule, Schedule
from cosa_lattice.scheduling.search.goal import Goal


@dataclass(frozen=True)
class Answers:
    """What the results of one model share: its grid, its options, and the remarks on its inputs."""

    choices: Choices
    options: DesignOptions
    remarks: Remarks

    def design(self, result: LayerSchedule, changes: Changes) -> Design:
        """The result for the whole grid. `result` has the value and the bound of the model's objective."""
        # A limit whose row was changed is no longer the model's.
        rows = {"max_area": "area_limit", "max_cycles": "cycle_limit"}
        limits = {name: most for name, most in self.options.limits.items() if rows[name] not in changes.rows}
        areas = self.choices.table.area_mm2
        design = Design(
            self.choices.grid,
            "custom" if changes.objective_changed else self.options.objective,
            result.status,
            self._point(result),
            result.objective_value,
            result.bound,
            limits=limits,
            within_area=int((areas <= limits.get("max_area", areas.max()) * AREA_SLACK).sum()),
            reason=result.reason,
            target_gap=self.options.gap,
            solved=1,
            solve_seconds=result.seconds,
            interrupted=result.interrupted,
            notes=(*self.remarks.notes, *result.notes),
            warnings=tuple(self.remarks.warnings),
        )
        design = replace(design, sweep_solves=design.within_area)
        if result.status != "infeasible":
            return design
        if not design.within_area:
            reason = f"No design is within {limits['max_area']:g} mm2. The smallest has {areas.min():.4g}."
            return replace(design, unmet="max_area", reason=reason)
        return replace(design, reason=_why_infeasible(design, changes))

    def _point(self, result: LayerSchedule) -> DesignPoint | None:
        if not isinstance(cost := result.cost, DesignCost):
            return None
        objective, grid = self.options.schedule_objective, self.choices.grid
        value, layer = Goal(objective).value(cost), replace(result, cost=cost.plain())
        if layer.objective != objective:
            # What was proved is of the area, or of the user's objective, and says nothing of this mapping.
            layer = replace(layer, status="feasible", objective=objective, objective_value=value, bound=None)
        schedule = Schedule(
            layer.accelerator, objective, (layer,), inferences=None, target_gap=self.options.gap
        )
        return DesignPoint(
            dict(zip(grid.names, grid.values_at(cost.places), strict=True)),
            layer.accelerator,
            cost.cycles,
            cost.energy_pj,
            value,
            limits={cost.limited_by: 1.0},
            networks=(NetworkTotals(layer.name, 1, cost.cycles, cost.energy_pj, schedule),),
        )


def _why_infeasible(design: Design, changes: Changes) -> str:
    units = {"max_area": "mm2", "max_cycles": "cycles"}
    unmet = [f"the budget of {most:,} {units[name]}" for name, most in design.limits.items()]
    if names := [*changes.rows, *changes.edited_variables]:
        unmet.append(f"the rows and bounds added to the model or changed in it ({listed(names)})")
    return f"No design of the grid has a legal mapping{' that meets ' * bool(unmet)}{' and '.join(unmet)}."
