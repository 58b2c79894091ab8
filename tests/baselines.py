"""The baselines in tests/reference, as inputs."""

import csv
import json
import re
from pathlib import Path

from cosa_lattice.formats.common.layers import conv

REFERENCE = Path(__file__).parent / "reference"


def baseline_rows(name):
    with (REFERENCE / name).open(newline="") as file:
        return list(csv.DictReader(file))


def layer_of(row):
    sizes = {name: int(row[name]) for name in "RSPQCKN"}
    return conv(row.get("layer", row["network"]), sizes, stride=(int(row["Wstride"]), int(row["Hstride"])))


def edp_of(row, method):
    """`None` where the method has no published mapping."""
    cycles = row[f"{method}_cycles"]
    return int(cycles) * float(row[f"{method}_energy_pj"]) if cycles else None


def fusion_cases():
    """The rows of fusion-baselines.jsonl."""
    return [json.loads(line) for line in (REFERENCE / "fusion-baselines.jsonl").read_text().splitlines()]


def accesses_of(einsum):
    """Each tensor's name and indices, the output first."""
    return [(name, indices.split(",")) for name, indices in re.findall(r"(\w+)\[(.*?)\]", einsum)]


def inputs_of(case):
    """A fusion case in the native form. Each layer has its output's name."""
    layers = []
    for einsum in case["einsums"]:
        accesses = accesses_of(einsum)
        sizes = {index: case["sizes"][index] for _, indices in accesses for index in indices}
        layers.append({"name": accesses[0][0], "einsum": einsum, "sizes": sizes})
    return {"accelerator": case["accelerator"], "layers": layers}
