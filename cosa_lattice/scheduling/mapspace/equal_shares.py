"""CoSA's mapspace, in which it is given who keeps which tensor, and in what share of a buffer."""

from __future__ import annotations

from cosa_lattice.scheduling.data.constraints import CapacityShare, Constraint, Keep
from cosa_lattice.scheduling.data.workload import Tensor
from cosa_lattice.scheduling.mapspace.space import Mapspace


def with_equal_shares(space: Mapspace) -> Mapspace:
    """The mapspace in which each level keeps what it can, in equal shares of what is not yet shared out.

    The output's share is counted in unfinished sums, since CoSA's model cannot tell which tiles hold any.
    """
    space = space.under(space.rules, space.widths.with_room_for_sums(space.workload))
    rules: list[Constraint] = list(space.constraints)
    for index, level in enumerate(space.accelerator.levels):
        kept = _kept(space, index)
        free = [tensor for tensor in space.workload.tensors if len(space.keep_choices(tensor, index)) == 2]
        rules += [Keep(level.name, tensor.name, tensor in kept) for tensor in free]
        given = [space.share(tensor, index) for tensor in kept]
        if level.usable_bits is not None and len(kept) > 1:
            left = max(1e-12, 1 - sum(share or 0 for share in given))
            scale = max(1.0, sum(share or 0 for share in given))
            for tensor, share in zip(kept, given, strict=True):
                fraction = share / scale if share else left / given.count(None)
                rules.append(CapacityShare(level.name, tensor.name, fraction))
    return space.under(rules)


def _kept(space: Mapspace, index: int) -> list[Tensor]:
    """All that is not bypassed, but for those that would leave a share too small for one word."""
    kept = [tensor for tensor in space.workload.tensors if space.keep_choices(tensor, index) == {True}]
    usable = space.accelerator.levels[index].usable_bits
    for tensor in space.workload.tensors:
        widest = max(space.bits(each, index) for each in [*kept, tensor])
        if len(space.keep_choices(tensor, index)) == 2 and (
            usable is None or usable >= widest * (len(kept) + 1)
        ):
            kept.append(tensor)
    return kept
