"""Replay a trace of requests over time."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import Executor

from cosa_lattice.allocation.replay.results import Durations, Replay
from cosa_lattice.allocation.replay.trace import ReplayMethod


def replay(
    *inputs: object,
    method: ReplayMethod | Iterable[ReplayMethod] = "milp",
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
        method: `milp`, `ranked`, `fifo` or `backfill`, or several. The first is the result's own, and
            `backfill` always runs beside them.
        durations: What every method is told of a job's length: the `true` one, or the `limits` asked for. By
            default `limits`, if any job has one.
        every: The seconds between decisions. By default each arrival and each end has one.
        speedup: What the times of arrival are divided by. Lengths stay as they are.
        moves: How many running jobs one decision of `milp` may stop and start again elsewhere.
        preempt: Whether `milp` may evict running jobs, as in `allocate`.
        restart_cost: The seconds by which each move or eviction lengthens a job.
        reserve_after: The seconds of waiting after which the oldest job goes before every priority and quota.
        release: Running work that has finished before the start, as in `allocate`.
        drain: Nodes to empty and cordon at the start, as in `allocate`.
        fail: Nodes or devices that are broken from the start, as in `allocate`.
        seeds: How many shaken copies of the trace to replay too, to tell a difference from noise.
        add_node: A kind of node, to find how many more meet `target`: the name of a node of the cluster, a
            `Node`, or a file or dictionary that holds one.
        target: The wait that the added nodes must bring about, such as `"p95=10m"`, `"mean=60"` or
            `"max=2h"`.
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
    raise NotImplementedError
