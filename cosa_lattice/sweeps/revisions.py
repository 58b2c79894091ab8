"""Which solves of earlier revisions still hold. Unless this module says that one does, it is solved again."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.sweeps import keys


@dataclass(frozen=True)
class Change:
    """What one revision left as it was.

    Attributes:
        spares: Whether a problem has the same mappings, at the same costs, as in the revision before, and
            its proof was sound there. The cost of the stored mapping alone does not show that.
        design_before: The design as the revision before stated it, where a new field says what it assumed.
    """

    spares: Callable[[Accelerator, Workload, Options], bool] = lambda *problem: False
    design_before: Callable[[Accelerator], Accelerator] = lambda accelerator: accelerator


CHANGES: dict[int, Change] = {}
"""By revision. One with no entry spares nothing."""


def earlier_keys(accelerator: Accelerator, layer: Workload, options: Options) -> Iterator[tuple[str, bool]]:
    """The problem's key in each earlier revision, latest first, and whether a solve under it still holds."""
    design, holds = accelerator, True
    for revision in range(keys.REVISION, 1, -1):
        change = CHANGES.get(revision, Change())
        holds = holds and change.spares(design, layer, options)
        design = change.design_before(design)
        digests = keys.accelerator_digest(design), keys.layer_digest(layer, options)
        yield keys.solve_key(*digests, revision - 1), holds
