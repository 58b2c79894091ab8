"""A sweep as points.csv and as JSON."""

from __future__ import annotations

from cosa_lattice.formats.common.output import csv_text
from cosa_lattice.formats.results.document import FORMAT, Document
from cosa_lattice.sweeps.results import Point, Sweep

POINTS_FILE = "points.csv"
_COLUMNS = (
    *("cycles", "energy_pj", "edp", "gap", "status", "pareto", "reason"),
    *("area_mm2", "power_watts", "limited_by", "tokens_per_second", "inferences_per_second"),
)


def _row(point: Point) -> Document:
    return {column: getattr(point, column) for column in _COLUMNS}


def points_csv(sweep: Sweep) -> str:
    """The text of points.csv: a row for each design."""
    rows = (
        (*point.values, *(_row(point) | {"pareto": str(point.pareto).lower()}).values())
        for point in sweep.points
    )
    return csv_text((*sweep.varied, *_COLUMNS), rows)


def sweep_document(sweep: Sweep) -> Document:
    """What `cosa-lattice sweep --json` prints."""
    return {
        "format": FORMAT,
        "objective": sweep.objective,
        "accelerator": sweep.grid.base.name,
        "varied": list(sweep.varied),
        "ties": [list(tie) for tie in sweep.grid.ties],
        "networks": [{"name": name, "weight": weight} for name, weight in sweep.networks],
        "fused": sweep.fused,
        "points": [
            {"values": dict(zip(sweep.varied, point.values, strict=True)), **_row(point)}
            for point in sweep.points
        ],
        "solved": sweep.solved,
        "reused": sweep.reused,
        "solve_seconds": round(sweep.solve_seconds, 4),
        "interrupted": sweep.interrupted,
        "notes": list(sweep.notes),
        "warnings": list(sweep.warnings),
    }
