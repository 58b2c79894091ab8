"""Each method's waits beside backfill's, on seeded traces; and what each part of `milp` adds.

The weights of `milp` were tuned on seeds from 100 up. These are the first nine, each at four loads.
"""

import argparse
import statistics
from collections import defaultdict
from functools import partial
from unittest import mock

from seeded_traces import FAMILIES, seeded_trace

from cosa_lattice import Cluster
from cosa_lattice.allocation.replay.checker.check import check
from cosa_lattice.allocation.replay.methods.selection import Selection
from cosa_lattice.allocation.replay.preparation import prepare
from cosa_lattice.allocation.replay.simulation import simulate
from cosa_lattice.allocation.replay.trace import Settings

LOADS = (0.8, 0.85, 0.9, 0.95)
FIGURES = ("Mean", "95th percentile", "Longest of the largest", "Longest")


def waits(trace, method="milp", **settings):
    """The `FIGURES` of a checked replay. The largest jobs are those that ask for the most devices."""
    log = simulate(trace, method, Settings(**settings))
    check(trace, Settings(**settings), log)
    each = [
        runs[-1].ends - job.arrives - sum(run.ends - run.starts for run in runs)
        for job, runs in zip(trace.jobs, log.runs, strict=True)
    ]
    sizes = [job.request.need[0].size * job.request.gang for job in trace.jobs]
    largest = max(sizes)
    of_largest = [wait for wait, size in zip(each, sizes, strict=True) if size == largest]
    p95 = statistics.quantiles(each, n=20, method="inclusive")[-1]
    return statistics.fmean(each), p95, max(of_largest), max(each)


def without_the_solver(trace):
    with mock.patch.object(Selection, "solve", return_value=[]):
        return waits(trace)


VARIANTS = {
    "`fifo`": partial(waits, method="fifo"),
    "`ranked`": partial(waits, method="ranked"),
    "`milp`": waits,
    "`milp`, no heights": partial(waits, heights=False),
    "`milp`, no solver": without_the_solver,
    "`milp --moves 2`": partial(waits, moves=2),
}


def traces(family, seeds, jobs, limits):
    for seed in range(seeds):
        for load in LOADS:
            nodes, requests = seeded_trace(family, seed, load, jobs, limits=limits)
            yield load, prepare(Cluster(nodes), requests).trace


def cell(ratios):
    """The geometric mean of some ratios, and how many are above 1."""
    return f"{statistics.geometric_mean(ratios):.2f} ({sum(ratio > 1 for ratio in ratios)})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=9)
    parser.add_argument("--jobs", type=int, default=1000)
    options = parser.parse_args()
    print("| Cluster | Durations | Method |", " | ".join(FIGURES), "| Mean, by load |")
    print("|---|---|---|", "---:|" * (len(FIGURES) + 1), sep="")
    for family in FAMILIES:
        for limits, variants in ((None, VARIANTS), ("close", ["`milp`"]), ("coarse", ["`milp`"])):
            ratios, by_load = defaultdict(list), defaultdict(list)
            for load, trace in traces(family, options.seeds, options.jobs, limits):
                baseline = waits(trace, "backfill")
                for name in variants:
                    own = VARIANTS[name](trace)
                    ratios[name].append([wait / other for wait, other in zip(own, baseline, strict=True)])
                    by_load[name, load].append(own[0] / baseline[0])
            for name, rows in ratios.items():
                means = ", ".join(f"{statistics.geometric_mean(by_load[name, load]):.2f}" for load in LOADS)
                cells = [cell(column) for column in zip(*rows, strict=True)]
                print(
                    "|",
                    " | ".join([family, f"{limits} limits" if limits else "true", name, *cells, means]),
                    "|",
                    flush=True,
                )


if __name__ == "__main__":
    main()
