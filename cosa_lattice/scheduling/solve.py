"""Schedules one layer."""

from __future__ import annotations

from dataclasses import replace

from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.formulations.common.model import ModelTooLarge
from cosa_lattice.scheduling.formulations.cosa import Cosa
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.scheduling.search.cosa import solve_cosa
from cosa_lattice.scheduling.search.layer import LayerSearch
from cosa_lattice.stopping import Deadline, interrupts_deferred, stop_requested

# Even a first mapping needs CoSA's model, which says who keeps what.
_LEAST_BUILD_SECONDS = 1.0


def schedule_layer(accelerator: Accelerator, workload: Workload, options: Options) -> LayerSchedule:
    """The best mapping of one layer with its bound. At the time limit or Ctrl-C, it is the best so far."""
    space, clock = Mapspace(accelerator, workload), Deadline()
    with interrupts_deferred():
        result = (
            _by_cosa(space, options) if options.objective == "cosa" else LayerSearch(space, options).result()
        )
        return finished(result, space, clock)


def finished(result: LayerSchedule, space: Mapspace, clock: Deadline) -> LayerSchedule:
    """A search's result, with its time, whether it was interrupted, and a note for each waived constraint."""
    waived = (
        f"The layer is too small for this constraint, which is waived: {rule}." for rule in space.waived
    )
    return replace(
        result, seconds=clock.elapsed, interrupted=stop_requested(), notes=(*waived, *result.notes)
    )


def _by_cosa(space: Mapspace, options: Options) -> LayerSchedule:
    deadline = Deadline(options.time_limit)
    try:
        model = Cosa(space, options.weights, Deadline(max(deadline.remaining, _LEAST_BUILD_SECONDS)))
    except ModelTooLarge as error:
        reason = f"No mapping was found: {error}."
        return LayerSchedule(
            space.workload, "time_limit", reason=reason, accelerator=space.accelerator, objective="cosa"
        )
    result, _ = solve_cosa(model, space, options.target_gap, deadline)
    return result
