"""Makes a legal assignment of a model's solution, where the model left out some rules or some pieces."""

from __future__ import annotations

import itertools
from contextlib import suppress

from cosa_lattice.allocation.batch.filling import placed_pieces
from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment
from cosa_lattice.allocation.batch.rule_counts import RuleCounts
from cosa_lattice.allocation.search.fits import BestFit, TightFit
from cosa_lattice.allocation.search.greedy import goal_order, in_goal_order
from cosa_lattice.allocation.time_limit import OutOfTime


def completed(batch: Batch, assignment: Assignment) -> Assignment:
    """The legal part of an assignment, with whatever else still fits."""
    if all(assignment) and not (batch.residents or batch.rules or batch.gangs):
        return assignment
    options = in_goal_order(batch)
    if batch.residents:
        # A model may have stopped work without saying where it goes. The largest is the hardest to place.
        moves = [option for option in options if batch.class_of[option].resident]
        moves.sort(key=lambda option: -batch.devices(batch.class_of[option].demand))
        fit = BestFit(batch, assignment)
        fit.take(
            [
                option
                for option in moves
                if not batch.residents[batch.owner_of[option] - len(batch.requests)].evictable
            ]
        )
        assignment = fit.fill(option for option in options if batch.class_of[option].resident)
    assignment = legal_part(batch, assignment)
    if waiting := [option for option in options if not assignment[option]]:
        with suppress(OutOfTime):
            return TightFit(batch, assignment).fill(waiting)
    return assignment


def without_requests_below_evicted(batch: Batch, assignment: Assignment) -> Assignment | None:
    """An assignment without the requests that rank below some work that it evicts; None if there are none.

    A model that pursues a higher goal may give them that work's room, and time may end before the next goal.
    """
    if not batch.residents:
        return None
    kept = set(itertools.compress(batch.owner_of, assignment))
    owners = range(len(batch.requests), len(batch.options_of))
    evicted = [
        goal_order(batch.class_of[batch.options_of[owner][-1]]) for owner in owners if owner not in kept
    ]
    first = min(evicted, default=None)
    fewer = [
        None if first and not c.resident and goal_order(c) > first else placed
        for c, placed in zip(batch.class_of, assignment, strict=True)
    ]
    return None if fewer == assignment else fewer


def legal_part(batch: Batch, assignment: Assignment) -> Assignment:
    """An assignment without the options that break a rule between pieces, or are of a broken gang."""
    assignment = list(assignment)
    while broken := _of_broken_gangs(batch, assignment) or _breaking_rules(batch, assignment):
        for option in broken:
            assignment[option] = None
    return assignment


def _of_broken_gangs(batch: Batch, assignment: Assignment) -> list[int]:
    served, broken = batch.served_by_class(assignment) if batch.gangs else [], []
    for gang in batch.gangs.values():
        if not gang.is_whole(served):
            started = [option for c in gang.waiting for option in c.members if assignment[option]]
            broken += started or [option for c in gang.running for option in c.members if assignment[option]]
    return broken


def _breaking_rules(batch: Batch, assignment: Assignment) -> list[int]:
    """Of the options that break a rule, the least urgent for each rule and domain."""
    if not batch.rules:
        return []
    counts, placed = RuleCounts(batch.rules), list(placed_pieces(batch, assignment))
    placed = [each for each in placed if each[1].role.holds or each[1].role.matches]
    for _, piece, (node, _) in placed:
        counts.add(piece.role, node)
    breaking = [
        placed[place] for place in counts.breaking((piece.role, node) for _, piece, (node, _) in placed)
    ]
    breaking.sort(key=lambda each: (bool(batch.class_of[each[0]].resident), batch.class_of[each[0]].priority))
    chosen, eased = [], set[object]()
    for option, piece, (node, _) in breaking:
        places = {(rule, rule.domains.of_node[node]) for rule in (*piece.role.holds, *piece.role.matches)}
        if eased.isdisjoint(places):
            chosen.append(option)
            eased |= places
    return chosen
