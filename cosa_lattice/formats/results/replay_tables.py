"""A replay as CSV, and which files of a replay's names may be replaced."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.allocation.replay.results import JobOutcome, RecordedWaits, Replay, ReplaySummary
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.output import csv_text
from cosa_lattice.formats.common.trace_remarks import QUEUE_LABEL
from cosa_lattice.formats.results.replay import figures

Rows = Iterator[Sequence[object]]

RESULT_FILE, CAPACITY_FILE = "replay.json", "replay-capacity.csv"
_RESULT_START = re.compile(r'\s*\{\s*"format": \d+,\s*"method": "\w+",\s*"wait":')
_WAITS = ("mean", "p95", "max", "count", "waiting", "never_served")
_FIGURES = (
    *("served", "utilisation", "utilisation_while_arriving", "stranded", "devices", "makespan"),
    *("moves", "evictions", "restart_seconds", "decisions", "solves", "cpu_seconds"),
)


def _job_rows(replay: Replay) -> Rows:
    for method in replay.summaries:
        for kind, jobs in (("request", replay.outcomes), ("running", replay.running_outcomes)):
            for job in jobs[method]:
                yield method, job.name, kind, *_job_cells(replay, job)


def _job_cells(replay: Replay, job: JobOutcome) -> Sequence[object]:
    request = job.request
    restarts = max(len(job.runs) - 1, 0)
    dates = map(replay.date_at, (job.arrives, job.starts, job.ends))
    return (
        *(request.label, request.queue or request.labels.get(QUEUE_LABEL), request.priority, job.state),
        *(job.arrives, job.starts, job.ends, job.wait, request.recorded_wait),
        *(date and date.isoformat(" ", "seconds") for date in dates),
        *(restarts, *_where(job.placements), *_where(job.runs[-1].placements if restarts else ())),
        *(job.cause, job.reason),
    )


def _where(placements: Sequence[Placement]) -> tuple[str, str]:
    """The nodes and the devices of a run."""
    devices = (" ".join(map(str, each.devices)) for each in placements)
    return "; ".join(each.node for each in placements), "; ".join(devices)


def _figure_rows(replay: Replay) -> Rows:
    for method, summary in replay.summaries.items():
        yield method, None, *_figure_cells(summary)
    for method, seeds in replay.seeds.items():
        for seed, summary in seeds.summaries.items():
            yield method, seed, *_figure_cells(summary)


def _figure_cells(summary: ReplaySummary) -> Sequence[object]:
    found = figures(summary)
    return *(found["wait"][key] for key in _WAITS), *(found[key] for key in _FIGURES)


def _wait_rows(replay: Replay) -> Rows:
    sources: list[tuple[str, ReplaySummary | RecordedWaits]] = [*replay.summaries.items()]
    if replay.recorded:
        sources.append(("recorded", replay.recorded))
    for method, source in sources:
        groups = (
            ("all", None, None, source.wait),
            *(("size", size, None, waits) for size, waits in source.by_size.items()),
            *(("queue", queue, None, waits) for queue, waits in source.by_queue.items()),
            *(("priority", None, priority, waits) for priority, waits in source.by_priority.items()),
            *(("class", label, priority, waits) for (label, priority), waits in source.by_class.items()),
        )
        for *group, waits in groups:
            yield method, *group, *(getattr(waits, key) for key in _WAITS)


def _timeline_rows(replay: Replay) -> Rows:
    for method, summary in replay.summaries.items():
        line = summary.timeline
        for step, *means in zip(pairwise(line.times), line.waiting, line.asked, line.in_use, strict=True):
            yield method, *step, *means


def _trial_rows(replay: Replay) -> Rows:
    for method, needed in replay.capacity.methods.items() if replay.capacity else ():
        for trial in needed.trials:
            verdict = str(trial.met).lower(), trial.value, trial.short_of_nodes, trial.seeds_met
            yield method, trial.added, *verdict, *_figure_cells(trial.summary)


_TABLES = {
    "replay-jobs.csv": (
        (
            *("method", "name", "kind", "request", "queue", "priority", "state"),
            *("arrives", "starts", "ends", "wait", "recorded_wait"),
            *("arrives_date", "starts_date", "ends_date"),
            *("restarts", "nodes", "devices", "last_nodes", "last_devices", "cause", "reason"),
        ),
        _job_rows,
    ),
    "replay-figures.csv": (("method", "seed", *_WAITS, *_FIGURES), _figure_rows),
    "replay-waits.csv": (("method", "by", "group", "priority", *_WAITS), _wait_rows),
    "replay-timeline.csv": (("method", "from", "to", "waiting", "asked", "in_use"), _timeline_rows),
    CAPACITY_FILE: (
        ("method", "added", "met", "value", "short_of_nodes", "seeds_met", *_WAITS, *_FIGURES),
        _trial_rows,
    ),
}


def replay_tables(replay: Replay) -> dict[str, str]:
    """The text of each CSV file of a replay, by name."""
    return {
        name: csv_text(header, rows(replay))
        for name, (header, rows) in _TABLES.items()
        if replay.capacity or name != CAPACITY_FILE
    }


def check_folder(folder: Path) -> None:
    """Refuses a folder in which a replay's files would replace one that is no result, such as its trace."""
    starts = {name: re.compile("\ufeff?" + ",".join(header[:3])) for name, (header, _) in _TABLES.items()}
    for name, start in {RESULT_FILE: _RESULT_START, **starts}.items():
        if (head := _head(folder / name)) and not start.match(head):
            problem = "is not replaced: it is no result of `replay`; rename it, or name another folder"
            raise InputError(problem, Origin(str(folder / name)))


def _head(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        with path.open(encoding="utf-8", errors="replace") as file:
            return file.read(200)
    except OSError as error:
        raise InputError(f"is not replaced: {error.strerror}", Origin(str(path))) from None
