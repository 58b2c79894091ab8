"""The work that a plan takes to have ended, and that its scheduler may still be running."""

from __future__ import annotations

from typing import TYPE_CHECKING

from cosa_lattice.allocation.node.node import NODE

if TYPE_CHECKING:
    from cosa_lattice.allocation.batch.cluster import Work
    from cosa_lattice.allocation.batch.request import Request
    from cosa_lattice.allocation.batch.selector import Selector
    from cosa_lattice.allocation.results import Plan


def released_in_the_way(plan: Plan) -> list[Work]:
    """A scheduler's released work, where the plan starts some on its node or may break an anti-affinity.

    Other released work is not waited for, since on a dead node it would never end.
    """
    if not plan.cluster._released_work:
        return []
    starts = [(each.request, each.placements) for each in plan.requests if each.served]
    starts += [(move.work.asks, move.placements) for move in plan.moves]
    filled = {each.node for _, placements in starts for each in placements}
    shunned = {selector for request, _ in starts for selector in _shuns_beyond_its_node(request)}

    def is_in_the_way(work: Work) -> bool:
        return (
            any(each.node in filled for each in work.placements)
            or any(each.matches(work.asks.labels) for each in shunned)
            or any(
                each.matches(new.labels) for each in _shuns_beyond_its_node(work.asks) for new, _ in starts
            )
        )

    again = {request.name for request, _ in starts} | {work.name for work in plan.failed}
    released = (work for work in plan.cluster._released_work if work.name not in again)
    return [work for work in released if work.asks.managed_by and is_in_the_way(work)]


def _shuns_beyond_its_node(request: Request) -> list[Selector]:
    return [rule.labels for rule in request.away_from if rule.within != NODE]
