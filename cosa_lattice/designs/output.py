"""A chosen design as JSON, as front.csv and as a native file."""

from __future__ import annotations

from cosa_lattice.designs.results import Design, DesignPoint, DesignStep
from cosa_lattice.formats.common.output import csv_text, yaml_text
from cosa_lattice.formats.native import accelerator, keys
from cosa_lattice.formats.results.design_files import FRONT_COLUMNS, stamped
from cosa_lattice.formats.results.document import FORMAT, Document, finite

_CHANGES = ("value", "area_mm2", "cycles", "energy_pj")


def design_document(result: Design) -> Document:
    """What `cosa-lattice design --json` prints."""
    grid, best = result.grid, result.design
    return {
        "format": FORMAT,
        "objective": result.objective,
        "per": result.per,
        "accelerator": grid.base.name,
        "varied": list(grid.names),
        "ties": [list(tie) for tie in grid.ties],
        "fused": result.fused,
        "limits": dict(result.limits),
        "status": result.status,
        "objective_value": finite(result.objective_value),
        "bound": finite(result.bound),
        "gap": finite(result.gap),
        "target_gap": result.target_gap,
        "design": best and _point(best),
        "steps": [_step(step, best) for step in result.steps] if best else [],
        "front": [{**_point(each), "bound": finite(each.bound), "gap": each.gap} for each in result.front],
        "front_bounds": [{"area_mm2": area, "bound": bound} for area, bound in result.front_bounds],
        "front_proved": result.front_proved,
        "unmet": result.unmet,
        "reason": result.reason,
        "nearest": result.nearest and _point(result.nearest),
        "designs": result.designs,
        "within_area": result.within_area,
        "solved": result.solved,
        "reused": result.reused,
        "sweep_solves": result.sweep_solves,
        "solve_seconds": round(result.solve_seconds, 4),
        "uncounted": list(result.uncounted),
        "interrupted": result.interrupted,
        "notes": list(result.notes),
        "warnings": list(result.warnings),
    }


def _point(point: DesignPoint) -> Document:
    return {
        "values": dict(point.values),
        "area_mm2": finite(point.area_mm2),
        "cycles": point.cycles,
        "energy_pj": finite(float(point.energy_pj)),
        "edp": finite(float(point.edp)),
        "value": finite(float(point.value)),
        "latency_seconds": finite(point.latency_seconds),
        "power_watts": finite(point.power_watts),
        "limited_by": point.limited_by,
        "limited_by_shares": dict(point.limits),
        "networks": [
            {
                "name": each.name,
                "weight": each.weight,
                "cycles": each.cycles,
                "energy_pj": finite(each.energy_pj),
            }
            for each in point.networks
        ],
    }


def _step(step: DesignStep, best: DesignPoint) -> Document:
    after, before = step.point and _point(step.point), _point(best)
    return {
        "keys": list(step.keys),
        "values": list(step.values),
        "design": after,
        "change": after and {key: _difference(after[key], before[key]) for key in _CHANGES},
        "exceeds": list(step.exceeds),
        "unsolved": step.unsolved,
    }


def _difference(after: float | None, before: float | None) -> float | None:
    return None if after is None or before is None else after - before


def front_csv(result: Design) -> str:
    """The text of front.csv: a row for each design of the front."""
    rows = (
        (*point.values.values(), *(getattr(point, column) for column in FRONT_COLUMNS))
        for point in result.front
    )
    return csv_text((*result.grid.names, *FRONT_COLUMNS), rows)


def dim_flags(result: Design, point: DesignPoint) -> str:
    """The flags that give the networks a design's sizes, which no accelerator's file can hold."""
    sizes = result.grid.dims(tuple(point.values.values()))
    return " ".join(f"--dim {name}={size}" for name, size in sizes.items())


def native_file(result: Design, point: DesignPoint) -> str:
    """The text of a native file that holds one design."""
    flags = dim_flags(result, point)
    sizes = {"description": f"Chosen for the sizes {flags}"} if flags else {}
    data = {"format": keys.FORMAT, **sizes, "accelerator": accelerator.to_native(point.accelerator)}
    return stamped(yaml_text(data))
