"""A small sweep whose every figure can be worked out."""

import csv
import math
from pathlib import Path

from command_line import CHIP, copy

import cosa_lattice as cl

LAYERS = {"layers": [copy("small", 8) | {"count": 3}, copy("large", 16)]}
VARY = {"Buffer.fanout": ["1", "2x2"], "DRAM.shared_bandwidth": ["1", "6", "12"]}
FLAGS = [part for name, values in VARY.items() for part in ("--vary", f"{name}={','.join(values)}")]
SOLVES = 12

# Nothing is reused, so all bypasses the buffer. Each of the 40 MACs costs 1 pJ, and 3 DRAM words at 100 pJ.
ENERGY_PJ = 40 * 301


def cycles(macs, bandwidth):
    return sum(
        count * max(size // macs, math.ceil(3 * size / bandwidth)) for count, size in ((3, 8), (1, 16))
    )


def sweep(chip=CHIP, layers=LAYERS, **options):
    return cl.sweep(chip, layers, **{"vary": VARY, "out": "out", "jobs": 1, "gap": 0, **options})


def rows(folder="out"):
    with Path(folder, "points.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def entries(folder="out"):
    return sorted(Path(folder).glob("solves/*/*.json"))


def assert_right(folder="out"):
    table = rows(folder)
    assert [int(row["cycles"]) for row in table] == [cycles(m, b) for m in (1, 4) for b in (1, 6, 12)]
    assert {(float(row["energy_pj"]), row["status"]) for row in table} == {(ENERGY_PJ, "optimal")}
