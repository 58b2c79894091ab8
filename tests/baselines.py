"""The rows of tests/reference/*.csv, as layers."""

import csv
from pathlib import Path

from cosa_lattice.formats.common.layers import conv


def baseline_rows(name):
    with (Path(__file__).parent / "reference" / name).open(newline="") as file:
        return list(csv.DictReader(file))


def layer_of(row):
    sizes = {name: int(row[name]) for name in "RSPQCKN"}
    return conv(row.get("layer", row["network"]), sizes, stride=(int(row["Wstride"]), int(row["Hstride"])))


def edp_of(row, method):
    """`None` where the method has no published mapping."""
    cycles = row[f"{method}_cycles"]
    return int(cycles) * float(row[f"{method}_energy_pj"]) if cycles else None
