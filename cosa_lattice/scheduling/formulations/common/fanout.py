"""Spatial loops fit the fan-outs, and the X and Y of the meshes."""

from __future__ import annotations

from collections import defaultdict
from itertools import pairwise, product

from cosa_lattice.scheduling.data.constraints import Split
from cosa_lattice.scheduling.formulations.common.builder import Linear, log, total
from cosa_lattice.scheduling.formulations.common.tiling import Tiling


def loops_fit_fanouts(tiling: Tiling) -> None:
    space, builder = tiling.space, tiling.builder
    for index, level in enumerate(space.accelerator.levels):
        if space.fanout(index) == 1:
            continue
        unrolled = tiling.log_loops(space.dimensions, range(index, index + 1), ["spatial"])
        builder.at_most(unrolled, log(space.unrollings(index)[-1]), "fanout", level.name)
        tiling.product_fits(
            space.dimensions, [(index, "spatial")], space.unrollings(index)[-1], "fanout_primes", level.name
        )
        if min(level.fanout) > 1 or space.splits(index):
            along_x = (_primes_along_x if space.may_span(index) else _dimensions_along_x)(tiling, index)
            builder.at_most(along_x, log(level.fanout[0]), "mesh", level.name, "X")
            builder.at_most(unrolled - along_x, log(level.fanout[1]), "mesh", level.name, "Y")


def macs_in_use_are_in_range(tiling: Tiling) -> None:
    space, builder = tiling.space, tiling.builder
    in_use = tiling.log_instances(space.depth)
    if space.most_instances[-1] > 1:
        builder.at_most(in_use, log(space.most_instances[-1]), "macs_in_use")
    if space.least_macs_in_use > 1:
        builder.at_least(in_use, log(space.least_macs_in_use), "minimum_utilisation")


def _primes_along_x(tiling: Tiling, index: int) -> Linear:
    """Where a dimension may span both axes, it does not matter whose primes lie along which."""
    by_prime = defaultdict(list)
    for dimension in tiling.space.dimensions:
        for power in tiling.powers[dimension, (index, "spatial")]:
            by_prime[power.prime].append(power)
    parts = []
    for prime, powers in by_prime.items():
        where = (tiling.names[index], prime)
        count = tiling.builder.integer("along_x", *where, high=sum(power.most for power in powers))
        tiling.builder.at_most(count, total(power.count for power in powers), "along_x", *where)
        parts.append(log(prime) * count)
    return total(parts)


def _dimensions_along_x(tiling: Tiling, index: int) -> Linear:
    space, builder, level = tiling.space, tiling.builder, tiling.names[index]
    sides = [_sides(tiling, rule) for rule in space.splits(index) or [Split(level, ())]]
    parts = []
    for name in space.dimensions:
        if tiling.largest[name, (index, "spatial")] == 1:
            continue
        most_x, most_y = (
            log(max(size for size in space.extents(name) if size <= limit))
            for limit in space.accelerator.levels[index].fanout
        )
        unrolled, part = tiling.log_loop(name, index, "spatial"), builder.variable("along_x", level, name)
        builder.at_most(part, unrolled, "one_axis", level, name)
        for on_x in sides:
            builder.at_most(part, most_x * on_x[name], "one_axis", level, name, "X")
            builder.at_most(unrolled - part, most_y * (1 - on_x[name]), "one_axis", level, name, "Y")
        parts.append(part)
    return total(parts)


def _sides(tiling: Tiling, rule: Split) -> dict[str, Linear]:
    """For each dimension, a binary that is on if the rule's permutation has it before the split."""
    builder = tiling.builder
    unlisted = [name for name in tiling.space.sizes if name not in rule.order]
    on_x = {name: builder.binary("on_x", rule.level, name) for name in [*rule.order, *unlisted]}
    for earlier, later in [*pairwise(rule.order), *product(rule.order[-1:], unlisted)]:
        builder.at_least(on_x[earlier], on_x[later], "spatial_order", rule.level, earlier, later)
    if rule.split is not None:
        builder.equal(total(on_x.values()), min(rule.split, len(on_x)), "split", rule.level)
    return on_x
