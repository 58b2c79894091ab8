"""A replay as JSON."""

from __future__ import annotations

from dataclasses import asdict

from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.replay.log import Run
from cosa_lattice.allocation.replay.results import (
    BASELINE,
    CapacitySearch,
    JobOutcome,
    NodesNeeded,
    RecordedWaits,
    Replay,
    ReplaySettings,
    ReplaySummary,
    SeedFigures,
    Waits,
)
from cosa_lattice.formats.common.times import written_time
from cosa_lattice.formats.results.allocation import placement_documents
from cosa_lattice.formats.results.document import FORMAT, Document, finite


def replay_document(replay: Replay) -> Document:
    """What `replay --json` prints."""
    methods = {
        method: {"method": method, **figures(summary), **_groups(summary)}
        for method, summary in replay.summaries.items()
    }
    recorded = replay.recorded
    return {
        "format": FORMAT,
        **methods[replay.method],
        "backfill": methods[BASELINE],
        "methods": list(methods.values()),
        "recorded": recorded and {"wait": _waits(recorded.wait), **_groups(recorded)},
        "seeds": [_seeds(each) for each in replay.seeds.values()],
        "capacity": replay.capacity and _capacity(replay.capacity),
        "settings": _settings(replay.settings),
        "start_date": replay.start_date and replay.start_date.isoformat(),
        "requests": [_job(job) for job in replay.requests],
        "running": [_job(job) for job in replay.running],
        "without_end": list(replay.without_end),
        "left_out": list(replay.left_out),
        "timeline": [
            {"method": method, **{name: list(values) for name, values in vars(summary.timeline).items()}}
            for method, summary in replay.summaries.items()
        ],
        "seconds": round(replay.seconds, 4),
        "until": replay.until,
        "complete": replay.complete,
        "interrupted": replay.interrupted,
        "notes": list(replay.notes),
        "warnings": list(replay.warnings),
    }


def _settings(settings: ReplaySettings) -> Document:
    window = {"arrives_from": settings.arrives_from, "arrives_until": settings.arrives_until}
    return {
        **asdict(settings),
        "reserve_after": finite(settings.reserve_after),
        **{key: written_time(time) for key, time in window.items() if time is not None},
    }


def figures(summary: ReplaySummary) -> Document:
    """One method's figures over all its jobs."""
    return {
        "wait": _waits(summary.wait),
        "served": summary.served,
        "utilisation": summary.utilisation,
        "utilisation_while_arriving": summary.utilisation_while_arriving,
        "stranded": summary.stranded,
        "devices": summary.capacity,
        "makespan": summary.makespan,
        "moves": summary.moves,
        "evictions": summary.evictions,
        "restart_seconds": summary.restart_seconds,
        "decisions": summary.decisions,
        "solves": summary.solves,
        "cpu_seconds": round(summary.seconds, 4),
    }


def _waits(waits: Waits) -> Document:
    return {
        "mean": waits.mean,
        "p95": waits.p95,
        "max": waits.max,
        "count": waits.count,
        "waiting": waits.waiting,
        "never_served": waits.never_served,
    }


def _groups(source: ReplaySummary | RecordedWaits) -> Document:
    return {
        "classes": [
            {"label": label, "priority": priority, "wait": _waits(waits)}
            for (label, priority), waits in source.by_class.items()
        ],
        "sizes": [{"devices": size, "wait": _waits(waits)} for size, waits in source.by_size.items()],
        "queues": [{"queue": queue, "wait": _waits(waits)} for queue, waits in source.by_queue.items()],
        "priorities": [
            {"priority": priority, "wait": _waits(waits)} for priority, waits in source.by_priority.items()
        ],
    }


def _job(job: JobOutcome) -> Document:
    document: Document = {
        "name": job.name,
        "state": job.state,
        "arrives": job.arrives,
        "starts": job.starts,
        "ends": job.ends,
        "wait": job.wait,
        "placement": placement_documents(job.placements, job.request),
    }
    if job.state == "waiting":
        document["waited"] = job.waited
    if job.cause:
        document |= {"cause": job.cause, "reason": job.reason}
    if job.runs and job.runs[0].stopped_by:
        document["runs"] = [_run(run, job.request) for run in job.runs]
    return document


def _run(run: Run, request: Request) -> Document:
    return {
        "starts": run.starts,
        "ends": finite(run.ends),
        "placement": placement_documents(run.placements, request),
        "stopped_by": run.stopped_by,
    }


def _seeds(seeds: SeedFigures) -> Document:
    return {
        "method": seeds.method,
        "ranges": {figure: list(ends) for figure, ends in seeds.ranges.items()},
        "wins": dict(seeds.wins),
        "losses": dict(seeds.losses),
        "replays": [{"seed": seed, **figures(summary)} for seed, summary in seeds.summaries.items()],
    }


def _capacity(search: CapacitySearch) -> Document:
    return {
        "node": search.node.name,
        "statistic": search.statistic,
        "target": search.target,
        "max_nodes": search.max_nodes,
        "seeds": search.seeds,
        "methods": [_nodes_needed(each) for each in search.methods.values()],
    }


def _nodes_needed(needed: NodesNeeded) -> Document:
    return {
        "method": needed.method,
        "nodes": needed.nodes,
        "reason": needed.reason,
        "seeds_met": needed.seeds_met,
        "nodes_for_all_seeds": needed.nodes_for_all_seeds,
        "all_smaller_tried": needed.all_smaller_tried,
        "larger_failed": list(needed.larger_failed),
        "complete": needed.complete,
        "trials": [
            {
                "added": trial.added,
                "met": trial.met,
                "value": trial.value,
                "short_of_nodes": trial.short_of_nodes,
                "seeds_met": trial.seeds_met,
                **figures(trial.summary),
            }
            for trial in needed.trials
        ],
    }
