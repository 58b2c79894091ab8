"""What an operator should know of a plan's pods before applying it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from cosa_lattice.formats.cluster_dumps.kubernetes import marks
from cosa_lattice.formats.common.spelling import first_few

if TYPE_CHECKING:
    from cosa_lattice.allocation.results import Plan


def plan_warnings(plan: Plan) -> Iterator[str]:
    """The text of each warning."""
    stopped = (*plan.evictions, *(move.work for move in plan.moves), *plan.failed)
    if lost := [work.name for work in stopped if marks.NO_CONTROLLER in work.asks.labels]:
        yield (
            f"the plan stops pods that no controller will make again: {first_few(lost)}; "
            "save their manifests before you apply it"
        )
    vacated = {each.node for work in plan.evictions for each in work.placements}
    starts = [each for each in plan.requests if each.served and each.placements[0].node in vacated]
    if never := [each.name for each in starts if marks.NEVER_PREEMPTS in each.request.labels]:
        words = "preemptionPolicy Never is not honoured, and these pods start where work is evicted"
        yield f"{words}: {first_few(never)}"
    if unsent := [each.name for each in starts if each.unchecked and each.request.managed_by == "kubernetes"]:
        words = "the script evicts work from the nodes of unchecked pods, which it does not bind"
        yield f"{words}: {first_few(unsent)}"
