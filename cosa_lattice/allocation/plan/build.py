"""Turns a method's answer into a checked plan, with its reasons and figures."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator

from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment, RequestClass
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.formulations.objectives import measure
from cosa_lattice.allocation.node.copying import made_of
from cosa_lattice.allocation.plan.checked import CheckedAssignment
from cosa_lattice.allocation.plan.figures import as_number, summary_of
from cosa_lattice.allocation.plan.held_work import held_work_notes, some_names
from cosa_lattice.allocation.plan.refusals import Refusals
from cosa_lattice.allocation.results import ClassTotal, Decision, Method, Plan, Policy
from cosa_lattice.allocation.search.answer import Answer
from cosa_lattice.allocation.time_limit import share_of, time_limited, what_stopped
from cosa_lattice.errors import InputWarning
from cosa_lattice.stopping import Deadline

EXPLAIN_UNTIL = 0.9
"""The seconds from the start until which a plan may be explained, however short the time limit is."""
LEAST_TO_EXPLAIN = 0.15
"""The seconds that the reasons, and then the stranded capacity, get after a search that used all the time."""


def build_plan(
    order: RequestOrder, answer: Answer, fifo: Assignment, method: Method, policy: Policy, deadline: Deadline
) -> Plan:
    """The plan of an answer, beside FIFO's. Raises IllegalPlan if the checker fails either.

    Only the check of the answer heeds the running phase. Reasons and stranded capacity get the time left.
    """
    batch = order.batch
    own = CheckedAssignment(order, answer.assignment)
    classes = [c for c in batch.classes if c is c.siblings[0] and not c.resident]
    with time_limited(math.inf, grace=math.inf):
        baseline = own if answer.assignment is fifo else CheckedAssignment(order, fifo, own.checker)
        worth, reasons = measure(policy, order), Refusals(order, own, is_greedy=method != "milp")
    with time_limited(share_of(deadline, 2 / 3, EXPLAIN_UNTIL, LEAST_TO_EXPLAIN)):
        refusals = {c: reasons.of(c) for c in classes if _served(own, c) < len(c.members)}
    with time_limited(share_of(deadline, 1, EXPLAIN_UNTIL, LEAST_TO_EXPLAIN)):
        summary, late = summary_of(batch, own, worth)
        fifo_summary, fifo_late = (summary, late) if baseline is own else summary_of(batch, baseline, worth)
    cut_short = {
        "the order of requests, so heights may be too low": order.cut_short,
        "the reasons for refusals": reasons.cut_short,
        "the count of stranded capacity, so it may be too low": late or fifo_late,
    }
    notes = [f"{what_stopped().capitalize()} cut short {what}." for what, was in cut_short.items() if was]
    notes += held_work_notes(batch, own, {c: cause for c, (cause, _) in refusals.items()})
    never = {c for c, (cause, _) in refusals.items() if cause == "never_fits"}
    heights = {c: None if c in never else order.class_heights[c.index] for c in classes}
    class_of = (batch.class_of[options[0]] for options in batch.options_of)
    decisions = tuple(
        made_of(Decision, request, heights[c], given, *((None, None) if given else refusals[c]))
        for request, given, c in zip(batch.requests, own.placements, class_of, strict=False)
    )
    totals = tuple(
        ClassTotal(
            batch.requests[batch.owner_of[c.members[0]]].label,
            c.priority,
            heights[c],
            len(c.members),
            _served(own, c),
            _served(baseline, c),
            refusals[c][1] if c in refusals else None,
        )
        for c in classes
    )
    return Plan(
        method=method,
        policy=policy,
        status=answer.status,
        bound=None if answer.bound is None else as_number(answer.bound),
        summary=summary,
        fifo=fifo_summary,
        seconds=deadline.elapsed,
        requests=decisions,
        fifo_placements=baseline.placements,
        classes=totals,
        cluster=batch.cluster,
        moves=own.moves,
        evictions=own.evictions,
        fifo_moves=baseline.moves,
        fifo_evictions=baseline.evictions,
        moves_bound=None if answer.bound is None else answer.moves_bound,
        found_by=answer.found_by,
        bounded_by=answer.bounded_by,
        heights_cut_short=order.cut_short,
        notes=(*notes, *answer.notes),
        warnings=(*answer.warnings, *_not_drained(batch, own)),
    )


def _served(plan: CheckedAssignment, request_class: RequestClass) -> int:
    return sum(plan.served[c.index] for c in request_class.siblings)


def _not_drained(batch: Batch, plan: CheckedAssignment) -> Iterator[str]:
    """Warns of the work that stays on a drained node."""
    stopped = {move.name for move in plan.moves} | {work.name for work in plan.evictions}
    left = [
        work for work in batch.cluster.running if batch.disruption.drains(work) and work.name not in stopped
    ]
    for pinned, why in ((True, "it is pinned"), (False, "a disruption budget or its gang holds it there")):
        if names := [work.name for work in left if work.pinned == pinned]:
            text = f"work stays on a drained node, because {why}: {some_names(names)}"
            warnings.warn(text, InputWarning, stacklevel=2)
            yield text
