"""The experiment of Yu et al. (ASAP 2016): random batches on MPC-X nodes, by each method."""

from __future__ import annotations

import random
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import get_args

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.indexed import Assignment, Batch
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.allocation.node.quantity import check_whole
from cosa_lattice.allocation.node.terms import Array, Group
from cosa_lattice.allocation.node.topology import ring
from cosa_lattice.allocation.options import check_choice
from cosa_lattice.allocation.plan.build import placements_of
from cosa_lattice.allocation.plan.check import check
from cosa_lattice.allocation.results import Generator, LoadPoint, Method, Study, StudyRow
from cosa_lattice.allocation.search import greedy
from cosa_lattice.allocation.search.milp_method import optimise
from cosa_lattice.errors import InputError
from cosa_lattice.stopping import Deadline, interrupts_deferred, stop_requested
from cosa_lattice.workers.pool import run_each

NODE = 8
PAPER_FRD = {24: 0.33, 120: 0.47}
METHODS: tuple[Method, ...] = ("fifo", "ranked", "milp")
LOADS = (0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3)
BATCHES_IN_A_TASK = 100


def random_batch(
    generator: Generator, devices: int, seed: object, load: float = 1.0
) -> tuple[Cluster, list[Request]]:
    """Rings of 8, and GROUP or ARRAY requests with equal chance.

    `known-to-fit` cuts each node into random sizes. The others draw sizes from 1 to 8 until the next would
    pass `load` times the free capacity.
    """
    chance = random.Random(str(seed))
    busy = set(chance.sample(range(devices), devices // 4) if generator == "quarter-busy" else ())
    nodes = tuple(
        Node(f"mpcx-{n}", NODE, "MAIA", ring(NODE), tuple(d for d in range(NODE) if n * NODE + d in busy))
        for n in range(devices // NODE)
    )
    sizes = []
    if generator == "known-to-fit":
        for _ in nodes:
            left = NODE
            while left:
                sizes.append(chance.randint(1, left))
                left -= sizes[-1]
        chance.shuffle(sizes)
    else:
        left = round(load * (devices - len(busy)))
        while (size := chance.randint(1, NODE)) <= left:
            sizes.append(size)
            left -= size
    return Cluster(nodes), [
        Request(f"r{n}", (chance.choice((Group, Array))(size),)) for n, size in enumerate(sizes)
    ]


@dataclass(frozen=True)
class _Cell:
    generator: Generator
    devices: int
    load: float | None = None


@dataclass
class _Tally:
    batches: int = 0
    requests: int = 0
    failed_batches: Counter[Method] = field(default_factory=Counter)
    failed_requests: Counter[Method] = field(default_factory=Counter)
    nanoseconds: Counter[Method] = field(default_factory=Counter)

    def add(self, other: _Tally) -> None:
        self.batches += other.batches
        self.requests += other.requests
        self.failed_batches += other.failed_batches
        self.failed_requests += other.failed_requests
        self.nanoseconds += other.nanoseconds


def study(
    *,
    batches: int = 800,
    seed: int = 0,
    devices: Sequence[int] = (24, 120),
    generators: Sequence[Generator] = get_args(Generator),
    jobs: int | None = 1,
    progress: Callable[[int, int], None] | None = None,
) -> Study:
    """A point of the load curve takes a sixteenth as many batches. After Ctrl-C, finished cells remain."""
    check_whole(batches, 1, 1_000_000, "the number of batches")
    for generator in generators:
        check_choice("generator", generator, Generator)
    if not devices or any(size < NODE or size % NODE for size in devices):
        raise InputError(f"the study's sizes are multiples of {NODE} devices, not {list(devices)}")
    sizes = {_Cell(generator, size): batches for generator in generators for size in devices}
    sizes |= {_Cell("default", max(devices), load): -(-batches // 16) for load in LOADS}
    tasks = [
        (cell, seed, range(first, min(count, first + BATCHES_IN_A_TASK)))
        for cell, count in sizes.items()
        for first in range(0, count, BATCHES_IN_A_TASK)
    ]
    tallies, clock = {cell: _Tally() for cell in sizes}, Deadline()
    with interrupts_deferred():
        for index, result in run_each(_run, tasks, jobs):
            tallies[tasks[index][0]].add(result.result())
            if progress:
                progress(sum(tally.batches for tally in tallies.values()), sum(sizes.values()))
    done = [
        (cell, tally, method)
        for cell, tally in tallies.items()
        if tally.batches == sizes[cell]
        for method in METHODS
    ]
    rows = tuple(_row(cell, tally, method) for cell, tally, method in done if cell.load is None)
    loads = tuple(
        LoadPoint(cell.devices, cell.load, method, tally.failed_requests[method] / max(1, tally.requests))
        for cell, tally, method in done
        if cell.load is not None
    )
    return Study(batches, seed, rows, loads, clock.elapsed)


def _run(task: tuple[_Cell, int, range]) -> _Tally:
    cell, seed, numbers = task
    tally = _Tally()
    for number in numbers:
        key = (seed, cell.generator, cell.devices, cell.load, number)
        one = _one_batch(*random_batch(cell.generator, cell.devices, key, cell.load or 1.0))
        if stop_requested():
            break
        tally.add(one)
    return tally


def _one_batch(cluster: Cluster, requests: list[Request]) -> _Tally:
    """A method's time includes what it builds on: the order for `ranked`, and FIFO too for `milp`."""
    clock = time.process_time_ns
    start = clock()
    batch = Batch(cluster, requests)
    counted = clock()
    assignments: dict[Method, Assignment] = {"fifo": greedy.fifo(batch)}
    first = clock()
    order = RequestOrder(batch)
    ordered = clock()
    assignments["ranked"] = greedy.ranked(batch, order)
    second = clock()
    assignments["milp"] = optimise(order, assignments["fifo"], "count", Deadline(), ties=False).assignment
    spent = [first - start, counted - start + second - first, ordered - start + clock() - second]
    tally = _Tally(1, len(requests), nanoseconds=Counter(dict(zip(METHODS, spent, strict=True))))
    for method, assignment in assignments.items():
        check(cluster, requests, placements_of(batch, assignment))
        tally.failed_requests[method] = assignment.count(None)
        tally.failed_batches[method] = int(None in assignment)
    return tally


def _row(cell: _Cell, tally: _Tally, method: Method) -> StudyRow:
    def decrease(failures: Counter[Method]) -> float | None:
        return 1 - failures[method] / failures["fifo"] if failures["fifo"] and method != "fifo" else None

    return StudyRow(
        cell.generator,
        cell.devices,
        method,
        tally.failed_batches[method] / tally.batches,
        tally.failed_requests[method] / max(1, tally.requests),
        decrease(tally.failed_batches),
        decrease(tally.failed_requests),
        PAPER_FRD.get(cell.devices) if method == "ranked" else None,
        tally.nanoseconds[method] / tally.batches / 1e6,
    )
