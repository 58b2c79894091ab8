"""Puts the steps of a plan together, and checks and explains them on the cluster as it really is."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fractions import Fraction

from cosa_lattice.allocation.batch.cluster import Work
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment, PiecePlacement
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.node.device_state import DeviceChoice
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.allocation.plan.build import build_plan
from cosa_lattice.allocation.plan.check_reservations import check_honoured, rank_served
from cosa_lattice.allocation.plan.figures import as_number
from cosa_lattice.allocation.plan.held_work import HELD_WORK_NOTES
from cosa_lattice.allocation.reservations.fitting import Outcome
from cosa_lattice.allocation.reservations.partial_plan import PartialPlan
from cosa_lattice.allocation.reservations.reasons import with_reserved_causes
from cosa_lattice.allocation.results import Move, Plan
from cosa_lattice.allocation.search.answer import Answer
from cosa_lattice.allocation.time_limit import share_of, time_limited
from cosa_lattice.stopping import Deadline

LEAST_TO_EXPLAIN = 0.3
"""The seconds for finding the refusals that reservations cause, however short the time limit is."""


def whole_plan(
    order: RequestOrder, first: PartialPlan, rest: Plan, deadline: Deadline
) -> tuple[Plan, PartialPlan]:
    """The plan of the whole batch of `order`: the steps of `first`, and then the search's plan of the `rest`.

    What is proved of the rest holds among the plans that begin with the same steps. If those were
    cut short, nothing is proved: the rest could not give a carried request its own room.
    """
    whole = order.batch
    own = _outcome(rest, [each.placements for each in rest.requests], rest.moves, rest.evictions)
    fifo = _outcome(rest, rest.fifo_placements, rest.fifo_moves, rest.fifo_evictions)
    with time_limited(math.inf, grace=math.inf):
        done = first.after(own, whole.requests)
        check_honoured(done.cluster, {*own.starts, *own.moves})
        assignment = _assignment(whole, done.outcome)
        baseline = assignment if own == fifo else _assignment(whole, first.outcome.then(fifo))
        status = "feasible" if rest.status == "time_limit" and first.outcome.starts else rest.status
        answer = Answer(assignment, rest.found_by, status, bounded_by=rest.bounded_by)
        plan = build_plan(order, answer, baseline, rest.method, rest.policy, deadline)
    with time_limited(share_of(deadline, 1, 0, LEAST_TO_EXPLAIN)):
        plan = with_reserved_causes(plan, whole, rest, done, deadline)
    # The notes of the rest on pinned work would name work that is pinned only for a reservation.
    notes = (*plan.notes, *(note for note in rest.notes if not note.startswith(HELD_WORK_NOTES)))
    if first.outcome.cut_short:
        notes += ("The search for the carried requests was cut short, so nothing is proved.",)
    plan = replace(plan, notes=tuple(dict.fromkeys(notes)), warnings=rest.warnings)
    if first.outcome.cut_short or (rest.policy == "height" and order.cut_short):
        return replace(plan, status="feasible" if status == "optimal" else status, bounded_by=None), done
    if rest.bound is None or rest.moves_bound is None:
        return plan, done
    gap = Fraction(rest.bound) - Fraction(rest.objective_value)
    bound = as_number(Fraction(plan.objective_value) + gap)
    return replace(plan, bound=bound, moves_bound=rest.moves_bound + len(first.outcome.moves)), done


def _outcome(
    plan: Plan, placements: Sequence[tuple[Placement, ...]], moves: Iterable[Move], evictions: Iterable[Work]
) -> Outcome:
    return Outcome(
        {each.name: given for each, given in zip(plan.requests, placements, strict=True) if given},
        {move.name: move.placements for move in moves},
        frozenset(work.name for work in evictions),
    )


def _assignment(batch: Batch, outcome: Outcome) -> Assignment:
    """An outcome as the options of a batch. Each is beyond its quota, which only orders the goals."""
    nodes = {node.name: node for node in batch.cluster.nodes}
    numbers = {name: number for number, name in enumerate(nodes)}
    assignment: Assignment = [None] * len(batch.class_of)
    asked = (*batch.requests, *(each.work.asks for each in batch.residents))
    for request, options in zip(asked, batch.options_of, strict=True):
        by_kind = {(batch.class_of[o].action == "stay", batch.class_of[o].rank): o for o in options}
        if given := outcome.starts.get(request.name) or outcome.moves.get(request.name):
            rank = rank_served(request, given, nodes)
            in_order = tuple(sorted(given, key=lambda each: (each.part, each.term)))
            pieces = Work(request.name, in_order, request=request.alternatives[rank]).piece_placements
            assignment[by_kind[False, rank]] = [
                PiecePlacement(numbers[each.node], DeviceChoice(each.devices, each.offset)) for each in pieces
            ]
        elif (True, 0) in by_kind and request.name not in outcome.evictions:
            assignment[by_kind[True, 0]] = batch.home(by_kind[True, 0])
    return assignment
