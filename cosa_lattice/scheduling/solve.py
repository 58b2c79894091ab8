"""Schedules one layer."""

from __future__ import annotations

import warnings
from dataclasses import replace

from cosa_lattice.errors import SolverWarning
from cosa_lattice.milp.transfer import SolverError
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.formulations.common.model import ModelTooLarge
from cosa_lattice.scheduling.formulations.cosa import Cosa
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.mapspace.too_many import TooMany
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.scheduling.search.cosa import solve_cosa, without_solver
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
                result = _by_cosa(space, options, deadline)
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


def _by_cosa(space: Mapspace, options: Options, deadline: Deadline) -> LayerSchedule:
    try:
        model = Cosa(space, options.weights, deadline.part(0.6))
        return solve_cosa(model, space, options.target_gap, deadline)[0]
    except (ModelTooLarge, SolverError) as error:
        if isinstance(error, SolverError):
            warnings.warn(f"layer {space.workload.name}: {error}", SolverWarning, stacklevel=2)
        return without_solver(
            space, options.weights, str(error), deadline, sweeps=int(options.time_limit != 0)
        )
