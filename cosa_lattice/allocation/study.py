"""The experiment of Yu et al. (ASAP 2016): random batches on MPC-X nodes, by each method."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import get_args

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.cutting import Cutter
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.node.device_state import DeviceNeed
from cosa_lattice.allocation.node.quantity import check_whole
from cosa_lattice.allocation.options import check_choice
from cosa_lattice.allocation.plan.check import Checker
from cosa_lattice.allocation.plan.checked import placements_of
from cosa_lattice.allocation.random_batches import NODE, every_request, random_batch
from cosa_lattice.allocation.results import Generator, LoadPoint, Method, Study, StudyRow
from cosa_lattice.allocation.search import greedy
from cosa_lattice.allocation.search.milp_method import optimise
from cosa_lattice.errors import InputError
from cosa_lattice.stopping import Deadline, stop_requested
from cosa_lattice.workers.call_result import CallResult
from cosa_lattice.workers.dispatcher import run_all

PAPER_FRD = {24: 0.33, 120: 0.47}
METHODS: tuple[Method, ...] = ("fifo", "ranked", "milp")
LOADS = (0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3)
BATCHES_IN_A_TASK = 100


@dataclass(frozen=True)
class _Cell:
    """One setting of the experiment: a row of the table or, with a `load`, a point of the load curve."""

    generator: Generator
    devices: int
    load: float | None = None

    def __str__(self) -> str:
        load = "" if self.load is None else f" at a load of {self.load}"
        return f"{self.generator} on {self.devices} devices{load}"


@dataclass
class _Tally:
    """Each method's failures and CPU time, summed over some batches."""

    batches: int = 0
    requests: int = 0
    failed_batches: Counter[Method] = field(default_factory=Counter)
    failed_requests: Counter[Method] = field(default_factory=Counter)
    nanoseconds: Counter[Method] = field(default_factory=Counter)

    def add(self, other: _Tally) -> None:
        """Adds the other's counts to these."""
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
    """Runs each method on `batches` random batches for each generator and size.

    A point of the load curve takes a sixteenth as many. After Ctrl-C or a crash, the finished rows and
    points remain.
    """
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
    notes: dict[str, None] = {}
    crashes: dict[_Cell, str | None] = {}

    def _take(index: int, outcome: CallResult[_Tally]) -> None:
        notes.update(dict.fromkeys(outcome.notes))
        if outcome.error is not None:
            crashes.setdefault(tasks[index][0], outcome.reason)
        if outcome.value is not None:
            tallies[tasks[index][0]].add(outcome.value)
            if progress:
                progress(sum(tally.batches for tally in tallies.values()), sum(sizes.values()))

    run_all([partial(_run, *task) for task in tasks], _take, jobs)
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
    left_out = tuple(f"{cell} is left out: {crashes[cell]}" for cell in sizes if cell in crashes)
    complete = len(done) == len(sizes) * len(METHODS)
    return Study(
        batches, seed, rows, loads, clock.elapsed, notes=tuple(notes), warnings=left_out, complete=complete
    )


def _run(cell: _Cell, seed: int, numbers: range) -> _Tally:
    tally = _Tally()
    for number in numbers:
        key = (seed, cell.generator, cell.devices, cell.load, number)
        one = _one_batch(*random_batch(cell.generator, cell.devices, key, cell.load or 1.0))
        if stop_requested():
            break
        tally.add(one)
    return tally


@cache
def _heights() -> dict[DeviceNeed, int]:
    """The height of each GROUP and ARRAY. They rest on the empty nodes, which all batches share."""
    order = RequestOrder(Batch(*every_request(NODE)))
    return {demand.first_piece.need: order.poset.height(place) for demand, place in order.place.items()}


@cache
def _cutter(devices: int) -> Cutter:
    """The pieces of every request, which all batches on a cluster of this size share."""
    cluster, requests = every_request(devices)
    return Cutter.shared(list(cluster.usage().values()), requests)


def _one_batch(cluster: Cluster, requests: list[Request]) -> _Tally:
    """A method's time includes what it builds on: the heights for `ranked`, and both fits for `milp`."""
    clock, heights, cutter = time.process_time_ns, _heights(), _cutter(NODE * len(cluster.nodes))
    start = clock()
    batch = Batch(cluster, requests, cutter=cutter)
    counted = clock()
    assignments: dict[Method, Assignment] = {"fifo": greedy.fifo(batch)}
    first = clock()
    order = RequestOrder(batch, heights=heights)
    assignments["ranked"] = greedy.ranked(batch, order)
    second = clock()
    assignments["milp"] = better = min(assignments.values(), key=lambda each: each.count(None))
    if None in better:
        assignments["milp"] = optimise(order, better, "count", Deadline(), ties=False).assignment
    spent = [first - start, counted - start + second - first, clock() - start]
    tally = _Tally(1, len(requests), nanoseconds=Counter(dict(zip(METHODS, spent, strict=True))))
    checker, checked = Checker(cluster, requests), list[Assignment]()
    for method, assignment in assignments.items():
        if assignment not in checked:
            checker.check(placements_of(batch, assignment))
            checked.append(assignment)
        tally.failed_requests[method] = assignment.count(None)
        tally.failed_batches[method] = int(None in assignment)
    return tally


def _row(cell: _Cell, tally: _Tally, method: Method) -> StudyRow:
    def _decrease(failures: Counter[Method]) -> float | None:
        return 1 - failures[method] / failures["fifo"] if failures["fifo"] and method != "fifo" else None

    return StudyRow(
        cell.generator,
        cell.devices,
        method,
        tally.failed_batches[method] / tally.batches,
        tally.failed_requests[method] / max(1, tally.requests),
        _decrease(tally.failed_batches),
        _decrease(tally.failed_requests),
        PAPER_FRD.get(cell.devices) if method == "ranked" else None,
        tally.nanoseconds[method] / tally.batches / 1e6,
    )
