"""Timeloop's figures, from its stats files and from tests/reference, in the form that `counts` gives ours."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

_LABELS = {
    "tile": "Utilized capacity",
    "reads": r"Scalar reads \(per-instance\)",
    "fills": r"Scalar fills \(per-instance\)",
    "updates": r"Scalar updates \(per-instance\)",
}


def reference_cases(name):
    lines = (Path(__file__).parent / "reference" / name).read_text().splitlines()
    return [json.loads(line) for line in lines]


def counts(cost):
    return {
        level.name: {
            name: {key: getattr(each, key) for key in _LABELS} for name, each in level.tensors.items()
        }
        for level in cost.levels
        if level.tensors
    }


def read_stats(path):
    """The summary prints few digits, so energy is the sum of each level's totals."""
    text = path.read_text()
    body = text.split("\nNetworks\n")[0].split("\nOperational Intensity")[0]
    levels, leaks, areas, instances = {}, {}, {}, {}
    for level, section in re.findall(r"=== (.+?) ===\n(.*?)(?=\nLevel \d|\Z)", body, re.S):
        if leak := re.search(r"Leakage energy \(total\) +: ([\d.]+)", section):
            leaks[level] = float(leak[1])
        if area := re.search(r"Area( \(total\))? +: ([\d.]+)", section):
            instances[level] = int(re.search(r"Instances +: (\d+)", section)[1])
            areas[level] = float(area[2]) * (1 if area[1] else instances[level])  # the MACs have only a total
        for tensor, block in re.findall(r"^    (\S+):\n((?:        .*\n)+)", section, re.M):
            found = {key: re.search(rf"{label} +: (\d+)", block) for key, label in _LABELS.items()}
            levels.setdefault(level, {})[tensor] = {key: int(match[1]) for key, match in found.items()}

    def total(label):
        return sum(map(float, re.findall(rf"^ +{label} \(total\) +: ([\d.]+) pJ", body, re.M)))

    cycles = int(re.search(r"^Cycles: (\d+)", text, re.M)[1])
    return SimpleNamespace(
        levels=levels,
        cycles=cycles,
        dynamic_pj=total("Energy"),
        leakage_pj=total("Leakage energy"),
        leaks=leaks,
        areas=areas,
        instances=instances,
    )
