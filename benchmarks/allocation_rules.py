"""Allocation under placement rules, with many priorities, and with moves, evictions and drains.

Name cases, or the start of their names, to run only those. Times are CPU-seconds. A dump is measured as the
whole process of the command line, from reading to plan; any other case as one call of `allocate`.
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import ruled_batches as batches
from kubectl_dump import write_dump
from runs import run_command

import cosa_lattice as cl

UNLIMITED = 10_000
HEADING = (
    f"{'case':20}{'seed':>5}{'requests':>9}{'fifo':>6}{'served':>7}{'bound':>7}{'gap %':>7}"
    f"{'moves':>6}{'bound':>6}{'evicted':>8}{'status':>11}{'CPU s':>7}{'MB':>5}"
)


class Row(NamedTuple):
    requests: int
    fifo: int
    served: int
    bound: float | None
    moves: int
    moves_bound: int | None
    evicted: int
    status: str
    seconds: float
    megabytes: float | None = None
    remark: str = ""

    def __str__(self):
        gap = 100 * (1 - self.served / self.bound) if self.bound else None
        return (
            f"{self.requests:9}{self.fifo:6}{self.served:7}{cell(self.bound, 7, 0)}{cell(gap, 7, 2)}"
            f"{self.moves:6}{cell(self.moves_bound, 6, 0)}{self.evicted:8}{self.status:>11}"
            f"{self.seconds:7.1f}{cell(self.megabytes, 5, 0)}  {self.remark}"
        ).rstrip()


def cell(value, width, digits):
    return " " * width if value is None else f"{value:{width}.{digits}f}"


def timed(cluster, requests, **options):
    """The plan, and its row."""
    start = time.process_time()
    plan = cl.allocate(cluster, requests, **options)
    seconds = time.process_time() - start
    changes = len(plan.moves), plan.moves_bound, len(plan.evictions)
    return plan, Row(len(requests), plan.fifo.served, plan.served, plan.bound, *changes, plan.status, seconds)


def as_objects(cluster, requests, seed, **options):
    return timed(cluster, requests, **options)[1]


def as_dump(cluster, requests, seed, time_limit):
    with tempfile.TemporaryDirectory() as scratch:
        path = write_dump(Path(scratch, "dump.json"), cluster, requests)
        limit = () if time_limit is None else ("--time-limit", time_limit)
        plan, seconds, megabytes = run_command("allocate", path, *limit)
        remark = f"a file of {path.stat().st_size / 2**20:.0f} MB"
    served = len(plan["requests"]), plan["fifo"]["served"], plan["served"], plan["bound"]
    changes = len(plan["moves"]), plan["moves_bound"], len(plan["evictions"])
    return Row(*served, *changes, plan["status"], seconds, megabytes, remark)


def beside_the_top_alone(cluster, requests, seed, **options):
    top = max(request.priority for request in requests)
    plan, row = timed(cluster, requests, **options)
    together = sum(each.served for each in plan.requests if each.request.priority == top)
    alone = cl.allocate(cluster, [request for request in requests if request.priority == top], **options)
    return row._replace(remark=f"of the top priority {together}, and {alone.served} when they come alone")


def drained(cluster, requests, seed, **options):
    return timed(cluster, [], drain=batches.nodes_to_drain(seed, cluster), **options)[1]


class Case(NamedTuple):
    batch: Callable
    run: Callable = as_objects


mostly_pending = partial(batches.large_cluster, running=2000)
GROUPS = {
    "64 nodes and 200 pending pods (target: proved in 3 s)": {
        "pods-deployments": Case(batches.small_cluster),
        "pods-independent": Case(partial(batches.independent_pods, count=64, pods=200)),
        "pods-varied": Case(partial(batches.small_cluster, varied=True)),
    },
    "500 nodes and 10,000 pods (target for a dump: within 0.5% of the bound in 20 s and 400 MB)": {
        "dump-running": Case(batches.large_cluster, as_dump),
        "dump-pending": Case(mostly_pending, as_dump),
        "dump-independent": Case(partial(batches.independent_pods, count=500, pods=10_000), as_dump),
    },
    "The fewest moves that clear 90 of 400 fragmented nodes (target: proved in 10 s)": {
        "clear-devices": Case(batches.fragmented, partial(as_objects, moves=UNLIMITED)),
        "clear-resources": Case(
            partial(batches.fragmented, resources=True), partial(as_objects, moves=UNLIMITED)
        ),
    },
    "64 nodes and 200 jobs with 200 priorities (target: proved in 10 s)": {
        "slurm-one-node": Case(batches.slurm_queue),
        "slurm-multi-node": Case(partial(batches.slurm_queue, multi_node=True)),
    },
    "500 nodes and 3,000 jobs in three priorities (target: the lower cost the top nothing)": {
        "priorities": Case(batches.three_priorities, beside_the_top_alone),
    },
    "8,000 running pods: a gang of 4 nodes with 5 moves, one of 16 that evicts, and 10 nodes drained": {
        "gang-moves": Case(partial(batches.pending_gang, members=4), partial(as_objects, moves=5)),
        "gang-preempt": Case(partial(batches.pending_gang, members=16), partial(as_objects, preempt=True)),
        "drain": Case(batches.large_cluster, drained),
    },
}


def main():
    names = [name for cases in GROUPS.values() for name in cases]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(names))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="0 1 2 by default")
    parser.add_argument("--time-limit", type=float, help="seconds for each plan; none by default")
    options = parser.parse_args()
    for start in options.cases:
        if not any(name.startswith(start) for name in names):
            parser.error(f"no case starts with {start}; choose from {', '.join(names)}")
    warnings.simplefilter("ignore", cl.InputWarning)  # a drain warns of pinned work
    cl.allocate("mpcx-batch")  # so that no case pays for the imports
    for title, cases in GROUPS.items():
        if chosen := [name for name in cases if name.startswith(tuple(options.cases or names))]:
            print(f"\n{title}\n{HEADING}")
        for name in chosen:
            for seed in options.seeds:
                row = cases[name].run(*cases[name].batch(seed), seed, time_limit=options.time_limit)
                print(f"{name:20}{seed:5}{row}", flush=True)


if __name__ == "__main__":
    main()
