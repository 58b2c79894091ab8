"""A sweep as points.csv and as JSON."""

from __future__ import annotations

from cosa_lattice.formats.common.output import csv_text
from cosa_lattice.formats.results.document import FORMAT, Document
from cosa_lattice.sweeps.results import Point, Sweep

POINTS_FILE = "points.csv"
_COLUMNS = ("cycles", "energy_pj", "edp", "gap", "status", "pareto", "reason")


def _figures(point: Point) -> Document:
    return {column: getattr(point, column) for column in _COLUMNS}


def points_csv(sweep: Sweep) -> str:
    rows = (
        (*point.values, *(_figures(point) | {"pareto": str(point.pareto).lower()}).values())
        for point in sweep.points
    )
    return csv_text((*sweep.varied, *_COLUMNS), rows)


def sweep_document(sweep: Sweep) -> Document:
    return {
        "format": FORMAT,
        "objective": sweep.objective,
        "accelerator": sweep.grid.base.name,
        "varied": list(sweep.varied),
        "points": [
            {"values": dict(zip(sweep.varied, point.values, strict=True)), **_figures(point)}
            for point in sweep.points
        ],
        "solved": sweep.solved,
        "reused": sweep.reused,
        "solve_seconds": round(sweep.solve_seconds, 4),
        "interrupted": sweep.interrupted,
        "notes": list(sweep.notes),
        "warnings": list(sweep.warnings),
    }
