"""Schedules a whole network: one solve for each distinct shape, in worker processes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import count

from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.shapes import Shape, distinct_shapes
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.results import LayerSchedule, Schedule
from cosa_lattice.stopping import interrupts_deferred, stop_requested
from cosa_lattice.workers.backend import Backend
from cosa_lattice.workers.call_result import CallResult
from cosa_lattice.workers.dispatcher import Dispatcher
from cosa_lattice.workers.executors import open_backend

NewDispatcher = Callable[[Backend], Dispatcher]
"""What makes the dispatcher of a network's solves. That of a store answers those that it has itself."""


@dataclass(frozen=True)
class LayerSolve:
    """One layer's solve, with a note if padding would pay, as a worker runs it.

    `seconds` is its share of a time limit that is a whole network's.
    """

    accelerator: Accelerator
    workload: Workload
    options: Options
    seconds: float | None = None

    def __call__(self) -> LayerSchedule:
        """The layer's best mapping and its bound, or why it has none."""
        options = self.options if self.seconds is None else replace(self.options, time_limit=self.seconds)
        return with_advice(solve_layer(self.accelerator, self.workload, options), options)


@contextmanager
def open_dispatcher(shapes: int, jobs: int | None, new_dispatcher: NewDispatcher) -> Iterator[Dispatcher]:
    """The dispatcher for a network of so many shapes. A worker starts only once it has a solve to make."""
    with open_backend(shapes, jobs) as backend, new_dispatcher(backend).running() as dispatcher:
        yield dispatcher


def schedule_network(
    accelerator: Accelerator,
    layers: Iterable[Workload],
    options: Options,
    *,
    jobs: int | None = None,
    progress: Callable[[int, int], None] | None = None,
    new_dispatcher: NewDispatcher = Dispatcher,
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
        with open_dispatcher(len(shapes), jobs, new_dispatcher) as dispatcher:
            for index, shape in enumerate(shapes):
                dispatcher.submit(LayerSolve(accelerator, shape.workload, options), partial(_take, index))
        interrupted = stop_requested()
    results = (
        layer_result(accelerator, options, shape, outcomes[index]) for index, shape in enumerate(shapes)
    )
    return Schedule(
        accelerator, options.objective, tuple(results), interrupted=interrupted, target_gap=options.target_gap
    )


def solve_layer(accelerator: Accelerator, workload: Workload, options: Options) -> LayerSchedule:
    """`schedule_layer` for a worker, so that a process that only hands out work never loads the searches."""
    from cosa_lattice.scheduling.solve import schedule_layer

    return schedule_layer(accelerator, workload, options)


def with_advice(result: LayerSchedule, options: Options) -> LayerSchedule:
    """`with_padding_advice` for a worker, since that too loads the searches."""
    from cosa_lattice.scheduling.search.padding_advice import with_padding_advice

    return with_padding_advice(result, options)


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
