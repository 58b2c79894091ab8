"""Schedules one layer."""

from __future__ import annotations

from dataclasses import replace

from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.mapspace.too_many import TooMany
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.scheduling.search.endings import no_mapping
from cosa_lattice.scheduling.search.layer import LayerSearch
from cosa_lattice.stopping import Deadline, interrupts_deferred, stop_requested


def schedule_layer(accelerator: Accelerator, workload: Workload, options: Options) -> LayerSchedule:
    """The best mapping of one layer with its bound. At the time limit or Ctrl-C, it is the best so far."""
    deadline = Deadline(options.time_limit)
    space = Mapspace(accelerator, workload)
    with interrupts_deferred():
        try:
            if options.objective == "cosa":
                # Imported here, as it loads the solver.
                from cosa_lattice.scheduling.search.cosa import schedule_by_cosa

                result = schedule_by_cosa(space, options, deadline)
            else:
                result = LayerSearch(space, options, deadline).result()
        except TooMany as error:
            reason = no_mapping(str(error))
            result = LayerSchedule(
                workload, "time_limit", reason=reason, accelerator=accelerator, objective=options.objective
            )
        return finished(result, space, deadline)


def finished(result: LayerSchedule, space: Mapspace, clock: Deadline) -> LayerSchedule:
    """A search's result, with its time, whether it was interrupted, and a note for each waived constraint."""
    waived = (
        f"The layer is too small for this constraint, which is waived: {rule}." for rule in space.waived
    )
    return replace(
        result, seconds=clock.elapsed, interrupted=stop_requested(), notes=(*waived, *result.notes)
    )
