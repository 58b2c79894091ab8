"""Alibaba's 2023 GPU trace as one batch: as it is, on a partly used cluster, and ten times over.

The trace is from Weng et al., "Beware of Fragmentation", USENIX ATC 2023. Time and memory are those of the
whole command line. Best fit is not a command, so it runs in this process and has neither.
"""

import csv
import os
import random
import sys
import tempfile
from pathlib import Path

from runs import run_command

import cosa_lattice as cl
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.search import greedy

TRACE = Path(
    os.environ.get("COSA_LATTICE_SHARED", Path(__file__).resolve().parents[2] / "shared"), "public", "alibaba"
)
NODES = TRACE / "openb_node_list_gpu_node.csv"
RUNS = [("fifo", "count"), ("ranked", "count"), ("milp", "count"), ("milp", "devices")]


def pods(name):
    return TRACE / f"openb_pod_list_{name}.csv"


def best_fit(nodes, requests):
    loaded = cl.load(nodes, requests)
    batch = Batch(loaded.cluster, loaded.requests)
    served = [c for c, placed in zip(batch.class_of, greedy.best_fit(batch), strict=True) if placed]
    return len(served), sum(batch.devices(c.demand) for c in served) / sum(
        n.devices for n in loaded.cluster.nodes
    )


def compare(title, nodes, requests):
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


def partly_used(name, folder):
    """Fills the cluster by FIFO, releases 30% at random, and draws pods for 90% of the GPUs then free."""
    chance = random.Random(0)
    full = cl.allocate(NODES, pods(name), method="fifo").state
    finished = chance.sample([work.name for work in full.running], round(0.3 * len(full.running)))
    plan = cl.allocate(full.release(finished), method="fifo")
    plan.save(folder)
    rows, drawn, left = read(pods(name)), [], 0.9 * plan.summary.capacity_free
    while left > 0:
        drawn.append(chance.choice(rows))
        left -= int(drawn[-1]["num_gpu"]) * int(drawn[-1]["gpu_milli"]) / 1000
    return folder / "state.json", write(folder / "new.csv", drawn)


def main(folder):
    print("Targets, in 30 s, 1 GB and 0.5%: default 8,120 pods and 96.4%; gpuspec33 7,900 and 94.5%")
    for name in ("default", "gpuspec33", "multigpu50"):
        compare(name, NODES, pods(name))
    for name in ("default", "gpuspec33"):
        compare(f"{name}, partly used (target: within 1% in 60 s)", *partly_used(name, folder / name))
    larger = (
        write(folder / "node.csv", read(NODES) * 10),
        write(folder / "pod.csv", read(pods("default")) * 10),
    )
    compare("default, ten times over (target: about ten times the time and memory)", *larger)


if __name__ == "__main__":
    if not NODES.exists():
        print(f"Skipped: {TRACE} does not hold the trace; set COSA_LATTICE_SHARED.")
        sys.exit()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
