"""Replay a trace of requests over time."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from dataclasses import replace
from datetime import date

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.node.arguments import tuple_of
from cosa_lattice.allocation.replay.capacity import Question
from cosa_lattice.allocation.replay.comparison import compare
from cosa_lattice.allocation.replay.node_counts import COUNTS_BELOW
from cosa_lattice.allocation.replay.preparation import prepare
from cosa_lattice.allocation.replay.results import BASELINE, Durations, Replay
from cosa_lattice.allocation.replay.side_by_side import Replays
from cosa_lattice.api import replay_options
from cosa_lattice.api.inputs import recorded_warnings
from cosa_lattice.errors import InputError, InputWarning
from cosa_lattice.formats.cluster_dumps import failed_devices, planning
from cosa_lattice.formats.common.inputs import Inputs
from cosa_lattice.formats.common.spelling import first_few
from cosa_lattice.formats.loading import load as loading
from cosa_lattice.stopping import Deadline, interrupts_deferred, stop_requested
from cosa_lattice.workers.dispatcher import dispatching
from cosa_lattice.workers.executors import MANY_PROCESSES, open_backend

_LATE_SECONDS = 30.0
"""How long past the time limit another program's workers may take to check their logs and send them."""


def replay(
    *inputs: object,
    method: str | Iterable[str] = "milp",
    arrives_from: float | str | date | None = None,
    arrives_until: float | str | date | None = None,
    durations: Durations | None = None,
    every: float | str | None = None,
    speedup: float = 1.0,
    moves: int = 0,
    preempt: bool = False,
    restart_cost: float | str = 60,
    reserve_after: float | str = 86_400,
    release: str | Iterable[str] = (),
    drain: str | Iterable[str] = (),
    fail: str | Iterable[str] = (),
    seeds: int = 0,
    add_node: object = None,
    target: str | None = None,
    max_nodes: int = 1024,
    time_limit: float | str | None = None,
    jobs: int | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Replay:
    """Runs a trace of requests over time, and returns each method's checked waits beside `backfill`'s.

    Ctrl-C returns the figures so far, with `interrupted` set. Seconds are numbers, or text such as `"5m"`.

    Args:
        *inputs: A cluster and its requests, as for `load`. Requests have `arrives` and `lasts`.
        method: `milp`, `ranked`, `fifo` or `backfill`, or several, in a list or with commas. The first is
            the result's own, and `backfill` always runs beside them.
        arrives_from: A time or a date of the trace. Jobs that arrive before it are not replayed.
        arrives_until: Likewise. Jobs that arrive then or later are not replayed.
        durations: What every method is told of a job's length: the `true` one, or the `limits` asked for. By
            default `limits`, if any job has one.
        every: The seconds between decisions. By default each arrival and each end has one.
        speedup: What the times of arrival are divided by. Lengths stay as they are.
        moves: How many running jobs one decision of `milp` may stop and start again elsewhere.
        preempt: Whether `milp` may evict running jobs, as in `allocate`.
        restart_cost: The seconds by which each move or eviction lengthens a job.
        reserve_after: For how long a job must be the oldest that waits, to go before every priority and
            quota; or `"never"`.
        release: Running work that has finished before the start, as in `allocate`.
        drain: Nodes to empty and cordon at the start, as in `allocate`.
        fail: Nodes or devices that are broken from the start, as in `allocate`.
        seeds: How many jittered copies of the trace to replay too, to tell a difference from noise. The
            nodes to add are tried on them too.
        add_node: A kind of node, to find how many more meet `target`: the name of a node of the cluster, a
            `Node`, or a file or dictionary that holds one.
        target: The wait that the added nodes must bring about, such as `"p95=10m"`, `"p99=1h"`,
            `"mean=60"` or `"max=2h"`.
        max_nodes: The most nodes to try adding.
        time_limit: Seconds of wall-clock time after which the figures so far are taken.
        jobs: The number of local processes. By default one method and `backfill` run in this process, and
            anything more in one process a core. With `scheduler` or `executor`, the replays that are handed
            out at a time.
        executor: A `concurrent.futures.Executor` to replay on. It is left running.
        scheduler: The address of a Dask scheduler, on whose workers to replay.
        progress: Is called with the number of jobs that have started or been refused, over all replays, and
            their total. The total grows as a search for capacity goes on.
    """
    asked = replay_options.methods(method)
    settings = replay_options.settings(
        asked, durations, speedup, every, moves, preempt, restart_cost, reserve_after
    )
    window = replay_options.window(arrives_from, arrives_until)
    seconds = replay_options.limit(time_limit, "the time limit")
    replay_options.check_counts(seeds, max_nodes)
    replay_options.check_workers(jobs, scheduler, progress)
    goal = replay_options.target(target, add_node is not None)
    drain, fail = tuple_of(str, drain, "drain", "names"), tuple_of(str, fail, "fail", "names")
    loaded = _load(inputs)
    deadline, patience = Deadline(seconds), Deadline(seconds + _LATE_SECONDS)
    calls = len({*asked, BASELINE}) * (1 + seeds) * (COUNTS_BELOW if goal else 1)
    if len(asked) == 1 and not (seeds or goal or jobs):
        calls = 1
    with interrupts_deferred():
        with recorded_warnings() as warned:
            cluster, ending = _cluster_at_start(loaded, release)
            question = goal and Question(replay_options.node(add_node, cluster), *goal, max_nodes, seeds)
            cluster = failed_devices.ready_to_fail(cluster, fail)
            prepared = prepare(
                cluster, loaded.timed_requests, durations, settings.speedup, drain, fail, window
            )
        settings = replace(settings, durations=prepared.durations)
        if window:
            settings = replace(settings, arrives_from=window.opens, arrives_until=window.closes)
        with (
            recorded_warnings() as warned_later,
            open_backend(
                calls, jobs, executor=executor, scheduler=scheduler, most_by_default=MANY_PROCESSES
            ) as backend,
            dispatching(backend, patience) as dispatcher,
        ):
            replays = Replays(prepared.trace, dispatcher, backend.workers, deadline, progress)
            result = compare(prepared, asked, settings, seeds, question, replays, deadline)
        interrupted = stop_requested()
    return replace(
        result,
        interrupted=interrupted,
        notes=(*loaded.trace_notes, *ending, *result.notes),
        warnings=tuple(dict.fromkeys((*loaded.trace_warnings, *warned, *warned_later))),
    )


def _load(inputs: tuple[object, ...]) -> Inputs:
    """What `load` returns, with only those warnings given that hold for a replay."""
    if len(inputs) == 1 and isinstance(inputs[0], Inputs):
        return inputs[0]
    loaded = loading.load(*inputs, for_replay=True)
    for text in loaded.trace_warnings:
        warnings.warn(text, InputWarning, stacklevel=3)
    return loaded


def _cluster_at_start(loaded: Inputs, release: str | Iterable[str]) -> tuple[Cluster, list[str]]:
    """The cluster without the work that is released, or that its scheduler is ending; and a note on that."""
    if loaded.cluster is None:
        raise InputError("the inputs hold no node; add a file of the nodes to replay the trace on")
    cluster = loaded.cluster.release(release) if release else loaded.cluster
    names = [work.name for work in cluster.running if planning.is_ending(work)]
    if not names:
        return cluster, []
    return cluster.release(names), [f"This work is ending, and has ended at the start: {first_few(names)}."]
