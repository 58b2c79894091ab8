"""The small searches of reservations: a first fit in a given order, and the optimum for a few requests."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.allocation.node.terms import Singleton
from cosa_lattice.allocation.plan.checked import on_their_own_devices, placements_of
from cosa_lattice.allocation.search.drains import after_drains
from cosa_lattice.allocation.search.fits import TightFit
from cosa_lattice.stopping import Deadline

LONGEST_SEARCH = 10.0
"""The most seconds for one optimum."""

Given = Mapping[str, tuple[Placement, ...]]


class Outcome(NamedTuple):
    """What a plan does, by name. If its search was `cut_short`, a better plan may have been missed."""

    starts: Given
    moves: Given
    evictions: frozenset[str]
    cut_short: bool = False

    def then(self, later: Outcome) -> Outcome:
        """This and a later outcome as one. The later one changes none of the same work."""
        return Outcome(
            {**self.starts, **later.starts},
            {**self.moves, **later.moves},
            self.evictions | later.evictions,
            self.cut_short or later.cut_short,
        )


UNFINISHED = Outcome({}, {}, frozenset(), cut_short=True)
"""The outcome of a search for which there was no time."""


def only_starts(starts: Given) -> Outcome:
    """The outcome that stops no running work."""
    return Outcome(starts, {}, frozenset())


def first_fit(batch: Batch) -> Outcome:
    """Each request in turn, whatever its priority, on the first node that fits. Running work stays."""
    options = [option for each in batch.options_of[: len(batch.requests)] for option in each]
    fit = TightFit(batch, after_drains(batch))
    assignment = fit.fill(options, by_priority=False)
    return _outcome(batch, assignment, fit.cut_short)


def optimum(batch: Batch, deadline: Deadline) -> Outcome:
    """The best plan that is found under the policy `count`."""
    from cosa_lattice.allocation.search.milp_method import optimise

    deadline, ties = deadline.part(at_most=LONGEST_SEARCH), any(each.any_of for each in batch.requests)
    order = RequestOrder(batch, deadline.part(1 / 4))
    answer = optimise(order, after_drains(batch), "count", deadline, ties=ties)
    return _outcome(batch, answer.assignment, answer.status != "optimal")


def may_be_missed(requests: Sequence[Request]) -> bool:
    """Whether a first fit may fail some requests that start together, although they have a place."""
    first = requests[0]
    needs = first.any_of or (first.need,)
    in_pieces = first.gang > 1 or any(len(n) > 1 or any(isinstance(t, Singleton) for t in n) for n in needs)
    return len(requests) > 1 or (first.has_rules_on_work and in_pieces)


def _outcome(batch: Batch, assignment: Assignment, cut_short: bool) -> Outcome:
    given = placements_of(batch, on_their_own_devices(batch, assignment))
    starts, moves = (
        {
            batch.name_of(o): each
            for o, each in enumerate(given)
            if each and batch.class_of[o].action == action
        }
        for action in ("start", "move")
    )
    kept = {batch.name_of(option) for option, placed in enumerate(assignment) if placed}
    return Outcome(starts, moves, frozenset(each.work.name for each in batch.residents) - kept, cut_short)
