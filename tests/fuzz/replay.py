"""The replay half: a seeded tiny trace with rules, queues and moves, under any method."""

import math
import random
import warnings
from dataclasses import replace

from replay_cases import random_case
from replay_oracle import History

import cosa_lattice as cl
from cosa_lattice.allocation.plan.check import IllegalPlan
from cosa_lattice.allocation.replay.checker.check import check as check_log
from cosa_lattice.allocation.replay.simulation import Simulation, simulate
from cosa_lattice.allocation.replay.trace import Trace


def check(seed):
    trace, method, settings = random_case(seed)
    chance = random.Random(seed)
    with warnings.catch_warnings(action="ignore", category=cl.InputWarning):
        log = simulate(trace, method, settings)
        assert log.until == math.inf
        check_log(trace, settings, log)
        history = History(trace, settings, log)
        history.check_decisions()
        _check_standstills(history, method)
        _check_promises(trace, "fifo" if method == "fifo" else "backfill", settings)
        assert _timeless(_in_steps(history, method, chance)) == _timeless(log), "in steps it has another log"
        for _ in range(3):
            _check_the_checker(history, chance)


def _timeless(log):
    return replace(log, seconds=0)


def _check_standstills(history, method):
    """What is refused, or waits for no end at all, is what `allocate` cannot serve either."""
    stops = {"moves": history.settings.moves, "preempt": history.settings.preempt} if method == "milp" else {}
    for time, cluster, waiting in history.standstills():
        plans = [cl.allocate(cluster, waiting)]
        # Work is stopped for one job at a time, and not for one that only opens the way to another.
        may_stop = time == math.inf and any(stops.values()) and not _ends_with_a_stop(history)
        singles = [each for each in waiting if may_stop]
        plans += [cl.allocate(cluster, _with_its_gang(each, waiting), **stops) for each in singles]
        served = [each.request for plan in plans for each in plan.requests if each.served]
        names = [each.name for each in served]
        if not any(_is_only_fitted_greedily(each, history) for each in served):
            assert not served, f"{names} wait at {time}, but allocate serves them"
    assert all(refusal.cause and refusal.reason for refusal in history.log.refusals.values())


def _ends_with_a_stop(history):
    """Whether work was stopped at the last time of all, whose moves may then have been used up."""
    runs = [each.run for each in history.entries]
    last = max((time for run in runs for time in (run.starts, run.ends) if time < math.inf), default=0)
    return any(run.stopped_by and run.ends == last for run in runs)


def _is_only_fitted_greedily(request, history):
    """The documented limits: several pieces under a spread; and a choice of members under further rules."""
    gang = request.member_of and request.member_of.name
    members = [j.request for j in history.jobs if j.request.member_of and j.request.member_of.name == gang]
    has_a_choice = any((each.member_of.least or len(members)) < len(members) for each in members)
    is_several = request.gang > 1 or any(len(each.need) > 1 for each in request.alternatives)
    return (request.spread and is_several) or (has_a_choice and any(r.near or r.spread for r in members))


def _with_its_gang(request, waiting):
    gang = request.member_of and request.member_of.name
    return [each for each in waiting if each is request or (each.member_of and each.member_of.name == gang)]


def _check_promises(trace, method, settings):
    """On the same trace with true durations, and with a line that goes by priority and arrival alone."""
    cluster = replace(trace.cluster, queues=[replace(queue, quota={}) for queue in trace.cluster.queues])
    jobs, running = (
        tuple(j._replace(estimate=j.lasts) for j in each) for each in (trace.jobs, trace.running)
    )
    trace, settings = Trace(cluster, jobs, running), replace(settings, reserve_after=1e12)
    history = History(trace, settings, simulate(trace, method, settings))
    for place, job in enumerate(jobs):
        starts = min((run.starts for run in history.log.runs[place]), default=math.inf)
        promised = None if _is_only_fitted_greedily(job.request, history) else history.promise(place)
        if promised is not None:
            # Two sums that stand for one time may differ in their last places, and are then one event.
            assert starts <= promised + 8 * math.ulp(promised), (
                f"{job.request.name} starts at {starts}, not by {promised}"
            )


def _in_steps(history, method, chance):
    """The log of a replay that is stopped and read a few times. Each is legal, and has every start so far."""
    trace, settings = history.trace, history.settings
    simulation = Simulation(trace, method, settings)
    times = [job.arrives for job in trace.jobs] + [each.run.starts for each in history.entries]
    for until in sorted(chance.choice(times) + chance.choice([0, 0, -0.25, 0.25]) for _ in range(3)):
        until += 8 * math.ulp(until)  # events that differ only by rounding are one
        simulation.advance(until)
        log = simulation.log()
        check_log(trace, settings, log)
        for so_far, whole in zip(log.runs, history.log.runs, strict=True):
            expected = [run.starts for run in whole if run.starts <= until or not run.decision]
            assert [run.starts for run in so_far] == expected, f"it has other starts by {until}"
    simulation.advance(math.inf)
    assert simulation.finished and simulation.settled == len(trace.jobs)
    return simulation.log()


def _check_the_checker(history, chance):
    """With one placement on another node, the checker and the oracle agree on whether the log is legal."""
    nodes = {node.name: node for node in history.trace.cluster.nodes}
    changes = [
        (place, run, held, node.name)
        for place, run, _ in history.entries
        for held in (run.placements if run.decision else ())
        for node in nodes.values()
        if node.name != held.node
        and node.mig == nodes[held.node].mig
        and max(held.devices, default=-1) < node.devices
        and list(held.devices)
        == sorted(held.devices)  # the oracle reads a path in order, and the checker in any
    ]
    if not changes:
        return
    place, run, held, node = chance.choice(changes)
    changed = replace(
        run, placements=tuple(replace(p, node=node) if p is held else p for p in run.placements)
    )
    runs = list(history.log.runs)
    runs[place] = tuple(changed if each is run else each for each in runs[place])
    arguments = history.trace, history.settings, replace(history.log, runs=tuple(runs))
    ours = _fault(IllegalPlan, check_log, *arguments)
    oracles = _fault(AssertionError, History(*arguments).check_decisions)
    assert bool(ours) == bool(oracles), f"with {changed}, the checker finds {ours}, and the oracle {oracles}"


def _fault(kind, function, *arguments):
    try:
        function(*arguments)
    except kind as error:
        return repr(error)
    return None
