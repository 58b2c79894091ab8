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
