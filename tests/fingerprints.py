"""Costs and proved optima of fixed problems, recorded for each revision in `sweeps/fingerprints.json`.

python tests/fingerprints.py            records them for `REVISION`
python tests/fingerprints.py --amend    records them again, for a revision that no release has yet
"""

import json
import random
import sys
import warnings
from pathlib import Path

import pytest

import cosa_lattice as cl
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.sweeps import keys

FILE = Path(__file__).parent / "sweeps" / "fingerprints.json"
BUILT_IN = ("eyeriss", "gemmini", "simba", "simba-large", "tpu")
OBJECTIVES = ("edp", "energy", "latency", "cosa")
LAYERS = {
    "conv": {"conv": {"C": 4, "K": 2, "P": 3, "R": 2}},
    "gemm": {"gemm": {"M": 2, "N": 3, "K": 4}},
    "einsum": {"einsum": "O[i,j] += A[i,k] * B[k,j]", "sizes": {"i": 4, "j": 2, "k": 6}},
    "strided": {"conv": {"N": 2, "K": 2, "P": 4, "R": 3, "stride": 2}},
    "narrow": {"conv": {"C": 6, "K": 2, "P": 2}, "bits": 4},
}
# Each is tried by itself, so that no other hides a change to it.
BUFFER_KEYS = [
    {},
    {"word_bits": 16},
    {"tensor_bits": {"Outputs": 32}},
    {"block": 2, "cluster": 2},
    {"buffering": 2, "shared_bandwidth": 2},
    {"keeps": ["Outputs"], "word_bits": 32},
    {"bypass": ["Weights"], "shares": {"Inputs": 0.5}},
    {"spatial": {"C": 1, "P": 1, "Q": 1, "R": 1, "S": 1}},
    {"order": ["C", "K"], "temporal": {"P": "<=2"}},
    {"read_pj": 1e-16, "write_pj": 1e-16},
]


def problems():
    """By name, a design, a layer and an objective."""
    rng, found = random.Random(0), {}
    for number, buffer in enumerate(BUFFER_KEYS):
        for name, layer in LAYERS.items():
            levels = [
                {"name": "DRAM", "dram": True, "read_bandwidth": rng.choice([1, 4])},
                {"name": "Buffer", "capacity": f"{rng.choice([12, 24])} B", "fanout": [2, 2], **buffer},
                {"name": "Registers", "capacity": "4 B"},
            ]
            design = {"accelerator": {"levels": levels[: rng.choice([2, 2, 3])]}}
            found[f"{number} {name}"] = (*_loaded(design, layer), rng.choice(OBJECTIVES))
    for design in BUILT_IN:
        for name in ("conv", "gemm", "narrow"):
            found[f"{design} {name}"] = (*_loaded(design, LAYERS[name]), rng.choice(OBJECTIVES[:3]))
    return found


def _loaded(design, layer):
    with warnings.catch_warnings(action="ignore", category=cl.InputWarning):
        loaded = cl.load(design, {"layers": [{"name": "layer", **layer}]})
    return loaded.accelerator, loaded.layers[0]


def options_of(objective):
    return Options(objective, gap=0)


def fingerprint(design, layer, objective):
    """The key of the problem's solve, and figures that no choice among equal mappings changes."""
    rng, inputs = random.Random(0), (design, layer)
    with warnings.catch_warnings(action="ignore", category=cl.InputWarning):
        (best,) = cl.schedule(inputs, objective=objective, gap=0).layers
        costs = [
            cl.evaluate(inputs, _mapping(design, layer, rng, step / 8)).layers[0].cost for step in range(6)
        ]
    legal = [cost for cost in costs if cost]
    figures = [best.status, best.objective_value, len(legal)]
    figures += [sum(cost.cycles for cost in legal), sum(cost.energy_pj for cost in legal)]
    digests = keys.accelerator_digest(design), keys.layer_digest(layer, options_of(objective))
    return [keys.solve_key(*digests, keys.REVISION)[:16], *figures]


def _mapping(design, layer, rng, chance_to_keep):
    loops, names = [{} for _ in design.levels], [tensor.name for tensor in layer.tensors]
    for dimension, size in layer.sizes.items():
        for prime in (2, 2, 3):
            if size % prime == 0:
                size, own = size // prime, rng.choice(loops)
                own[dimension] = own.get(dimension, 1) * prime
    return cl.Mapping(
        tuple(
            cl.LevelMapping(
                level.name,
                tuple(name for name in names if not index or rng.random() < chance_to_keep),
                tuple(cl.Loop(*loop) for loop in rng.sample(list(own.items()), len(own))),
            )
            for index, (level, own) in enumerate(zip(design.levels, loops, strict=True))
        )
    )


def same(old, new):
    return old == [pytest.approx(each, rel=1e-6, abs=0) if isinstance(each, float) else each for each in new]


def changed_under_one_key(old, new):
    """The problems for which a solve that is stored under an old fingerprint's key would be wrong."""
    return [
        name
        for name in new
        if name in old and old[name][0] == new[name][0] and not same(old[name], new[name])
    ]


def recorded():
    return {int(revision): each for revision, each in json.loads(FILE.read_text()).items()}


def record(amend):
    revisions, now = recorded(), {name: fingerprint(*problem) for name, problem in problems().items()}
    if not amend and (changed := changed_under_one_key(revisions.get(keys.REVISION, {}), now)):
        sys.exit(f"These have changed, so raise REVISION in sweeps/keys.py first: {', '.join(changed)}")
    revisions[keys.REVISION] = now
    blocks = (
        f'"{revision}": {{\n'
        + ",\n".join(f' "{name}": {json.dumps(row)}' for name, row in rows.items())
        + "\n}"
        for revision, rows in revisions.items()
    )
    FILE.write_text("{" + ",\n".join(blocks) + "}\n")


if __name__ == "__main__":
    record(amend="--amend" in sys.argv)
