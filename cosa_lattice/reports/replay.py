"""A replay: what was run, and each method's figures beside those of the baseline."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from cosa_lattice.allocation.replay.results import BASELINE, STATISTICS, JobOutcome, Replay, Waits
from cosa_lattice.reports.blocks import Block, Heading, Table, TableColumn, numeric_columns
from cosa_lattice.reports.formatting import NOTHING, counted, number, percent, relative_change, some_of
from cosa_lattice.reports.replay_capacity import capacity_answers, capacity_trials
from cosa_lattice.reports.replay_words import (
    LARGEST_SIZES,
    RECORDED,
    compared,
    duration,
    job_count,
    shown_groups,
    statistic_words,
    with_jobs,
)

_MOST_REASONS = 10
_WAIT_COLUMNS = numeric_columns("Mean wait", "Change", "95th percentile", "Change", "Longest", "Change")
_KNOWN = {
    "true": "Every method knew each job's true length.",
    "limits": "Every method knew only the time limit that each job asked for.",
}


def replay_report(replay: Replay) -> Iterator[Block]:
    """The report of a replay: its settings, waits, use of devices, seeds, odd jobs and nodes to add."""
    nodes, devices = counted(len(replay.cluster.nodes), "node"), counted(replay.summary.capacity, "device")
    early = "" if replay.complete else ", stopped early"
    yield Heading(f"Replay of {counted(len(replay.requests), 'job')} on {nodes} with {devices}{early}")
    yield from _opening(replay)
    yield _use(replay)
    yield from _by_group(replay, "by_size", "Devices", "sizes", number)
    yield from _by_group(replay, "by_queue", "Queue", "queues", lambda queue: queue or "(none)")
    yield from _by_group(replay, "by_priority", "Priority", "priorities", str)
    yield from _seeds(replay)
    yield from _never_served(replay)
    yield from _odd_jobs(replay)
    if replay.capacity:
        yield from capacity_answers(replay.capacity)
        yield from capacity_trials(replay.capacity)


def replay_headline(replay: Replay) -> Iterator[Block]:
    """The parts of the report that a page has before its plots: the waits, and the nodes to add."""
    yield from _opening(replay)
    if replay.capacity:
        yield from capacity_answers(replay.capacity)


def _opening(replay: Replay) -> Iterator[Block]:
    yield from _trace(replay)
    yield from _settings(replay)
    yield from _waits(replay)


def _trace(replay: Replay) -> Iterator[str]:
    if arrivals := [job.arrives for job in replay.requests if job.arrives is not None]:
        span, speedup = max(arrivals) - min(arrivals), replay.settings.speedup
        text = f"Jobs arrive over {duration(span)}" if span else "All jobs arrive at once"
        if replay.start_date:
            text += f", from {replay.start_date.isoformat(' ', 'seconds')}"
        yield f"{text}, at {number(speedup)} times the trace's speed." if speedup != 1 else f"{text}."
    if replay.running:
        yield f"Running at the start: {counted(len(replay.running), 'more job')}, with no part in the waits."
    if replay.until is not None:
        states = Counter(job.state for job in replay.requests)
        when = f"{duration(replay.until - min(arrivals))} after the first arrival"
        if date := replay.date_at(replay.until):
            when += f", at {date.isoformat(' ', 'seconds')}"
        yield (
            f"All figures end {when}. Under {replay.method}, {states['done']:,} done, "
            f"{states['running']:,} running, {states['waiting']:,} waiting and "
            f"{states['not_arrived']:,} yet to arrive."
        )


def _settings(replay: Replay) -> Iterator[str]:
    settings = replay.settings
    yield _KNOWN[settings.durations]
    text = f"Decisions fall {f'every {duration(settings.every)}' if settings.every else 'at each event'}."
    if math.isfinite(settings.reserve_after):
        text += f" A job that is the oldest waiting for {duration(settings.reserve_after)} goes before all."
    yield text
    allowed = [f"move {counted(settings.moves, 'job')} a decision"] * bool(settings.moves)
    allowed += ["evict jobs"] * settings.preempt
    if allowed and "milp" in replay.summaries:
        yield f"Only milp may {' and '.join(allowed)}. A restart costs {duration(settings.restart_cost)}."


def _wait_cells(method: str, waits: Waits, baseline: Waits) -> Iterator[str]:
    for statistic in STATISTICS:
        value = getattr(waits, statistic)
        yield duration(value)
        yield "" if method in (BASELINE, RECORDED) else _change(value, getattr(baseline, statistic))


def _change(wait: float | None, baseline: float | None) -> str:
    """The change in per cent; or as a multiple, such as `x880`, where per cent would be hard to read."""
    if wait and baseline and wait >= 10 * baseline:
        return f"x{wait / baseline:,.0f}"
    return relative_change(wait, baseline)


def _wait_table(replay: Replay, columns: Sequence[TableColumn], rows: Sequence[Sequence[str]]) -> Table:
    """Rows that end in `_wait_cells`. The baseline alone has no changes to show."""
    columns = [*columns, *_WAIT_COLUMNS]
    shown = [at for at, each in enumerate(columns) if each.title != "Change" or len(replay.summaries) > 1]
    return Table([columns[at] for at in shown], [[row[at] for at in shown] for row in rows])


def _waits(replay: Replay) -> Iterator[Block]:
    rows = [
        [method, f"{source.wait.count:,}", *_wait_cells(method, source.wait, replay.backfill.wait)]
        for method, source in compared(replay).items()
    ]
    yield _wait_table(replay, [TableColumn("Method"), *numeric_columns("Jobs")], rows)
    if len(replay.summaries) > 1:
        yield f"Each change is from {BASELINE}, the EASY baseline."
    if len({summary.never_served for summary in replay.summaries.values()}) > 1:
        yield "A job that is never served has no wait, so these waits are not of the same jobs."
    if any(summary.waiting for summary in replay.summaries.values()):
        yield "A job that still waits counts with its wait so far, so these waits are lower bounds."
    if replay.recorded and replay.settings.speedup != 1:
        yield "The recorded waits are those of the real cluster, at the trace's own speed."


def _use(replay: Replay) -> Table:
    columns = [
        *numeric_columns("Served", "Never served", "Utilisation"),
        TableColumn("While arriving", numeric=True, optional=True),
        *numeric_columns("Stranded", "Makespan", "Moves", "Evictions"),
    ]
    rows = [
        [
            method,
            *(f"{count:,}" for count in (each.served, each.never_served)),
            *map(percent, (each.utilisation, each.utilisation_while_arriving, each.stranded)),
            duration(each.makespan),
            *(f"{count:,}" for count in (each.moves, each.evictions)),
        ]
        for method, each in replay.summaries.items()
    ]
    return Table([TableColumn("Method"), *columns], rows)


def _by_group(
    replay: Replay, attribute: str, title: str, plural: str, name: Callable[[Any], str]
) -> Iterator[Block]:
    """The waits of each group that `attribute` of the summaries holds, unless one group has every job."""
    groups: Mapping[Any, Waits] = with_jobs(getattr(replay.backfill, attribute))
    if len(groups) < 2:
        return
    largest = LARGEST_SIZES if attribute == "by_size" else 0
    shown, rows = shown_groups(groups, largest), []
    for key in shown:
        lead = [name(key), f"{job_count(groups[key]):,}"]
        for method, source in compared(replay).items():
            rows.append([*lead, method, *_wait_cells(method, getattr(source, attribute)[key], groups[key])])
            lead = ["", ""]
    yield Heading(f"Waits {attribute.replace('_', ' ')}")
    yield _wait_table(replay, [TableColumn(title), *numeric_columns("Jobs"), TableColumn("Method")], rows)
    if len(shown) < len(groups):
        which = f"the {largest} largest, and those" if largest else "those"
        yield f"These are {len(shown)} of {len(groups):,} {plural}: {which} of most jobs. The JSON has all."


def _seeds(replay: Replay) -> Iterator[Block]:
    if not replay.seeds:
        return
    count = len(replay.seeds[BASELINE].summaries)
    yield Heading(f"{counted(count, 'seed')}: copies of the trace, with each arrival shifted at random")
    rows = []
    for statistic in STATISTICS:
        lead = statistic_words(statistic).capitalize()
        for method, seeds in replay.seeds.items():
            ends = map(duration, seeds.ranges.get(statistic, (None, None)))
            wins, losses = seeds.wins.get(statistic, 0), seeds.losses.get(statistic, 0)
            tally = [NOTHING if method == BASELINE else f"{each:,}" for each in (wins, losses)]
            rows.append([lead, method, *ends, *tally])
            lead = ""
    titles = ("Least", "Greatest", f"Seeds below {BASELINE}", "Seeds above")
    if count:
        yield Table([TableColumn("Wait"), TableColumn("Method"), *numeric_columns(*titles)], rows)


def _never_served(replay: Replay) -> Iterator[Block]:
    """The jobs that each method never serves. Methods that leave the same jobs share one list."""
    methods: dict[tuple[str, ...], list[str]] = {}
    jobs: dict[tuple[str, ...], list[JobOutcome]] = {}
    for method, outcomes in replay.outcomes.items():
        both = (*outcomes, *replay.running_outcomes[method])
        if unserved := [job for job in both if job.state == "never_served"]:
            names = tuple(job.name for job in unserved)
            methods.setdefault(names, []).append(method)
            jobs.setdefault(names, unserved)
    for names, unserved in jobs.items():
        by = "any method" if len(methods[names]) == len(replay.outcomes) else ", ".join(methods[names])
        yield Heading(f"{counted(len(names), 'job')} never served by {by}")
        yield from _reasons(unserved)


def _reasons(jobs: Sequence[JobOutcome]) -> Iterator[str]:
    names: dict[tuple[str | None, str | None], list[str]] = {}
    for job in jobs:
        names.setdefault((job.cause, job.reason), []).append(job.name)
    commonest = sorted(names.items(), key=lambda each: -len(each[1]))
    for (cause, reason), refused in commonest[:_MOST_REASONS]:
        yield f"{some_of(refused)} ({cause}): {reason}"
    if rest := sum(len(refused) for _, refused in commonest[_MOST_REASONS:]):
        yield f"And {rest:,} more, for other reasons. The files of --out have all."


def _odd_jobs(replay: Replay) -> Iterator[Block]:
    if replay.left_out:
        yield Heading(f"{counted(len(replay.left_out), 'job')} left out, for an end before the start")
        yield some_of(replay.left_out)
    if replay.without_end:
        yield Heading(f"{counted(len(replay.without_end), 'job')} with no end in the trace")
        yield f"{some_of(replay.without_end)}: each runs for its time limit, or else to the trace's end."
