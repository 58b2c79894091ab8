"""Allocation on rings: one batch, the whole study, large clusters and large nodes.

Times are CPU-seconds. All but the first table measure the whole process of the command line.
"""

import random
import statistics
import tempfile
import time
from pathlib import Path

from runs import run_command, write_json

from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.formulations.candidates import Candidates
from cosa_lattice.allocation.formulations.enumeration import list_configurations
from cosa_lattice.allocation.formulations.objectives import goals_of
from cosa_lattice.allocation.random_batches import random_batch
from cosa_lattice.allocation.search.greedy import fifo
from cosa_lattice.allocation.search.incumbent import Incumbent
from cosa_lattice.allocation.search.listed import solve_listed
from cosa_lattice.allocation.solve import allocate
from cosa_lattice.allocation.tuning import DEFAULT_TUNING
from cosa_lattice.stopping import Deadline


def milliseconds(call, *arguments):
    start = time.process_time()
    result = call(*arguments)
    return result, 1000 * (time.process_time() - start)


def one_batch():
    print("100 batches on 120 DFEs, in ms (target: proved optimal in 50 once the configurations are listed)")
    print(
        "`proof` builds and solves the MILP from FIFO's plan. `call` is all of `allocate`, with tie-breaks."
    )
    print(f"{'generator':14}{'load':>6}{'optimal':>9}  proof median   most  call median   most")
    for generator, load in [("default", 1.0), ("default", 1.3), ("quarter-busy", 1.0)]:
        proofs, calls, proved = [], [], 0
        allocate(*random_batch(generator, 120, "warm-up", 1.3))
        for seed in range(100):
            cluster, requests = random_batch(generator, 120, seed, load)
            order = RequestOrder(Batch(cluster, requests))
            best = Incumbent(Candidates(order), goals_of("count", order)[:1], (), 0.0)
            best.offer(fifo(order.batch), "fifo")
            listed = list_configurations(best.candidates, DEFAULT_TUNING.most_configurations, Deadline())
            proofs.append(milliseconds(solve_listed, best, listed, DEFAULT_TUNING, Deadline())[1])
            plan, spent = milliseconds(allocate, cluster, requests)
            calls.append(spent)
            proved += plan.status == best.answer("the listed model was solved").status == "optimal"
        print(
            f"{generator:14}{load:6}{proved:9}{statistics.median(proofs):14.1f}{max(proofs):7.1f}"
            f"{statistics.median(calls):13.1f}{max(calls):7.1f}"
        )


def study(seed=0):
    """The command's arguments for the whole study, in one process."""
    return ["study", "--jobs", "1", "--seed", seed]


def whole_study():
    _, seconds, megabytes = run_command(*study())
    print(f"\nThe whole study: {seconds:.1f} s, {megabytes:.0f} MB (target: 120 s, 500 MB)")


def overloaded(nodes, devices, topology, busy, largest, seed=0):
    chance, requests = random.Random(seed), {}
    listed = [
        {
            "name": f"n{n}",
            "devices": devices,
            "topology": topology,
            "busy": [d for d in range(devices) if chance.random() < busy],
        }
        for n in range(nodes)
    ]
    left = 1.1 * nodes * devices * (1 - busy)
    while left > 0:
        size = chance.randint(1, largest)
        requests[f"r{len(requests)}"] = f"{chance.choice(['GROUP', 'ARRAY'])}({size})"
        left -= size
    return {"nodes": listed, "requests": [{"name": name, "need": need} for name, need in requests.items()]}


def rings(folder, busy, policy="count", seed=0, nodes=12_500):
    """Writes rings of 8, asked for 110% of what is free, into `folder`. Returns the command's arguments."""
    batch = overloaded(nodes, 8, "ring", busy, 8, seed)
    return ["allocate", write_json(folder / "rings.json", batch), "--policy", policy]


def large_clusters(folder):
    print(
        "\nRequests for 110% of what is free (targets: 10,000 ring devices optimal in 3 s, 100,000 in 20 s)"
    )
    print(
        f"{'nodes':26}{'busy':>5}{'requests':>10}{'fifo':>7}{'milp':>7}{'bound':>7}{'status':>10}{'s':>7}{'MB':>6}"
    )
    cases = [(nodes, 8, "ring", busy) for nodes in (1250, 12_500) for busy in (0, 0.25)]
    cases += [
        (40, 16, {"torus": [4, 4]}, 0.1),
        (40, 72, "full", 0.1),
        (40, 72, "ring", 0.1),
        (40, 72, {"mesh": [8, 9]}, 0.1),
    ]
    for nodes, devices, topology, busy in cases:
        batch = overloaded(nodes, devices, topology, busy, max(8, devices // 2))
        plan, seconds, megabytes = run_command("allocate", write_json(folder / "batch.json", batch))
        label = f"{nodes:,} x {topology if isinstance(topology, str) else next(iter(topology))} of {devices}"
        print(
            f"{label:26}{busy:5.0%}{len(batch['requests']):10}{plan['fifo']['served']:7}{plan['served']:7}"
            f"{plan['bound']:7}{plan['status']:>10}{seconds:7.1f}{megabytes:6.0f}",
            flush=True,
        )


if __name__ == "__main__":
    one_batch()
    with tempfile.TemporaryDirectory() as scratch:
        large_clusters(Path(scratch))
    whole_study()
