"""Checks the options of a replay, and reads those that are given as text."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import cast, get_args

from cosa_lattice.allocation.batch.cluster import Cluster, suggestion
from cosa_lattice.allocation.batch.disruption import Disruption
from cosa_lattice.allocation.node.arguments import check_text, tuple_of, wrong_value
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.allocation.node.quantity import check_whole
from cosa_lattice.allocation.options import check_choice
from cosa_lattice.allocation.replay.results import Durations, ReplaySettings
from cosa_lattice.allocation.replay.trace import ReplayMethod
from cosa_lattice.allocation.replay.window import Moment, Window
from cosa_lattice.api.inputs import load
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.times import duration, moment

MOST_SEEDS = 1000
MOST_ADDED_NODES = 100_000
MOST_JOBS = 1_000_000
SHORTEST_EVERY = 0.001
_TARGETS = "such as p95=10m, mean=60 or max=2h"
_STATISTIC = re.compile(r"mean|max|p[1-9][0-9]?(\.[0-9]{0,3}[1-9])?")


def methods(method: object) -> list[ReplayMethod]:
    """The distinct methods that are asked for, in order."""
    texts = tuple_of(str, method, "the method", "a name, or several")
    names = [name.strip().lower() for text in texts for name in text.split(",")]
    if not names:
        raise InputError(f"no method is given; choose from {', '.join(get_args(ReplayMethod))}")
    for name in names:
        check_choice("method", name, ReplayMethod)
    return cast("list[ReplayMethod]", list(dict.fromkeys(names)))


def settings(
    asked: Sequence[ReplayMethod],
    durations: Durations | None,
    speedup: float,
    every: float | str | None,
    moves: int,
    preempt: bool,
    restart_cost: float | str,
    reserve_after: float | str,
) -> ReplaySettings:
    """The options that change the figures. If `durations` is None, the trace has yet to settle it."""
    if durations is not None:
        check_choice("durations", durations, Durations)
    if isinstance(speedup, bool) or not (isinstance(speedup, Real) and 0 < speedup < math.inf):
        raise wrong_value("the speed-up", "a number above 0", speedup)
    period = None if every is None else _seconds(every, "every")
    if period is not None and period < SHORTEST_EVERY:
        raise InputError(f"every is {SHORTEST_EVERY} seconds or more; leave it out to decide at each event")
    Disruption(moves, preempt)
    if (moves or preempt) and "milp" not in asked:
        raise InputError(f"the method {asked[0]} neither moves nor preempts running work; use milp")
    is_never = isinstance(reserve_after, str) and reserve_after.lower() == "never"
    return ReplaySettings(
        durations or "true",
        float(speedup),
        period,
        moves,
        preempt,
        _seconds(restart_cost, "the cost of a restart"),
        limit(None if is_never else reserve_after, "the wait before a reservation"),
    )


def window(opens: object, closes: object) -> Window | None:
    """The window in which jobs must arrive; None if neither end is given."""
    if opens is None and closes is None:
        return None
    return Window(_moment(opens, "the start of the window"), _moment(closes, "the end of the window"))


def _moment(value: object, what: str) -> Moment | None:
    try:
        return None if value is None else moment(value)
    except InputError as error:
        raise InputError(f"{what}: {error.message}") from None


def limit(value: float | str | None, what: str) -> float:
    """Some seconds, of which None and infinity mean no limit."""
    return math.inf if value in (None, math.inf) else _seconds(value, what)


def _seconds(value: object, what: str) -> float:
    try:
        return duration(value)
    except InputError as error:
        raise InputError(f"{what}: {error.message}") from None


def check_counts(seeds: int, max_nodes: int) -> None:
    """Refuses a count that is out of range."""
    check_whole(seeds, 0, MOST_SEEDS, "the number of seeds")
    check_whole(max_nodes, 1, MOST_ADDED_NODES, "the most nodes to add")


def check_workers(jobs: int | None, scheduler: str | None, progress: object) -> None:
    """Refuses a value of the wrong type."""
    if jobs is not None:
        check_whole(jobs, 1, MOST_JOBS, "the number of jobs")
    if scheduler is not None:
        check_text(scheduler, "the address of the scheduler")
    if progress is not None and not callable(progress):
        raise wrong_value("progress", "a function of (done, total)", progress)


def target(text: str | None, has_node: bool) -> tuple[str, float] | None:
    """The statistic and the seconds in a text such as `p95=10m`."""
    if text is None:
        if has_node:
            raise InputError(f"a node to add needs a target, {_TARGETS}")
        return None
    name, _, seconds = str(text).partition("=")
    if not _STATISTIC.fullmatch(name := name.strip().lower()) or not seconds:
        raise wrong_value("the target", f"a wait {_TARGETS}", text)
    if not has_node:
        raise InputError("a target needs a kind of node to add: one of the cluster's by name, or a file")
    return name, _seconds(seconds.strip(), "the target")


def node(given: object, cluster: Cluster) -> Node:
    """The kind of node to add: one of the cluster's by name, or the one kind that some input holds."""
    by_name = {each.name: each for each in cluster.nodes}
    if isinstance(given, str) and given in by_name:
        return by_name[given]
    if isinstance(given, Mapping) and "nodes" not in given:
        given = {"nodes": [{"name": "node", **given}]}
    try:
        found = load(given).cluster
    except InputError as error:
        if not isinstance(given, str) or os.path.exists(given):
            raise InputError(f"the node to add: {error.message}", error.origin) from None
        problem = f"cannot add {given}: no node, file or built-in input has that name"
        raise InputError(f"{problem}; {suggestion(given, by_name)}") from None
    if found is None:
        raise InputError("the input for the node to add holds no node; give it `nodes`, with one")
    first, *others = found.nodes
    if other := next((each for each in others if replace(each, name=first.name) != first), None):
        problem = f"the nodes to add are of several kinds, such as {first.name} and {other.name}; give one"
        raise InputError(problem, other.origin)
    return first
