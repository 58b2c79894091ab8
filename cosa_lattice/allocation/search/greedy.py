"""The greedy methods, and the order in which they take options."""

from __future__ import annotations

from collections.abc import Sequence

from cosa_lattice.allocation.batch.indexed import Batch
from cosa_lattice.allocation.batch.pieces import Assignment, RequestClass
from cosa_lattice.allocation.birkhoff.request_order import RequestOrder
from cosa_lattice.allocation.search.drains import after_drains
from cosa_lattice.allocation.search.fits import BestFit, FirstFit


def fifo(batch: Batch) -> Assignment:
    """The `fifo` method: input order within each priority, the first node that fits, its lowest devices."""
    return FirstFit(batch, after_drains(batch)).fill(in_goal_order(batch))


def ranked(batch: Batch, order: RequestOrder) -> Assignment:
    """The `ranked` method: as `fifo`, greatest height first."""
    return FirstFit(batch, after_drains(batch)).fill(by_height(order))


def by_height(order: RequestOrder) -> list[int]:
    """Options by priority, and then greatest height first."""
    return in_goal_order(order.batch, [height or 0 for height in order.class_heights])


def best_fit(batch: Batch) -> Assignment:
    """Best fit, in input order within each priority."""
    return BestFit(batch, after_drains(batch)).fill(in_goal_order(batch))


def in_goal_order(batch: Batch, scores: Sequence[float] | None = None) -> list[int]:
    """Options in the order of the goals, then by their class's score, highest first, then in input order.

    It leaves out staying on a drained node, which only `after_drains` and the models choose.
    """
    ranks = [(*goal_order(c), -scores[c.siblings[0].index] if scores else 0) for c in batch.classes]
    options = [option for c in batch.classes if not c.stays_on_drained_node for option in c.members]
    places = {rank: place for place, rank in enumerate(sorted(set(ranks)))}
    of_class = [places[rank] for rank in ranks]
    return sorted(sorted(options), key=[of_class[c.index] for c in batch.class_of].__getitem__)


def goal_order(c: RequestClass) -> tuple[int, bool, bool, bool]:
    """The key that sorts classes as the goals do: by priority, quota, running work, drained work last."""
    return -c.priority, not c.in_quota, c.action == "start", bool(c.resident and c.resident.drained)
