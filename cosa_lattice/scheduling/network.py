"""Schedules a whole network: one solve for each distinct shape, in worker processes."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import count

from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.shapes import Shape, distinct_shapes
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.results import LayerSchedule, Schedule
from cosa_lattice.stopping import interrupts_deferred, stop_requested
from cosa_lattice.workers.call_result import CallResult
from cosa_lattice.workers.dispatcher import run_all


def schedule_network(
    accelerator: Accelerator,
    layers: Iterable[Workload],
    options: Options,
    *,
    jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Schedule:
    """Solves each distinct shape once. `progress` is told how many are done, and of how many."""
    shapes = distinct_shapes(layers)
    report = progress or (lambda done, total: None)
    outcomes: dict[int, CallResult[LayerSchedule]] = {}
    done = count(1)

    def _take(index: int, outcome: CallResult[LayerSchedule]) -> None:
        outcomes[index] = outcome
        if outcome.ran:
            report(next(done), len(shapes))

    with interrupts_deferred():
        report(0, len(shapes))
        run_all(
            [partial(solve_and_advise, accelerator, shape.workload, options) for shape in shapes], _take, jobs
        )
        interrupted = stop_requested()
    results = (
        layer_result(accelerator, options, shape, outcomes[index]) for index, shape in enumerate(shapes)
    )
    return Schedule(
        accelerator, options.objective, tuple(results), interrupted=interrupted, target_gap=options.target_gap
    )


def solve_layer(accelerator: Accelerator, workload: Workload, options: Options) -> LayerSchedule:
    """`schedule_layer` for a worker, so that a process that only hands out work never loads the solver."""
    from cosa_lattice.scheduling.solve import schedule_layer

    return schedule_layer(accelerator, workload, options)


def solve_and_advise(accelerator: Accelerator, workload: Workload, options: Options) -> LayerSchedule:
    """`solve_layer`, with a note if padding would pay."""
    from cosa_lattice.scheduling.search.padding_advice import with_padding_advice

    return with_padding_advice(solve_layer(accelerator, workload, options), options)


def layer_result(
    accelerator: Accelerator, options: Options, shape: Shape, outcome: CallResult[LayerSchedule]
) -> LayerSchedule:
    """A solve that failed or never started has found nothing and proved nothing."""
    result = outcome.value or LayerSchedule(
        shape.workload,
        "time_limit",
        reason=outcome.reason,
        accelerator=accelerator,
        objective=options.objective,
    )
    return replace(result, names=shape.names, notes=(*result.notes, *outcome.notes))
