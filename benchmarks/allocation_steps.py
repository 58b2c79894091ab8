"""What each step of the search earns: it is switched off in turn, on each batch that it ran on.

Name steps as arguments to try only those. Pricing is random, so some plans are better without a step.
"""

import functools
import gc
import sys
import time
from collections import Counter, defaultdict
from typing import NamedTuple

import ruled_batches
from allocation_alibaba import NODES, pods
from allocation_batches import varied_batches

import cosa_lattice as cl
from cosa_lattice.allocation.batch.disruption import NO_DISRUPTION, Disruption
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.formulations.objectives import decisive_count, goals_of
from cosa_lattice.allocation.search.answer import Answer
from cosa_lattice.allocation.search.greedy import fifo
from cosa_lattice.allocation.search.greedy_starts import STARTS, STARTS_OF_A_HUGE_BATCH
from cosa_lattice.allocation.search.large_batch import STEPS
from cosa_lattice.allocation.search.local_steps import REINSTATING
from cosa_lattice.allocation.search.milp_method import BY_PRIORITY, optimise
from cosa_lattice.allocation.search.per_device import PER_DEVICE
from cosa_lattice.allocation.tuning import Tuning
from cosa_lattice.stopping import Deadline

NAMES = [
    *(each.name for each in (*STARTS, *STARTS_OF_A_HUGE_BATCH, *STEPS, REINSTATING)),
    PER_DEVICE,
    BY_PRIORITY,
]
MEASURES = ("plan", "ties", "bound", "proof")


class Run(NamedTuple):
    answer: Answer
    seconds: float
    scores: dict
    """For each of MEASURES, a value that is higher if it is better."""


def batches():
    yield from varied_batches()
    for name in ("default", "gpuspec33") if NODES.exists() else ():
        loaded = cl.load(NODES, pods(name))
        for policy in ("count", "devices"):
            yield f"Alibaba {name}, {policy}", loaded.cluster, loaded.requests, policy
    for seed in range(3):
        yield "deployments", *ruled_batches.small_cluster(seed), "count"
        yield "independent pods", *ruled_batches.independent_pods(seed, 64, 200), "count"
        yield "varied pods", *ruled_batches.small_cluster(seed, varied=True), "count"
    yield "mostly running", *ruled_batches.large_cluster(0), "count"
    yield "mostly pending", *ruled_batches.large_cluster(0, running=2000), "count"
    yield "many independent pods", *ruled_batches.independent_pods(0, 500, 10_000), "count"
    yield "moves", *ruled_batches.fragmented(0, resources=True), "count", Disruption(moves=10_000)
    yield "evictions", *ruled_batches.pending_gang(0, 16), "count", Disruption(preempt=True)
    for varied in (False, True):
        crowded = ruled_batches.large_cluster(0, varied=varied)
        yield "many evictions", *crowded, "count", Disruption(preempt=True)


def run(tuning, cluster, requests, policy, disruption=NO_DISRUPTION):
    """One search, with no help from what earlier ones cached."""
    for each in gc.get_objects():
        if isinstance(each, functools._lru_cache_wrapper) and each.__module__.startswith("cosa_lattice."):
            each.cache_clear()
    order = RequestOrder(Batch(cluster, requests, disruption=disruption))
    first, start = fifo(order.batch), time.process_time()
    answer = optimise(order, first, policy, Deadline(), tuning=tuning)
    seconds, goals = time.process_time() - start, goals_of(policy, order)
    values = [goal.value(order.batch.served_by_class(answer.assignment)) for goal in goals]
    decisive = decisive_count(goals)
    scores = values[:decisive], values[decisive:], -answer.bound, answer.status == "optimal"
    return Run(answer, seconds, dict(zip(MEASURES, scores, strict=True)))


def compare(base, without):
    """What the step gained and lost on one batch. Ties are compared only between equal plans."""
    tally = Counter(ran=1, seconds=base.seconds, seconds_without=without.seconds)
    for measure in MEASURES:
        if measure != "ties" or base.scores["plan"] == without.scores["plan"]:
            tally[measure, "better"] += base.scores[measure] > without.scores[measure]
            tally[measure, "worse"] += base.scores[measure] < without.scores[measure]
    return tally


def main(names):
    tallies, total = defaultdict(Counter), Counter()
    for _, *problem in batches():
        base = run(Tuning(), *problem)
        total.update(batches=1, proved=base.scores["proof"], seconds=base.seconds)
        for name in base.answer.step_seconds.keys() & set(names):
            tallies[name].update(compare(base, run(Tuning(without=frozenset([name])), *problem)))
    print(
        f"{total['batches']} batches, {total['proved']} proved optimal, in {total['seconds']:.0f} CPU-seconds"
    )
    print("Cells count the batches that are better / worse with the step than without it.")
    print(f"{'step':22}{'ran on':>7}" + "".join(f"{each:>10}" for each in MEASURES) + "  CPU s with, without")
    for name in names:
        tally = tallies[name]
        cells = "".join(f"{tally[each, 'better']} / {tally[each, 'worse']}".rjust(10) for each in MEASURES)
        print(f"{name:22}{tally['ran']:7}{cells}{tally['seconds']:12.0f}{tally['seconds_without']:9.0f}")


if __name__ == "__main__":
    main(sys.argv[1:] or NAMES)
