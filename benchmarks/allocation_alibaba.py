"""Alibaba's 2023 GPU trace as one batch: as it is, on a partly used cluster, and ten times over.

The trace is from Weng et al., "Beware of Fragmentation", USENIX ATC 2023. Time and memory are those of the
whole command line. Best fit is not a command, so it runs in this process and has neither.
"""

import csv
import json
import os
import random
import sys
import tempfile
from pathlib import Path

from runs import run_command, write_json

import cosa_lattice as cl
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.search import greedy

TRACE = Path(
    os.environ.get("COSA_LATTICE_SHARED", Path(__file__).resolve().parents[2] / "shared"), "public", "alibaba"
)
NODES = TRACE / "openb_node_list_gpu_node.csv"
RUNS = [("fifo", "count"), ("ranked", "count"), ("milp", "count"), ("milp", "devices")]
OLD_KEYS = {"name", "node", "devices", "share", "resources"}


def pods(name):
    return TRACE / f"openb_pod_list_{name}.csv"


def best_fit(nodes, requests):
    loaded = cl.load(nodes, requests)
    batch = Batch(loaded.cluster, loaded.requests)
    served = [c for c, placed in zip(batch.class_of, greedy.best_fit(batch), strict=True) if placed]
    return len(served), sum(batch.devices(c.demand) for c in served) / sum(
        n.devices for n in loaded.cluster.nodes
    )


def compare(title, arguments):
    _, nodes, requests, *_ = arguments
    print(
        f"\n{title}\n"
        f"{'method':14}{'pods':>7}{'% GPUs':>8}{'bound':>10}{'gap %':>7}{'status':>10}{'CPU s':>7}{'MB':>6}"
    )
    served, used = best_fit(nodes, requests)
    print(f"{'best fit':14}{served:7}{float(100 * used):8.2f}")
    for method, policy in RUNS:
        plan, seconds, megabytes = run_command(
            "allocate", nodes, requests, "--method", method, "--policy", policy
        )
        used = 100 * plan["capacity_used"] / plan["capacity"]
        proof = f"{plan['bound']:10g}{100 * plan['gap']:7.3f}" if method == "milp" else " " * 17
        label = f"milp {policy}" if method == "milp" else method
        print(
            f"{label:14}{plan['served']:7}{used:8.2f}{proof}{plan['status']:>10}{seconds:7.1f}{megabytes:6.0f}",
            flush=True,
        )


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def write(path, rows):
    """Renames the rows, so that copies differ."""
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(
            {**row, writer.fieldnames[0]: f"{path.stem}-{index}"} for index, row in enumerate(rows)
        )
    return path


def as_it_is(name, policy="count"):
    """The command's arguments for one pod list on the empty cluster."""
    return ["allocate", NODES, pods(name), "--policy", policy]


def with_old_keys(running):
    """Entries of running work, with only the keys that every release reads."""
    return [{key: work[key] for key in work if key in OLD_KEYS} for work in running]


def partly_used(folder, name, policy="count", seed=0):
    """Writes a partly used cluster and its pods into `folder`, and returns the command's arguments.

    FIFO fills the cluster, 30% is released at random, and pods are drawn for 90% of the GPUs then free.
    """
    chance = random.Random(seed)
    full = cl.allocate(NODES, pods(name), method="fifo").state
    finished = chance.sample([work.name for work in full.running], round(0.3 * len(full.running)))
    plan = cl.allocate(full.release(finished), method="fifo")
    plan.save(folder)
    state = json.loads((folder / "state.json").read_text())
    state["running"] = with_old_keys(state["running"])
    write_json(folder / "state.json", state)
    rows, drawn, left = read(pods(name)), [], 0.9 * plan.summary.capacity_free
    while left > 0:
        drawn.append(chance.choice(rows))
        left -= int(drawn[-1]["num_gpu"]) * int(drawn[-1]["gpu_milli"]) / 1000
    return ["allocate", folder / "state.json", write(folder / "new.csv", drawn), "--policy", policy]


def ten_times_over(folder, name, policy="count"):
    """Writes ten copies of the nodes and of a pod list into `folder`, and returns the command's arguments."""
    nodes = write(folder / "node.csv", read(NODES) * 10)
    return ["allocate", nodes, write(folder / "pod.csv", read(pods(name)) * 10), "--policy", policy]


def main(folder):
    print("Targets, in 30 s, 1 GB and 0.5%: default 8,120 pods and 96.4%; gpuspec33 7,900 and 94.5%")
    for name in ("default", "gpuspec33", "multigpu50"):
        compare(name, as_it_is(name))
    for name in ("default", "gpuspec33"):
        compare(f"{name}, partly used (target: within 1% in 60 s)", partly_used(folder / name, name))
    larger = ten_times_over(folder, "default")
    compare("default, ten times over (target: about ten times the time and memory)", larger)


if __name__ == "__main__":
    if not NODES.exists():
        print(f"Skipped: {TRACE} does not hold the trace; set COSA_LATTICE_SHARED.")
        sys.exit()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
