"""Replays a prepared trace under each method, and sets their figures side by side."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from cosa_lattice.allocation.plan.held_work import some_names
from cosa_lattice.allocation.replay.capacity import Question, findings_of, search_capacity
from cosa_lattice.allocation.replay.figures import Figures
from cosa_lattice.allocation.replay.outcomes import outcomes_of
from cosa_lattice.allocation.replay.preparation import Prepared
from cosa_lattice.allocation.replay.results import BASELINE, JobOutcome, Replay, ReplaySettings, ReplaySummary
from cosa_lattice.allocation.replay.seeds import jittered, mean_gap, seed_figures
from cosa_lattice.allocation.replay.side_by_side import Methods, Replays, TimeLeft, whole_log
from cosa_lattice.allocation.replay.simulation import Simulation
from cosa_lattice.allocation.replay.trace import ReplayMethod, Settings, Trace
from cosa_lattice.stopping import Deadline


def compare(
    prepared: Prepared,
    asked: Sequence[ReplayMethod],
    options: ReplaySettings,
    seeds: int,
    question: Question | None,
    replays: Replays,
    deadline: Deadline,
) -> Replay:
    """The replay of each method that is `asked` for and of the baseline, with any seeds and trials."""
    trace, count, cost = prepared.trace, len(prepared.trace.jobs), options.restart_cost
    methods = {method: _settings(method, options) for method in (*asked, BASELINE)}
    replays.expect(len(methods) * (1 + seeds))
    logs = replays.start_methods(methods)
    by_seed: dict[ReplayMethod, dict[int, ReplaySummary]] = {method: {} for method in methods}
    for seed in range(1, seeds + 1):
        for method, settings in methods.items():
            call = partial(_replay_jittered, trace, seed, method, settings)
            replays.start(call, partial(operator.setitem, by_seed[method], seed))
    replays.finish()

    # A method whose worker gave no answer has not begun.
    logs = {
        method: logs.get(method) or Simulation(trace, method, methods[method]).log() for method in methods
    }
    until = max(min(log.until for log in logs.values()), min(job.arrives for job in trace.jobs))
    outcomes = {method: outcomes_of(trace, log, cost, until) for method, log in logs.items()}
    figures = Figures(trace)
    summaries = {
        method: figures.summary(method, logs[method], outcomes[method], cost, until) for method in logs
    }
    recorded, jittered_figures = figures.recorded(until), seed_figures(by_seed)
    seeds_done = len(jittered_figures[BASELINE].summaries) if jittered_figures else 0
    notes = [*prepared.notes, *_notes(methods, summaries, outcomes, count)]
    if recorded:
        notes.append("The recorded waits come from the real cluster, with its own scheduler and speed.")
    if until < math.inf:
        notes.append(_stop_note(summaries))
    if seeds_done < seeds:
        notes.append(f"Every method finished {seeds_done:,} of the {seeds:,} seeds. The others are left out.")
    if seeds and not mean_gap(trace):
        notes.append("All requests arrive at one time, so every seed gives the trace itself.")

    capacity = None
    if question:
        unchanged = {
            method: findings_of(summaries[method], outcomes[method][:count], question)
            for method in methods
            if until == math.inf
        }
        capacity, about_nodes = search_capacity(trace, methods, question, unchanged, replays)
        notes += about_nodes
    searched = not capacity or all(each.complete for each in capacity.methods.values())
    if not searched:
        notes.append("The search for the nodes to add was cut short. It has the trials that were finished.")
    return Replay(
        asked[0],
        summaries,
        {method: _with_left_out(each[:count], prepared.left_out) for method, each in outcomes.items()},
        {method: (*each[count:], *prepared.running_left_out) for method, each in outcomes.items()},
        trace.cluster,
        options,
        deadline.elapsed,
        start_date=prepared.start_date,
        recorded=recorded,
        without_end=prepared.without_end,
        left_out=tuple(each.name for each in (*prepared.left_out.values(), *prepared.running_left_out)),
        seeds=jittered_figures,
        capacity=capacity,
        until=until if until < math.inf else None,
        complete=until == math.inf and seeds_done == seeds and searched,
        notes=(*notes, *replays.notes),
    )


def _settings(method: ReplayMethod, options: ReplaySettings) -> Settings:
    moves, preempt = (options.moves, options.preempt) if method == "milp" else (0, False)
    return Settings(options.every, moves, preempt, options.restart_cost, options.reserve_after)


def _replay_jittered(
    trace: Trace, seed: int, method: ReplayMethod, settings: Settings, time_left: TimeLeft
) -> ReplaySummary | None:
    trace, cost = jittered(trace, seed), settings.restart_cost
    if (log := whole_log(trace, method, settings, time_left)) is None:
        return None
    return Figures(trace, in_full=False).summary(method, log, outcomes_of(trace, log, cost), cost)


def _with_left_out(kept: Sequence[JobOutcome], left_out: Mapping[int, JobOutcome]) -> tuple[JobOutcome, ...]:
    others = iter(kept)
    return tuple(left_out.get(place) or next(others) for place in range(len(kept) + len(left_out)))


def _notes(
    methods: Methods,
    summaries: Mapping[ReplayMethod, ReplaySummary],
    outcomes: Mapping[ReplayMethod, Sequence[JobOutcome]],
    requests: int,
) -> Iterator[str]:
    if any(each.moves or each.preempt for each in methods.values()):
        others = ", ".join(method for method in methods if method != "milp")
        yield f"Only milp moves or evicts running jobs. These run without: {others}."
    if len({each.never_served for each in summaries.values()}) > 1:
        yield "The methods serve different numbers of requests, so their waits are not of the same jobs."
    for method, each in outcomes.items():
        if lost := [work.name for work in each[requests:] if work.state == "never_served"]:
            yield f"Under {method}, this running work is evicted and never starts again: {some_names(lost)}."


def _stop_note(summaries: Mapping[ReplayMethod, ReplaySummary]) -> str:
    note = "The replay was stopped early, and every method's figures are cut at one time of the trace."
    if waiting := [f"{each.waiting:,} under {method}" for method, each in summaries.items() if each.waiting]:
        note += (
            f" Requests still wait then: {', '.join(waiting)}. They count with their waits so far, "
            "so the waits are lower bounds."
        )
    return note
