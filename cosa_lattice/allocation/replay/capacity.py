"""Finds how many nodes of one kind to add, so that each method's wait is within a target."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from cosa_lattice.allocation.batch.queue_use import QueueUse
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.allocation.plan.held_work import some_names
from cosa_lattice.allocation.replay.added_nodes import AddedNodes
from cosa_lattice.allocation.replay.figures import Figures, statistic_of
from cosa_lattice.allocation.replay.node_counts import next_counts, next_counts_from
from cosa_lattice.allocation.replay.outcomes import outcomes_of
from cosa_lattice.allocation.replay.results import (
    CapacitySearch,
    JobOutcome,
    NodesNeeded,
    ReplaySummary,
    Timeline,
    Trial,
)
from cosa_lattice.allocation.replay.seeds import jittered
from cosa_lattice.allocation.replay.side_by_side import Methods, Replays, TimeLeft, whole_log
from cosa_lattice.allocation.replay.trace import ReplayMethod, Settings, Trace

MOST_NODES_FOR_A_JOB = 1024
"""A job that needs more added nodes than this and than `max_nodes` counts as one that no count serves."""


class Question(NamedTuple):
    """How many of a node, up to `max_nodes`, bring a statistic of the waits down to `target` seconds.

    The answer is for the trace itself, and is then tried on as many jittered copies as `seeds`.
    """

    node: Node
    statistic: str
    target: float
    max_nodes: int
    seeds: int


class Findings(NamedTuple):
    """What the search needs of one replay. Jobs are given by their places in the trace."""

    summary: ReplaySummary
    value: float | None
    """The wait that the target is about."""
    unserved: frozenset[int]
    late: tuple[int, ...]
    """The jobs that wait longer than the target."""
    used: frozenset[str]
    """The nodes on which a request ran."""


def findings_of(summary: ReplaySummary, requests: Sequence[JobOutcome], question: Question) -> Findings:
    """The findings of a replay whose requests have these outcomes."""
    return Findings(
        replace(summary, by_class={}, timeline=Timeline()),
        statistic_of(requests, question.statistic),
        frozenset(place for place, each in enumerate(requests) if each.state == "never_served"),
        tuple(place for place, each in enumerate(requests) if (each.waited or 0) > question.target),
        frozenset(at.node for each in requests for run in each.runs for at in run.placements),
    )


def search_capacity(
    trace: Trace,
    methods: Methods,
    question: Question,
    unchanged: Mapping[ReplayMethod, Findings],
    replays: Replays,
) -> tuple[CapacitySearch, list[str]]:
    """The nodes that each method needs, and notes. `unchanged` has the findings with no node added.

    The methods search in rounds, side by side. One whose replay is cut short keeps its trials so far.
    """
    added = AddedNodes(trace, question.node)
    searches = {method: _Search(trace, added, question, methods[method].every) for method in methods}
    for method, findings in unchanged.items():
        searches[method].found[0] = findings
    going = list(unchanged)
    while wanted := [(method, *each) for method in going for each in searches[method].wanted()]:
        replays.expect(len(wanted))
        for method, seed, count in wanted:
            call = partial(_replay_with, trace, seed, added.first(count), method, methods[method], question)
            replays.start(call, partial(operator.setitem, searches[method].by_seed[seed], count))
        replays.finish()
        stopped = {method for method, seed, count in wanted if count not in searches[method].by_seed[seed]}
        going = [method for method in going if method not in stopped]
    answers = {method: search.answer(method, method in going) for method, search in searches.items()}
    notes = [
        f"Jobs are held within one {label} or kept apart by it, so the added nodes fill new domains of that "
        f"label, {size:,} to each, as in the cluster."
        for label, size in added.domain_sizes.items()
    ]
    _, statistic, target, max_nodes, seeds = question
    return CapacitySearch(added.kind, statistic, target, max_nodes, answers, seeds), notes


def _replay_with(
    trace: Trace,
    seed: int,
    nodes: tuple[Node, ...],
    method: ReplayMethod,
    settings: Settings,
    question: Question,
    time_left: TimeLeft,
) -> Findings | None:
    trace = jittered(trace, seed) if seed else trace
    trace = replace(trace, cluster=replace(trace.cluster, nodes=(*trace.cluster.nodes, *nodes)))
    if (log := whole_log(trace, method, settings, time_left)) is None:
        return None
    outcomes = outcomes_of(trace, log, settings.restart_cost)
    summary = Figures(trace, in_full=False).summary(method, log, outcomes, settings.restart_cost)
    return findings_of(summary, outcomes[: len(trace.jobs)], question)


class _Search:
    """One method's search. `found` has the findings of each count of nodes that has been replayed.

    `by_seed` has the same for each seed, and `found` itself as seed 0.
    """

    def __init__(self, trace: Trace, added: AddedNodes, question: Question, every: float | None) -> None:
        self._trace, self._added, self._question, self._every = trace, added, question, every
        self.found: dict[int, Findings] = {}
        self.by_seed = [self.found, *({} for _ in range(question.seeds))]
        self._counts = [0]
        self._most = question.max_nodes
        self._hopeless: frozenset[int] | None = None
        """The jobs that no count of these nodes serves, once that is known."""

    def wanted(self) -> list[tuple[int, int]]:
        """The seeds and the counts to replay next; none once the search is over."""
        return [(0, count) for count in self._wanted_on_the_trace()] or self._wanted_for_seeds()

    def _wanted_on_the_trace(self) -> list[int]:
        if self._hopeless is None:
            unserved = self.found[0].unserved
            most = max(self._question.max_nodes, MOST_NODES_FOR_A_JOB)
            enough = min(self._added.enough_for(unserved), most) if unserved else 0
            if enough not in self.found:
                return [enough]
            self._hopeless = self.found[enough].unserved
        while not (missing := [count for count in self._counts if count not in self.found]):
            met = {trial.added: trial.met for trial in self._trials()}
            if not any(met.values()) and self._has_nodes_to_spare(max(met)):
                self._most = max(met)
            if not (counts := next_counts(met, self._most)):
                break
            self._counts += counts
        return missing

    def _wanted_for_seeds(self) -> list[tuple[int, int]]:
        """Goes upwards from the answer. A count is replayed on the seeds once it is met on the trace."""
        answer = next((trial.added for trial in self._trials() if trial.met), None)
        if answer is None or not self._question.seeds:
            return []
        met: dict[int, bool] = {}
        most, seeds = self._question.max_nodes, range(len(self.by_seed))
        while counts := next_counts_from(answer, met, most):
            self._counts += [count for count in counts if count not in self._counts]
            missing = [(0, count) for count in counts if count not in self.found] or [
                (seed, count)
                for count in counts
                for seed in seeds
                if self._meets(count) and count not in self.by_seed[seed]
            ]
            if missing:
                return missing
            for count in counts:
                miss = next((seed for seed in seeds if not self._meets(count, seed)), None)
                met[count] = miss is None
                if miss is not None and self._has_nodes_to_spare(count, miss):
                    most = max(met)
        return []

    def _trials(self) -> Iterator[Trial]:
        seeds = range(1, len(self.by_seed))
        for count in sorted(set(self._counts) & set(self.found)):
            summary, value, unserved, *_ = self.found[count]
            if self._hopeless is None and unserved:
                continue  # it is not yet known whether they count against it
            has_seeds = seeds and all(count in self.by_seed[seed] for seed in seeds)
            seeds_met = sum(self._meets(count, seed) for seed in seeds) if has_seeds else None
            yield Trial(count, self._meets(count), value, len(self._short(count)), summary, seeds_met)

    def _meets(self, count: int, seed: int = 0) -> bool:
        value = self.by_seed[seed][count].value
        return value is not None and value <= self._question.target and not self._short(count, seed)

    def _short(self, count: int, seed: int = 0) -> frozenset[int]:
        """The jobs that are never served, and that more nodes would serve."""
        # Whether a job can be near other work depends on timing, so any larger count may serve it.
        larger = (each.unserved for other, each in self.found.items() if other > count)
        return self.by_seed[seed][count].unserved - (self._hopeless or frozenset()).intersection(*larger)

    def _has_nodes_to_spare(self, count: int, seed: int = 0) -> bool:
        """Whether enough of `count` nodes for any job stayed idle throughout, so that more cannot help."""
        idle = self._added.idle(count, self.by_seed[seed][count].used)
        servable = set(range(len(self._trace.jobs))) - (self._hopeless or set()) if idle else ()
        return idle >= self._added.enough_for(servable)

    def answer(self, method: ReplayMethod, complete: bool) -> NodesNeeded:
        """What the trials so far show."""
        trials = tuple(self._trials())
        least = next((trial.added for trial in trials if trial.met), None)
        if least is None:
            reason = "; ".join(self._why_not(trials[-1])) if complete else "the search was stopped early"
            return NodesNeeded(method, None, trials, False, (), complete, reason)
        all_tried = sum(trial.added < least for trial in trials) == least
        failed = tuple(trial.added for trial in trials if trial.added > least and not trial.met)
        for_all = next((t.added for t in trials if t.met and t.seeds_met == self._question.seeds), None)
        return NodesNeeded(method, least, trials, all_tried, failed, complete, None, for_all)

    def _why_not(self, last: Trial) -> Iterator[str]:
        count, target = last.added, self._question.target
        if self._has_nodes_to_spare(count):
            yield f"more such nodes cannot help: with {count:,} added, some already stay idle throughout"
        else:
            yield f"no count that was tried meets the target, up to the most allowed, {count:,}"
        if last.short_of_nodes:
            yield f"requests that more such nodes would serve are never served ({last.short_of_nodes:,})"
        if last.value is None:
            yield "no request is served"
        elif last.value > target:
            yield from self._about_the_late(self.found[count].late)
            if self._every and self._every > target:
                yield f"decisions fall only every {self._every:,.15g} s, which is longer than the target"

    def _about_the_late(self, places: Sequence[int]) -> Iterator[str]:
        late = [self._trace.jobs[place].request for place in places]
        use = QueueUse(self._trace.cluster, late)
        limits = {r.name: [name for name in use.towards(r.name) if use.queues[name].limit] for r in late}
        queues = some_names(sorted({name for names in limits.values() for name in names}))
        for words, requests in (
            ("cannot use this kind of node", list(self._added.of_no_use_to(places))),
            (f"are under the limit of a queue, {queues}", [r for r in late if limits[r.name]]),
            ("wait for their gang, or for work to be near", [r for r in late if r.member_of or r.near]),
        ):
            if requests:
                names = some_names([each.name for each in requests])
                yield f"{len(requests):,} of the {len(late):,} that wait too long {words} ({names})"
