"""A method's figures, from what became of each job: waits, utilisation, stranded capacity and a timeline."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.free_capacity import Floats
from cosa_lattice.allocation.batch.queue_use import QueueUse
from cosa_lattice.allocation.batch.queues import DEVICES
from cosa_lattice.allocation.batch.request import Request, demand_key
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.allocation.plan.figures import as_number
from cosa_lattice.allocation.replay.log import Log
from cosa_lattice.allocation.replay.results import JobOutcome, RecordedWaits, ReplaySummary, Timeline, Waits
from cosa_lattice.allocation.replay.trace import ReplayMethod, Trace

_Key = TypeVar("_Key", bound=Hashable)

TIMELINE_STEPS = 500
_PLACES = 9
"""The decimal places kept of an amount of devices, since sums of shares in floats do not come back to 0."""


class Figures:
    """The figures of any method on one trace. Without `in_full` they have no classes or timeline."""

    def __init__(self, trace: Trace, in_full: bool = True) -> None:
        self._trace, self._in_full = trace, in_full
        self._nodes = {node.name: node for node in trace.cluster.nodes}
        self._capacity = sum(node.devices - len(node.busy) for node in trace.cluster.nodes)
        requests = [job.request for job in trace.jobs]
        labels, self._sizes = _labels_and_sizes(trace)
        priorities = [each.priority for each in requests]
        size_of = dict(zip(labels, self._sizes, strict=True))
        classes = list(zip(labels, priorities, strict=False)) if in_full else []
        queues = [each.queue or each.labels.get("queue") for each in requests]
        self._classes = _Groups(classes, lambda key: (-key[1], size_of[key[0]], key[0]))
        self._by_size = _Groups(self._sizes[: len(requests)], lambda size: size)
        self._queues = _Groups(queues, lambda name: (name is None, name or ""))
        self._priorities = _Groups(priorities, lambda priority: -priority)

    def summary(
        self,
        method: ReplayMethod,
        log: Log,
        outcomes: Sequence[JobOutcome],
        restart_cost: float,
        until: float = math.inf,
    ) -> ReplaySummary:
        """The figures of a log, whose jobs have these `outcomes` at `until`."""
        requests = outcomes[: len(self._trace.jobs)]
        waited = np.array([each.waited for each in requests], dtype=float)
        waiting = np.array([each.state == "waiting" for each in requests])
        never = np.array([each.state == "never_served" for each in requests])
        first = min(job.arrives for job in self._trace.jobs)
        last_arrival = min(max(job.arrives for job in self._trace.jobs), until)
        held = self._held(outcomes)
        use = _Use(held, self._waiting(outcomes, until), first, _last_end(outcomes, first, until))
        stops = [run.stopped_by for each in outcomes for run in each.runs if run.stopped_by]
        return ReplaySummary(
            method,
            waits_of(waited, waiting, never),
            *self._by_group(waited, waiting, never),
            served=sum(each.state in ("done", "running") for each in requests),
            utilisation=use.fraction(use.in_use, self._capacity),
            utilisation_while_arriving=self._utilisation(held, first, last_arrival),
            stranded=use.fraction(np.minimum(self._capacity - use.in_use, use.asked), self._capacity),
            capacity=self._capacity,
            makespan=use.span,
            moves=stops.count("move"),
            evictions=stops.count("eviction"),
            restart_seconds=restart_cost * sum(len(each.runs) - 1 for each in outcomes if each.runs),
            timeline=use.timeline() if self._in_full else Timeline(),
            decisions=log.decisions,
            solves=log.solves,
            seconds=log.seconds,
        )

    def recorded(self, until: float = math.inf) -> RecordedWaits | None:
        """The waits that the trace records for the requests that arrive by `until`, if there are any."""
        recorded = [job.request.recorded_wait if job.arrives <= until else None for job in self._trace.jobs]
        waited = np.array(recorded, dtype=float)
        none = np.zeros(len(waited), dtype=np.bool_)
        overall = waits_of(waited, none, none)
        return RecordedWaits(overall, *self._by_group(waited, none, none)) if overall.count else None

    def _by_group(
        self, waited: Floats, waiting: Mask, never: Mask
    ) -> tuple[dict[tuple[str, int], Waits], dict[float, Waits], dict[str | None, Waits], dict[int, Waits]]:
        return (
            self._classes.waits(waited, waiting, never),
            self._by_size.waits(waited, waiting, never),
            self._queues.waits(waited, waiting, never),
            self._priorities.waits(waited, waiting, never),
        )

    def _utilisation(self, held: Floats, first: float, last: float) -> float | None:
        """The fraction of the capacity that some runs hold between two times; None if those are one."""
        if last <= first:
            return None
        use = _Use(held, held[:0], first, last)
        return use.fraction(use.in_use, self._capacity)

    def _held(self, outcomes: Sequence[JobOutcome]) -> Floats:
        """The start, the end and the devices of every run."""
        runs = (run for each in outcomes for run in each.runs)
        return _rows((run.starts, run.ends, sum(map(self._devices, run.placements))) for run in runs)

    def _devices(self, placement: Placement) -> float:
        node = self._nodes[placement.node]
        held = float(placement.capacity(node))
        # Work from before the start may hold a busy device, which is no part of the capacity.
        if node.busy and (busy := sum(device in node.busy for device in placement.devices)):
            return held * (1 - busy / len(placement.devices))
        return held

    def _waiting(self, outcomes: Sequence[JobOutcome], until: float) -> Floats:
        """The start, the end and the devices asked for of every stretch of waiting."""

        def stretches() -> Iterator[tuple[float, float, float]]:
            for each, size in zip(outcomes, self._sizes, strict=True):
                if each.waited and (since := each.arrives) is not None:
                    for run in each.runs:
                        yield since, run.starts, size
                        since = run.ends
                    if each.state == "waiting":
                        yield since, until, size

        return _rows(stretches())


def waits_of(waited: Floats, waiting: Mask, never: Mask) -> Waits:
    """The figures of some waits. A request that has none has NaN in `waited`."""
    known = waited[~np.isnan(waited)]
    counts = int(waiting.sum()), int(never.sum())
    if not len(known):
        return Waits(0, None, None, None, *counts)
    mean, p95, longest = known.mean(), np.percentile(known, 95), known.max()
    return Waits(len(known), float(mean), float(p95), float(longest), *counts)


def statistic_of(requests: Sequence[JobOutcome], name: str) -> float | None:
    """The `mean`, the `max` or a percentile, such as `p99`, of some requests' waits; None if none has one."""
    known = np.array([each.waited for each in requests if each.waited is not None], dtype=float)
    if not len(known):
        return None
    if name in ("mean", "max"):
        return float(known.mean() if name == "mean" else known.max())
    return float(np.percentile(known, float(name.removeprefix("p"))))


class _Groups(Generic[_Key]):
    """The requests that have each key, with the keys sorted by `order`."""

    def __init__(self, keys: Sequence[_Key], order: Callable[[_Key], Any]) -> None:
        places: dict[_Key, list[int]] = {}
        for place, key in enumerate(keys):
            places.setdefault(key, []).append(place)
        self._places = {key: np.array(places[key]) for key in sorted(places, key=order)}

    def waits(self, waited: Floats, waiting: Mask, never: Mask) -> dict[_Key, Waits]:
        """The figures of each group."""
        return {key: waits_of(waited[at], waiting[at], never[at]) for key, at in self._places.items()}


class _Use:
    """The devices in use and the jobs that wait, which are constant between each two of `times`."""

    def __init__(self, held: Floats, waits: Floats, first: float, last: float) -> None:
        self._held, self._waits, self.span = held, waits, last - first
        edges = np.concatenate([[first, last], held[:, :2].ravel(), waits[:, :2].ravel()])
        self.times = np.unique(np.clip(edges, first, last))

    @cached_property
    def in_use(self) -> Floats:
        """The devices that are held."""
        return self._level(self._held, self._held[:, 2])

    @cached_property
    def asked(self) -> Floats:
        """The devices that waiting jobs ask for."""
        return self._level(self._waits, self._waits[:, 2])

    def _level(self, stretches: Floats, amounts: Floats) -> Floats:
        """Between each two times, the sum of the amounts of the stretches that are under way."""
        starts, ends = np.searchsorted(self.times, np.minimum(stretches[:, :2], self.times[-1])).T
        count = len(self.times)
        changes = np.bincount(starts, amounts, count) - np.bincount(ends, amounts, count)
        level: Floats = np.cumsum(changes, dtype=float)[:-1].round(_PLACES)
        return np.maximum(level, 0.0)

    def fraction(self, level: Floats, capacity: int) -> float:
        """The time average of some devices, over the capacity; or 0 with no time or no capacity."""
        whole = capacity * self.span
        return min(float((level * np.diff(self.times)).sum() / whole), 1.0) if whole else 0.0

    def timeline(self) -> Timeline:
        """The averages over equal steps."""
        if not self.span:
            return Timeline()
        since_first, edges = self.times - self.times[0], np.linspace(0, self.span, TIMELINE_STEPS + 1)

        def averages(level: Floats) -> tuple[float, ...]:
            integral = np.concatenate([[0], np.cumsum(level * np.diff(since_first))])
            steps = np.diff(np.interp(edges, since_first, integral)) / np.diff(edges)
            return tuple(steps.round(_PLACES).tolist())

        waiting = self._level(self._waits, np.ones(len(self._waits)))
        times = tuple((self.times[0] + edges).tolist())
        return Timeline(times, averages(waiting), averages(self.asked), averages(self.in_use))


def _rows(stretches: Iterator[tuple[float, float, float]]) -> Floats:
    return np.fromiter(stretches, dtype=np.dtype((np.float64, 3)))


def _last_end(outcomes: Sequence[JobOutcome], first: float, until: float) -> float:
    """When the last job is done or stopped for good; or `until`, if a job that ends is unfinished then."""
    last = first
    for each in outcomes:
        if each.state in ("waiting", "not_arrived"):
            return until
        if each.runs and each.runs[-1].ends < math.inf:
            last = max(last, each.runs[-1].ends)
    return min(last, until)


def _labels_and_sizes(trace: Trace) -> tuple[list[str], list[float]]:
    """What each of the trace's `jobs` and `running` asks for, in words and in devices."""
    use, known = QueueUse(trace.cluster), dict[Hashable, tuple[str, float]]()

    def described(request: Request) -> tuple[str, float]:
        if (key := demand_key(request)) not in known:
            known[key] = request.label, as_number(use.asked_by(request.alternatives[0])[DEVICES])
        return known[key]

    found = [described(job.request) for job in (*trace.jobs, *trace.running)]
    return [label for label, _ in found], [size for _, size in found]
