"""What a sweep's worker does: schedules one layer on one design."""

from __future__ import annotations

from cosa_lattice.scheduling.cost.narrowing import narrowed_sums
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.network import solve_layer
from cosa_lattice.stopping import interrupts_deferred, stop_requested
from cosa_lattice.sweeps import keys
from cosa_lattice.sweeps.record import SolveRecord


def solve(accelerator: Accelerator, workload: Workload, options: Options, revision: int) -> SolveRecord:
    """The record of one layer's solve. `revision` is the caller's, which this process must have too."""
    # Imported here, so that a sweep that only hands out work, or finds it all stored, starts sooner.
    from cosa_lattice.formats.timeloop.mapping_writer import directives

    if revision != keys.REVISION:
        raise RuntimeError("the worker has another version of cosa-lattice; install the same one everywhere")
    with interrupts_deferred():
        result = solve_layer(accelerator, workload, options)
        final = not stop_requested()
    cost, mapping = result.cost, result.mapping
    return SolveRecord(
        status=result.status,
        cycles=cost.cycles if cost else None,
        energy_pj=float(cost.energy_pj) if cost else None,
        gap=result.gap,
        reason=result.reason,
        notes=list(result.notes),
        seconds=round(result.seconds, 4),
        padded_sizes=dict(result.padded.sizes) if result.padded else None,
        mapping=directives(accelerator, result.mapped_workload, mapping) if mapping else None,
        final=final,
        warnings=list(narrowed_sums(accelerator, result.mapped_workload, cost)),
    )
