"""Serves the carried requests that fit, before the rest of their batch."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cosa_lattice.allocation.batch.disruption import Disruption
from cosa_lattice.allocation.batch.indexed import quiet_batch
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.reservation import Turn, awaited, has_room, turns
from cosa_lattice.allocation.reservations.conflicts import asked, relies_on
from cosa_lattice.allocation.reservations.fitting import (
    UNFINISHED,
    first_fit,
    may_be_missed,
    only_starts,
    optimum,
)
from cosa_lattice.allocation.reservations.partial_plan import PartialPlan
from cosa_lattice.allocation.time_limit import OutOfTime
from cosa_lattice.stopping import Deadline


def head_start(plan: PartialPlan, deadline: Deadline) -> PartialPlan:
    """The plan with each carried request that fits: first those whose room is clear, and then by age.

    The first of these need no search, and so are served whatever the time limit.
    """
    drained = [asked(work) for work in plan.cluster.running if plan.disruption.drains(work)]

    def is_settled(request: Request) -> bool:
        """Whether its start is legal wherever the drained work goes, which a later step decides."""
        return not any(relies_on(request, each) for each in drained)

    def waiting() -> list[Turn]:
        return [t for t in turns(plan.cluster.reservations) if all(is_settled(r.request) for r in t)]

    clear = [r for t in waiting() if not awaited(t) for r in t if r.placements]
    requests = [each.request for each in clear]
    if clear and all(each.left_after(requests) >= 0 for each in plan.side_constraints):
        plan = plan.after(only_starts({each.name: each.placements for each in clear}), requests)
    fixed = {w.name for w in plan.cluster.running if plan.disruption.drains(w) or not is_settled(asked(w))}
    try:
        while True:
            with_room = sum(map(has_room, turns(plan.cluster.reservations)))
            for group in _groups(waiting()):
                plan = _served(plan, group, fixed, deadline)
            # One that starts elsewhere gives up its room, in which an older one may now fit.
            if sum(map(has_room, turns(plan.cluster.reservations))) == with_room:
                return plan
    except OutOfTime:
        return plan.after(UNFINISHED, ())


def _groups(line: Sequence[Turn]) -> Iterator[list[Turn]]:
    """Each turn that has room alone, since only it may use that room. A run of others shares one search."""
    for is_alone, run in itertools.groupby(line, key=has_room):
        group = list(run)
        yield from ([turn] for turn in group) if is_alone else [group]


def _served(plan: PartialPlan, group: list[Turn], fixed: set[str], deadline: Deadline) -> PartialPlan:
    """The plan with those of some turns that fit; and if none does, with what the optimum serves."""
    requests = [each.request for turn in group for each in turn]
    names = {each.name for each in requests}
    cluster, disruption = plan.left([each for each in plan.cluster.reservations if each.name not in names])
    still = Disruption(closed=disruption.closed, set_aside=disruption.set_aside)
    batch = quiet_batch(cluster, requests, still, plan.side_constraints)
    step = first_fit(batch)
    plan = plan.after(step, requests)
    rest = [t for t in group if not any(each.name in step.starts for each in t)]
    if not (rest and _needs_more(plan, rest)):
        return plan
    if step.starts:
        return _served(plan, rest, fixed, deadline)
    if deadline.passed:
        return plan.after(UNFINISHED, ())
    if plan.may_stop_work:
        running = tuple(replace(w, pinned=True) if w.name in fixed else w for w in cluster.running)
        undrained = replace(disruption, drained=frozenset())
        batch = quiet_batch(replace(cluster, running=running), requests, undrained, plan.side_constraints)
    step = optimum(batch, deadline)
    if step.starts:
        return plan.after(step, requests)
    return plan.after(UNFINISHED, ()) if step.cut_short else plan


def _needs_more(plan: PartialPlan, group: Sequence[Turn]) -> bool:
    """Whether the optimum might serve a turn that a first fit does not."""
    asked_by_turn = [[each.request for each in turn] for turn in group]
    return any(map(may_be_missed, asked_by_turn)) or plan.may_stop_work_for(
        [*itertools.chain(*asked_by_turn)]
    )
