"""One layer on one design: what a worker does, and what it sends back."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.status import Status
from cosa_lattice.stopping import interrupts_deferred, stop_requested
from cosa_lattice.sweeps import keys


@dataclass(frozen=True)
class Solve:
    """Figures are for one run of the layer. One that Ctrl-C or a failure cut short is not `final`."""

    status: Status
    cycles: int | None = None
    energy_pj: float | None = None
    gap: float | None = None
    reason: str | None = None
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0
    padded_sizes: dict[str, int] | None = None
    mapping: list[dict[str, Any]] | None = None
    final: bool = True

    @staticmethod
    def missing(reason: str) -> Solve:
        return Solve("time_limit", reason=reason, final=False)


def solve(accelerator: Accelerator, workload: Workload, options: Options, revision: int) -> Solve:
    # Imported here, so that a sweep that only hands out work, or finds it all stored, never loads the solver.
    from cosa_lattice.formats.timeloop.mapping_writer import directives
    from cosa_lattice.scheduling.solve import schedule_layer

    if revision != keys.REVISION:
        raise RuntimeError("the worker has another version of cosa-lattice; install the same one everywhere")
    with interrupts_deferred():
        result = schedule_layer(accelerator, workload, options)
        final = not stop_requested()
    cost, mapping = result.cost, result.mapping
    return Solve(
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
    )
