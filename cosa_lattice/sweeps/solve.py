"""What a sweep's worker does: schedules one layer, or one fused network, on one design."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import replace

from cosa_lattice.scheduling.cost.narrowing import narrowed_sums
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.network import solve_layer
from cosa_lattice.scheduling.results import limited_cycles
from cosa_lattice.stopping import interrupts_deferred, stop_requested
from cosa_lattice.sweeps import keys
from cosa_lattice.sweeps.layer_records import record_of
from cosa_lattice.sweeps.record import SolveRecord


def solve(accelerator: Accelerator, workload: Workload, options: Options, revision: int) -> SolveRecord:
    """The record of one layer's solve. `revision` is the caller's, which this process must have too."""
    check_revision(revision)
    with interrupts_deferred():
        result = solve_layer(accelerator, workload, options)
        final = not stop_requested()
    return replace(record_of(result), final=final)


def solve_fused(
    accelerator: Accelerator, graph: Graph, options: Options, online_softmax: bool, revision: int
) -> SolveRecord:
    """The record of one network's fused plan, which is sought in this process alone. It keeps no mapping."""
    from cosa_lattice.scheduling.fusion.solve import Fusion

    check_revision(revision)
    start = time.perf_counter()
    with interrupts_deferred():
        result = Fusion(accelerator, graph, options, online_softmax).solve(jobs=1)
        final = not stop_requested()
    network, failed = result.network, [layer for layer in result.layers if not layer.cost]
    record = SolveRecord(
        network.status,
        notes=list(result.notes),
        seconds=round(time.perf_counter() - start, 4),
        final=final,
        bound=None if network.bound is None else float(network.bound),
    )
    if failed:
        worst = next(layer for layer in failed if layer.status == network.status or layer is failed[-1])
        return replace(record, reason=f"{worst.name}: {worst.reason}")
    limits: Counter[str] = Counter()
    for limit, cycles in limited_cycles(result):
        limits[limit] += cycles
    mapped = (layer for layer in result.layers if layer.mapping)
    narrowed = (text for layer in mapped for text in narrowed_sums(accelerator, layer.workload, layer.cost))
    return replace(
        record,
        cycles=result.cycles,
        energy_pj=float(result.energy_pj),
        gap=network.gap,
        warnings=list(dict.fromkeys(narrowed)),
        limits=dict(limits),
    )


def check_fused(accelerator: Accelerator, graph: Graph, options: Options, online_softmax: bool) -> None:
    """Refuses what `solve_fused` would, which in a worker would pass for a crash."""
    from cosa_lattice.scheduling.fusion.solve import Fusion

    Fusion(accelerator, graph, options, online_softmax)


def check_revision(revision: int) -> None:
    """Fails in a worker whose solves would be stored under another revision than their own."""
    if revision != keys.REVISION:
        raise RuntimeError("the worker has another version of cosa-lattice; install the same one everywhere")
