"""The requests of the higher priorities as a batch of their own, so that no lower one costs them anything."""

from __future__ import annotations

from collections.abc import Iterator

from cosa_lattice.allocation.batch.indexed import Batch, quiet_batch
from cosa_lattice.allocation.batch.pieces import Assignment, RequestClass
from cosa_lattice.allocation.batch.roles import NO_ROLE
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.results import Policy
from cosa_lattice.allocation.search.incumbent import Incumbent
from cosa_lattice.stopping import Deadline


class HigherPriorities:
    """The requests down to one priority, and the lower ones that could help them to start."""

    def __init__(self, whole: RequestOrder, priority: int, policy: Policy, deadline: Deadline) -> None:
        self._whole = batch = whole.batch
        owners = sorted(
            {batch.owner_of[option] for c in _with_helpers(batch, priority) for option in c.members}
        )
        self._options = [option for owner in owners for option in batch.options_of[owner]]
        requests = [batch.requests[owner] for owner in owners]
        part = quiet_batch(batch.cluster, requests, batch.disruption, batch.side_constraints)
        self.order = RequestOrder(part, deadline.part(0.25))
        if policy == "height":
            # Heights depend on what else is in a batch.
            classes = (batch.class_of[self._options[c.members[0]]] for c in part.classes)
            self.order.class_heights = [whole.class_heights[c.index] for c in classes]

    def part_of(self, assignment: Assignment) -> Assignment:
        """What an assignment of the whole batch gives these requests."""
        return [assignment[option] for option in self._options]

    def in_whole(self, assignment: Assignment) -> Assignment:
        """An assignment of these requests, as one of the whole batch."""
        whole: Assignment = [None] * len(self._whole.class_of)
        for option, placed in zip(self._options, assignment, strict=True):
            whole[option] = placed
        return whole


def _with_helpers(batch: Batch, priority: int) -> list[RequestClass]:
    """The classes down to a priority; their gangs; and what they must be near, or are spread with."""
    chosen = [c for c in batch.classes if c.priority >= priority]
    others = [c for c in batch.classes if c.priority < priority and _helps(c)]
    while others:
        wanted: set[object] = {
            rule for c in chosen for rule in c.demand.first_piece.role.holds if rule.kind != "away"
        }
        wanted.update(c.gang for c in chosen if c.gang is not None)
        if not (
            more := [c for c in others if not wanted.isdisjoint((c.gang, *c.demand.first_piece.role.matches))]
        ):
            break
        chosen, others = [*chosen, *more], [c for c in others if c not in more]
    return chosen


def _helps(c: RequestClass) -> bool:
    return c.gang is not None or any(rule.kind != "away" for rule in c.demand.first_piece.role.matches)


def levels(best: Incumbent) -> Iterator[tuple[int, range]]:
    """Each priority, from the highest, with the places of its goals."""
    places: dict[int, list[int]] = {}
    for place, goal in enumerate(best.goals):
        if goal.priority is not None:
            places.setdefault(goal.priority, []).append(place)
    return ((priority, range(own[0], own[-1] + 1)) for priority, own in places.items())


class ProvedRefusals:
    """The classes of which a best plan is known to refuse a request. It then refuses all that are above them.

    If it served a lower priority's request that is above one in the order, it could serve that one instead.
    """

    def __init__(self, order: RequestOrder) -> None:
        self._order, self._elements = order, 0
        self._by_priority: dict[int, list[RequestClass]] = {}
        for c in order.batch.classes:
            self._by_priority.setdefault(c.priority, []).append(c)

    def learn(self, priority: int, assignment: Assignment) -> None:
        """Takes note of a priority whose goals are proved in `assignment`, as all the higher ones' are."""
        (c, *others), order = self._by_priority[priority], self._order
        free = c.demand.first_piece.role is NO_ROLE and c.gang is None and not c.side_weights
        if (
            free
            and not others
            and order.has_poset
            and c.demand in order.place
            and not all(assignment[o] for o in c.members)
        ):
            self._elements |= 1 << order.poset.class_of[order.place[c.demand]]

    def covers(self, priority: int) -> bool:
        """Whether a best plan serves no request of a priority."""
        order = self._order
        return bool(self._elements) and all(
            c.demand in order.never_fit
            or (not _helps(c) and order.poset.below[order.place[c.demand]] & self._elements)
            for c in self._by_priority[priority]
        )
