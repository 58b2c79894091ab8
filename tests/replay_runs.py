"""Replays a trace, passes the log through the checker, and reads it by name."""

from replay_traces import names_in

from cosa_lattice.allocation.replay.checker.check import check
from cosa_lattice.allocation.replay.simulation import simulate
from cosa_lattice.allocation.replay.trace import Settings


def runs_of(trace, method, **settings):
    log = simulate(trace, method, Settings(**settings))
    check(trace, Settings(**settings), log)
    return dict(zip(names_in(trace), log.runs, strict=True))


def starts_of(trace, method, **settings):
    """When each request first starts, in input order; None if it never does."""
    runs = runs_of(trace, method, **settings)
    return {
        each.request.name: own[0].starts if (own := runs[each.request.name]) else None for each in trace.jobs
    }


def held_by(run):
    return [(each.node, sorted(each.devices)) for each in run.placements]
