"""The constraint families that both models add to CoSA's paper: windows, meshes and dataflow constraints."""

from __future__ import annotations

from itertools import pairwise, product
from math import log

import pulp

from cosa_lattice.milp.formulation import Rows
from cosa_lattice.scheduling.formulations.common.model import MappingModel
from cosa_lattice.scheduling.formulations.common.tiling import chosen_exponent


def loops_multiply_to_sizes(model: MappingModel) -> Rows:
    """Each prime is used as often as it divides its dimension, padded or not.

        sum over i, k of n[d, p, i, k]  =  sum over z of e[z, p] * size[d, z]    for each d and p

    Source: CoSA's prime-factor allocation, with the equal primes of a dimension counted together.
    """
    space, tiling = model.space, model.tiling
    for name in space.dimensions:
        options = list(zip(space.sizes[name], tiling.size[name], strict=True))
        for prime in space.primes(name):
            yield (
                (name, prime),
                tiling.primes_in([name], space.slots, prime) == chosen_exponent(options, prime),
            )


def dimensions_have_one_size(model: MappingModel) -> Rows:
    """Each dimension that may be padded takes one of its sizes.

        sum over z of size[d, z]  =  1    for each d

    Source: the option `pad`.
    """
    for name, binaries in model.tiling.size.items():
        if len(binaries) > 1:
            yield (name,), pulp.lpSum(binaries) == 1


def windows_take_one_case(model: MappingModel) -> Rows:
    """Each window has one combination of extents.

        sum over c of window[w, c]  =  1    for each window w

    Source: the cost model's rule for a tile's width, with its halo and stride.
    """
    for window in model.tiles.windows:
        if len(window.cases) != 1:
            yield window.index, pulp.lpSum([case.on for case in window.cases]) == 1


def cases_match_loops(model: MappingModel) -> Rows:
    """The loops under a window multiply to the extents of its case.

        sum over j >= i, k of n[d, p, j, k]  =  sum over c of e[extent[c, d], p] * window[w, c]
            for each window w at level i, its dimensions d, and p

    Source: the cost model's rule for a tile's width.
    """
    for window in model.tiles.windows:
        for name, _ in window.axis:
            options = [(case.extents[name], case.on) for case in window.cases]
            for prime in model.space.primes(name):
                held = model.tiling.primes_in([name], window.slots, prime)
                yield (name, prime), held == chosen_exponent(options, prime)


def loops_fit_meshes(model: MappingModel) -> Rows:
    """The spatial loops fit the X and the Y of their mesh.

        x[i]  <=  log X[i];  (sum over d of s[d, i]) - x[i]  <=  log Y[i]    for each level i with a mesh

    Source: Timeloop's meshX and meshY.
    """
    for mesh in model.meshes:
        size_x, size_y = (model.hardware.mesh_side(mesh.index, side) for side in range(2))
        unrolled = model.tiling.log_loops(model.space.dimensions, [mesh.index], ["spatial"])
        yield (mesh.level, "X"), mesh.log_x <= size_x.log((mesh.level, "X"))
        yield (mesh.level, "Y"), unrolled - mesh.log_x <= size_y.log((mesh.level, "Y"))


def primes_along_x_are_unrolled(model: MappingModel) -> Rows:
    """Where a dimension may span both axes, the primes along X are some of those that are unrolled.

        along_x[p, i]  <=  sum over d of n[d, p, i, spatial]    for each such level i, and p

    Source: the accelerator's `span_mesh`.
    """
    for mesh in model.meshes:
        for prime, count in mesh.primes.items():
            unrolled = model.tiling.primes_in(model.space.dimensions, [(mesh.index, "spatial")], prime)
            yield (mesh.level, prime), count <= unrolled


def dimensions_lie_along_one_axis(model: MappingModel) -> Rows:
    """Where no dimension may span both axes, each lies wholly along X or wholly along Y.

        x[d, i]  <=  min(s[d, i], M * on_x[d, i]);  s[d, i] - x[d, i]  <=  M * (1 - on_x[d, i])
            for each such level i, and d

    Source: Timeloop's spatial directives, which name each dimension once.
    """
    space = model.space
    for mesh in model.meshes:
        for name, log_x in mesh.log_parts.items():
            most_x, most_y = (
                log(max(size for size in space.extents(name) if size <= limit))
                for limit in space.accelerator.levels[mesh.index].fanout
            )
            unrolled = model.tiling.log_loop(name, mesh.index, "spatial")
            yield (mesh.level, name), log_x <= unrolled
            for _, on_x in mesh.on_x:
                yield (mesh.level, name, "X"), log_x <= most_x * on_x[name]
                yield (mesh.level, name, "Y"), unrolled - log_x <= most_y * (1 - on_x[name])


def x_comes_first_in_spatial_orders(model: MappingModel) -> Rows:
    """In a prescribed spatial order, the dimensions along X come before those along Y.

        on_x[d, i]  >=  on_x[f, i]    for each d that the order of level i puts before f

    Source: the `permutation` of Timeloop's spatial constraints.
    """
    for mesh in model.meshes:
        for rule, on_x in mesh.on_x:
            unlisted = [name for name in on_x if name not in rule.order]
            for earlier, later in [*pairwise(rule.order), *product(rule.order[-1:], unlisted)]:
                yield (mesh.level, earlier, later), on_x[earlier] >= on_x[later]


def splits_are_as_prescribed(model: MappingModel) -> Rows:
    """As many dimensions lie along X as a prescribed split says.

        sum over d of on_x[d, i]  =  split[i]    for each level i with a split

    Source: the `split` of Timeloop's spatial constraints.
    """
    for mesh in model.meshes:
        for rule, on_x in mesh.on_x:
            if rule.split is not None:
                yield (mesh.level,), pulp.lpSum(list(on_x.values())) == min(rule.split, len(on_x))


def loops_are_within_their_ranges(model: MappingModel) -> Rows:
    """Each loop has a size that the dataflow constraints allow, and that its fan-out and buffers can take.

        log least[d, i, k]  <=  sum over p of n[d, p, i, k] * log p  <=  log most[d, i, k]    for each loop

    A constraint on a role that several dimensions share bounds the sum over those.
    Source: the `factors` of Timeloop's constraints.
    """
    tiling = model.tiling
    for (name, (level, kind)), sizes in tiling.loop_sizes.items():
        index = (name, tiling.levels[level], kind)
        if not sizes:
            yield index, False
            continue
        if sizes[0] > 1:
            yield index, tiling.log_loops([name], [level], [kind]) >= log(sizes[0])
        if 1 < sizes[-1] < max(model.space.sizes[name]):
            yield index, tiling.log_loops([name], [level], [kind]) <= log(sizes[-1])
    for rule in model.space.joint_factors:
        loops = tiling.log_loops(rule.dimensions, [model.space.accelerator.index(rule.level)], [rule.kind])
        index, size = (rule.dimension, rule.level, rule.kind), log(rule.size or 1)
        if rule.relation != "<=":
            yield index, loops >= size
        if rule.relation != ">=":
            yield index, loops <= size


def tensors_are_kept_or_bypassed(model: MappingModel) -> Rows:
    """No constraints demand both that a level keeps a tensor and that it does not.

        keep[v, i] in allowed[v, i]    for each v and i

    Source: the `keep` and `bypass` of Timeloop's constraints. Where they leave one choice it is a constant.
    """
    for tensor, level in product(model.space.workload.tensors, range(model.space.depth)):
        yield (model.tiling.levels[level], tensor.name), bool(model.space.keep_choices(tensor, level))


def orders_are_as_prescribed(model: MappingModel) -> Rows:
    """An order that is the prescribed one only without some loops needs those loops to have the size 1.

        n[d, p, i, temporal]  <=  M * (1 - order[o, i])    for each order o of level i that lacks d, and p

    Source: the `permutation` of Timeloop's temporal constraints.
    """
    for order in model.orders:
        for name in order.dimensions:
            if lacking := [option.on for option in order.options if name in option.pattern.absent]:
                yield from model.tiling.loop_is_absent(name, order.slot, pulp.lpSum(lacking))


def enough_macs_are_in_use(model: MappingModel) -> Rows:
    """The spatial loops put at least the required number of MACs to work.

        sum over d, i of s[d, i]  >=  log least_macs

    Source: the `min` of Timeloop's utilisation constraint.
    """
    if (least := model.hardware.least_macs_in_use()).high > 1:
        yield (), model.tiling.log_instances(model.space.depth) >= least.log(())


def macs_in_use_are_limited(model: MappingModel) -> Rows:
    """An accelerator that stands for several designs puts no more MACs to work than the largest has.

        sum over d, i of s[d, i]  <=  log most_macs

    Source: each of its meshes is the largest of any design, and no one design has them all.
    """
    if (most := model.space.most_macs_in_use) < model.space.accelerator.mac_count:
        yield (), model.tiling.log_instances(model.space.depth) <= log(most)
