"""Chains of products and attention, fused for least energy: cosa-lattice beside AccelForge.

The cases are those of tests/reference/fusion-baselines.jsonl that have a fused run. Each tool takes them all
in one process, with its defaults and one job. A tiny case comes first and is not counted, so the times leave
out imports and compilation. AccelForge is the accelforge package, which needs Python 3.12; name a Python that
has it with --python or COSA_LATTICE_ACCELFORGE_PYTHON.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cosa_lattice as cl

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

from baselines import accesses_of, fusion_cases, inputs_of

TARGET_RATIO = 10

FIND_ACCELFORGE = """
import importlib.metadata
print(importlib.metadata.version("accelforge"))
"""
RUN_ACCELFORGE = """
import json, sys, time
import accelforge as af

af.set_n_parallel_jobs(1)
results = []
for given in json.load(sys.stdin):
    start = time.process_time()
    nodes = [getattr(af.arch, kind)(**fields) for kind, fields in given["nodes"]]
    spec = af.Spec(arch=af.Arch(nodes=nodes), workload=af.Workload(**given["workload"]))
    spec.mapper.metrics = af.Metrics.ENERGY
    # The search alone: the evaluation in detail draws each mapping with Graphviz.
    mappings = af.mapper.FFM.map_workload_to_arch(spec, print_progress=False, eval_in_detail=False)
    results.append((float(mappings.data["Total<SEP>energy"].min()), time.process_time() - start))
print(json.dumps(results))
"""


def accelforge_workload(case):
    """A tensor's ranks are named after the indices of its first access."""
    ranks, einsums = {}, []
    for einsum in case["einsums"]:
        accesses = []
        for name, indices in accesses_of(einsum):
            named = ranks.setdefault(name, [index.upper() for index in indices])
            projection = dict(zip(named, indices, strict=True))
            accesses.append({"name": name, "projection": projection, "output": not accesses})
        einsums.append({"name": accesses[0]["name"], "tensor_accesses": accesses})
    return {
        "rank_sizes": {index.upper(): size for index, size in case["sizes"].items()},
        "bits_per_value": {"All": case["accelerator"]["word_bits"]},
        "einsums": einsums,
    }


def accelforge_nodes(design):
    """The class and the fields of each node of the architecture. A second stands for a cycle."""
    free = {"area": 0, "leak_power": 0}
    nodes = []
    for level in design["levels"]:
        if not nodes:
            size, tensors = "inf", {"keep": "~Intermediates", "may_keep": "All"}
        else:
            amount, unit = level["capacity"].split()
            size = int(amount) * {"B": 8, "KiB": 8192}[unit]
            tensors = {"keep": "Outputs" if level["keeps"] == ["Outputs"] else "All"}
        port = {"bits_per_action": design["word_bits"], "throughput": level.get("shared_bandwidth", "inf")}
        actions = [{"name": name, "energy": level[f"{name}_pj"], **port} for name in ("read", "write")]
        memory = {"name": level["name"], "size": size, "tensors": tensors, "actions": actions, **free}
        nodes.append(("Memory", memory))
        if "fanout" in level:
            spatial = [{"name": "X", "fanout": level["fanout"]}]
            nodes.append(("Container", {"name": "Array", "spatial": spatial}))
    compute = {"name": "compute", "energy": design["mac"]["energy_pj"], "throughput": 1}
    return [*nodes, ("Compute", {"name": "MAC", "actions": [compute], **free})]


def run_accelforge(python, cases, folder):
    """The energy and the CPU-seconds of each case."""
    given = [
        {"nodes": accelforge_nodes(case["accelerator"]), "workload": accelforge_workload(case)}
        for case in cases
    ]
    command = [python, "-c", RUN_ACCELFORGE]
    done = subprocess.run(command, input=json.dumps(given), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{python} ended with code {done.returncode}:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.splitlines()[-1])


def run_ours(case):
    """The schedule and its CPU-seconds."""
    start = time.process_time()
    result = cl.schedule(inputs_of(case), fuse=True, objective="energy", jobs=1)
    return result, time.process_time() - start


def find_accelforge(python, folder):
    """Its version, or nothing."""
    try:
        done = subprocess.run([python, "-c", FIND_ACCELFORGE], cwd=folder, capture_output=True, text=True)
    except OSError:
        return ""
    return "" if done.returncode else done.stdout.strip()


def print_table(version, cases, theirs, ours):
    print(f"| Case | AccelForge {version}, pJ | Ours, pJ | Ratio | Gap | Its CPU-seconds | Ours | Ratio |")
    print("|---|---:|---:|---:|---:|---:|---:|---:|")
    ratios, changed = [], []
    for case, (energy, their_seconds), (result, seconds) in zip(cases, theirs, ours, strict=True):
        ratios.append(their_seconds / seconds)
        print(
            f"| `{case['name']}` | {energy:,.0f} | {result.energy_pj:,.0f} | {result.energy_pj / energy:.4f} "
            f"| {result.network.gap:.2%} | {their_seconds:.1f} | {seconds:.2f} | {ratios[-1]:.0f} |"
        )
        # AccelForge adds in single precision.
        if abs(energy / case["accelforge"]["fused"]["energy_pj"] - 1) > 1e-6:
            changed.append(case["name"])
    mean = statistics.geometric_mean(ratios)
    print(f"\nIn geometric mean AccelForge takes {mean:.1f} times as long. The target is {TARGET_RATIO}.")
    print(f"Its energy is the reference's on {len(cases) - len(changed)} of {len(cases)} cases.")
    for name in changed:
        print(f"It differs on {name}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=os.environ.get("COSA_LATTICE_ACCELFORGE_PYTHON", sys.executable))
    parser.add_argument("--only", default="", metavar="TEXT", help="take the cases with this in their names")
    arguments = parser.parse_args()
    python = os.path.abspath(arguments.python) if os.sep in arguments.python else arguments.python
    fused = [case for case in fusion_cases() if case["accelforge"]["fused"]]
    if not (cases := [case for case in fused if arguments.only in case["name"]]):
        parser.error(f"no case has {arguments.only!r} in its name")
    tiny = {**fused[0], "sizes": dict.fromkeys(fused[0]["sizes"], 16)}
    with tempfile.TemporaryDirectory() as folder:
        if not (version := find_accelforge(python, folder)):
            print(f"Skipped: {python} has no accelforge. Install it for Python 3.12, and give --python.")
            return
        theirs = run_accelforge(python, [tiny, *cases], folder)
    ours = [run_ours(case) for case in (tiny, *cases)]
    print_table(version, cases, theirs[1:], ours[1:])


if __name__ == "__main__":
    main()
