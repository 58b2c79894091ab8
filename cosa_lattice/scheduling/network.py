"""A whole network in one call."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from functools import partial

from cosa_lattice.errors import InputError
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.shapes import Shape, distinct_shapes
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.evaluate import evaluate_layer
from cosa_lattice.scheduling.results import LayerSchedule, Schedule
from cosa_lattice.stopping import interrupts_deferred, stop_requested
from cosa_lattice.workers.pool import run_each

_NOT_STARTED = "interrupted before its solve started"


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
    results: dict[int, LayerSchedule] = {}
    solves = run_each(partial(_solve, accelerator, options), [shape.workload for shape in shapes], jobs)
    with interrupts_deferred(), closing(solves):
        report(0, len(shapes))
        for index, outcome in solves:
            results[index] = _result(accelerator, options, shapes[index], outcome)
            report(len(results), len(shapes))
        interrupted = stop_requested()
    ordered = (
        replace(results.get(index) or _unsolved(accelerator, options, shape, _NOT_STARTED), names=shape.names)
        for index, shape in enumerate(shapes)
    )
    return Schedule(accelerator, options.objective, tuple(ordered), interrupted=interrupted)


def evaluate_shape(accelerator: Accelerator, shape: Shape, mapping: Mapping, pad: bool) -> LayerSchedule:
    """With `pad`, whatever the mapping covers beyond the layer is padding."""
    layer = padded = shape.workload
    if pad:
        covered = mapping.extents(0, tuple(layer.sizes))
        padded = replace(layer, sizes={name: max(size, covered[name]) for name, size in layer.sizes.items()})
    result = evaluate_layer(accelerator, padded, mapping)
    result = replace(result, workload=layer, padded=padded if result.cost and padded != layer else None)
    return replace(result, names=shape.names)


def _solve(accelerator: Accelerator, options: Options, workload: Workload) -> LayerSchedule:
    # Imported here, so that a parent that only hands out work never loads the solver.
    from cosa_lattice.scheduling.solve import schedule_layer

    return schedule_layer(accelerator, workload, options)


def _result(
    accelerator: Accelerator, options: Options, shape: Shape, outcome: Future[LayerSchedule]
) -> LayerSchedule:
    """A solve that breaks down has found nothing and proved nothing, and must not cost the other layers."""
    try:
        return outcome.result()
    except InputError:
        raise
    except Exception as error:
        reason = f"the solve failed with {type(error).__name__}: {error}"
        return _unsolved(accelerator, options, shape, reason)


def _unsolved(accelerator: Accelerator, options: Options, shape: Shape, reason: str) -> LayerSchedule:
    return LayerSchedule(
        shape.workload, "time_limit", reason=reason, accelerator=accelerator, objective=options.objective
    )
