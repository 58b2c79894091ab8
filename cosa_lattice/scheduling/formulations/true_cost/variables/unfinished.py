"""The updates of the output that are unfinished sums, at a level where those are wider than results."""

from __future__ import annotations

from dataclasses import dataclass
from math import log

import pulp

from cosa_lattice.milp.formulation import Binary, Index, Linear
from cosa_lattice.scheduling.formulations.common.tiling import Tiling
from cosa_lattice.scheduling.formulations.true_cost.variables.revisits import Revisits, log_fraction


@dataclass(frozen=True, eq=False)
class SplitSums:
    """The binary `on`, which is 1 if different instances of a level add to the same elements of the output.

    `log_parts` is the logarithm of the spatial loops above it that do so, and never passes `log_most`.
    """

    on: pulp.LpVariable
    log_parts: pulp.LpAffineExpression
    log_most: float


@dataclass(frozen=True, eq=False)
class Unfinished:
    """The fraction of a level's updates that are unfinished, while `on` is 1.

    Each of the `revisits` follows an unfinished update. Where sums are `split`, all updates are unfinished.
    """

    index: Index
    level: int
    kept: Binary
    on: pulp.LpVariable
    log_fraction: Linear
    revisits: Revisits | None
    split: SplitSums | None


def unfinished_updates(tiling: Tiling, level: int, revisits: Revisits | None) -> Unfinished | None:
    """The variables for a level, or `None` if it never pays for a sum's extra bits."""
    space, named, output = tiling.space, tiling.named, tiling.space.workload.output
    if space.widths.unfinished[level] == space.bits(output, level):
        return None
    index, kept = (tiling.levels[level], output.name), tiling.keep[output.name, level]
    summed = [name for name in space.dimensions if name in space.workload.summed]
    log_parts = tiling.log_loops(summed, range(level), ["spatial"])
    if not len(log_parts) or space.most_instances[level] == 1:
        if revisits is None:
            return None
        return Unfinished(index, level, kept, revisits.on, revisits.log_fraction, revisits, None)
    split = SplitSums(named.binary("split_sums", *index), log_parts, log(space.most_instances[level]))
    fraction: Linear = 0
    if revisits:
        fraction = named.continuous("log_unfinished", *index, low=log_fraction(revisits.least), high=0)
    return Unfinished(index, level, kept, named.binary("unfinished", *index), fraction, revisits, split)
