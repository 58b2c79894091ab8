"""Which solves of earlier revisions still hold. Unless this module says that one does, it is solved again."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.binding import bypasses, constraints_on
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.widths import Widths, plain_bits
from cosa_lattice.scheduling.data.workload import Workload, is_plain
from cosa_lattice.sweeps import keys

# Revision 1 took no energy to be less than this.
_TINY_PJ = 1e-12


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


def _is_plain(accelerator: Accelerator, layer: Workload, options: Options) -> bool:
    """Whether a problem has no wide or strided sum, no rule by role, no home on chip and no tiny energy."""
    widths, output = Widths.of(accelerator, layer), layer.output
    results = tuple(plain_bits(level, layer, output) for level in accelerator.levels)
    rules = constraints_on(accelerator, layer)
    return (
        widths.unfinished == widths.element[output.name] == results
        and (accelerator.narrow_sums or all(map(is_plain, output.axes)))
        and rules == accelerator.constraints
        and all(level != accelerator.levels[0].name for level, _ in bypasses(rules, layer))
        and accelerator.mac.operation_pj > _TINY_PJ
    )


def _without_widths_of_sums(accelerator: Accelerator) -> Accelerator:
    return replace(accelerator, narrow_sums=False, mac=replace(accelerator.mac, sum_bits=None))


CHANGES: dict[int, Change] = {2: Change(_is_plain, _without_widths_of_sums)}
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
