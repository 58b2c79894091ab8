"""The cuts that strengthen the true-cost model. Without them its optimum is the same, and slower to prove."""

from __future__ import annotations

from math import log

import pulp

from cosa_lattice.milp.formulation import Rows, is_one
from cosa_lattice.scheduling.formulations.common.loop_order import distinct
from cosa_lattice.scheduling.formulations.true_cost.variables.model import TrueCostVariables
from cosa_lattice.scheduling.formulations.true_cost.variables.sums import LEAST_SHARE


def every_word_moves(model: TrueCostVariables) -> Rows:
    """Over all its instances, a level is delivered and serves each word of the tensor at least once.

        min(D[v, i], S[v, i]) + sum over d, j < i of s[d, j]  >=  log touched[v]    for each v and i

    Source: the roofline bound.
    """
    for traffic in model.traffic:
        for level, words in (*traffic.log_delivered.items(), *traffic.log_served.items()):
            yield traffic.index(level), words + model.tiling.log_instances(level) >= log(traffic.low)


def kept_tiles_take_room(model: TrueCostVariables) -> Rows:
    """A tile that is kept takes at least one word's share of its level.

        log share[v, i]  >=  keep[v, i] * log (bits[v, i] / capacity[i])
            for each v that may bypass a level i that several tensors may share

    Source: bound tightening.
    """
    for capacity in model.capacities:
        for portion in capacity.portions:
            kept, least = portion.summand.on, portion.summand.low / capacity.bits.high
            if not is_one(kept) and least > 2 * LEAST_SHARE:
                yield portion.summand.index, portion.log_share >= min(0.0, log(least)) * kept


def some_level_serves(model: TrueCostVariables) -> Rows:
    """What passes a level is served by it or by one above, at no less than the lowest of their prices.

        sum over j <= i of share[v, j]  >=  sum over j <= i of (lowest[j] - lowest[j + 1]) * passing[v, j]
            for each v and level i that may bypass it

    Without this, a level that half keeps a tensor would take all its traffic and pay for none of it.
    Source: the cost model's rule for bypass.
    """
    for service in model.energy.least_services:
        paid = pulp.lpSum([portion.percent for portion in service.paying])
        owed = pulp.lpSum([weight * portion.percent for portion, weight in service.owed])
        yield service.paying[-1].summand.index, paid >= owed


def multicast_is_limited(model: TrueCostVariables) -> Rows:
    """A word that passes a bypassed level reaches no more of its instances than hold the same tile.

        multicast[v, i]  <=  min(M * (1 - keep[v, i]),
            multicast[v, j] + sum over j <= m < i of ((sum over d of s[d, m]) - distinct[v, m]))
            for each v and level i that may bypass it, where j may keep it next above

    It says how much passes a level, for `some_level_serves`.
    Source: the cost model's rule for distinct tiles.
    """
    space = model.space
    for traffic in model.traffic:
        for level, multicast in traffic.log_multicast.items():
            parent = max(above for above in traffic.levels if above < level)
            between = range(parent, level)
            copies = model.tiling.log_loops(space.dimensions, between, ["spatial"])
            sharing = copies - traffic.log_distinct_tiles(between) + traffic.log_multicast.get(parent, 0)
            yield traffic.index(level), multicast <= sharing
            bypassed = 1 - traffic.kept[level]
            yield (
                (*traffic.index(level), "bypassed"),
                multicast <= log(space.most_instances[level]) * bypassed,
            )


def one_tensor_is_stationary(model: TrueCostVariables) -> Rows:
    """Of a level's tensors that no one loop leaves in place together, one is the stationary one.

        sum over v of rests[v, i]  =  1    for each level i with such tensors

    Source: a level's first loop leaves at most one of them in place.
    """
    for level, competing in model.reuse.competing.items():
        yield (model.tiling.levels[level],), pulp.lpSum([rests for _, rests in competing]) == 1


def only_the_stationary_tensor_is_reused(model: TrueCostVariables) -> Rows:
    """The other tensors get no reuse from that level outward.

        reuse[v, i]  <=  M * rests[v, i]    for each level i with such tensors v

    Source: a level's first loop leaves at most one of them in place.
    """
    reuse = model.reuse
    for level, competing in reuse.competing.items():
        for tensor, rests in competing:
            index = (model.tiling.levels[level], tensor.name)
            yield index, reuse.log_reuse[tensor.name][level] <= reuse.log_most(tensor) * rests


def chosen_orders_matter(model: TrueCostVariables) -> Rows:
    """An order other than the level's fallback is chosen only if a level beneath fetches less for it.

        order[o, i]  <=  sum over v in gains[o] of (keep[v, i + 1] + stays[v, i + 1])
            for each such order o of level i

    Where symmetry is broken, one of the loops that it gains by must also be anchored.
    Source: symmetry. Orders that nothing gains by tie with the fallback.
    """
    for order in model.orders:
        for option in order.options:
            for binaries in option.needs if option.avoidable else ():
                if not any(map(is_one, binaries)):
                    yield (order.level,), option.on <= pulp.lpSum(distinct(binaries))


def stays_matter(model: TrueCostVariables) -> Rows:
    """A tensor is said to stay through a level only if a level beneath fetches less for it.

        stays[v, i]  <=  keep[v, i + 1] + stays[v, i + 1]    for each v and i

    Source: symmetry. Otherwise both values of the binary spell the same mapping.
    """
    for stay in model.reuse.stays:
        if not any(map(is_one, stay.fetchers)):
            yield stay.index, stay.on <= pulp.lpSum(distinct(stay.fetchers))


def tensors_stay_unless_moved(model: TrueCostVariables) -> Rows:
    """Where it matters, a tensor stays through a level unless a loop there moves it.

        sum over d in indices[v], p of n[d, p, i, temporal]
            >=  max(keep[v, i + 1], stays[v, i + 1]) - stays[v, i]    for each v and i

    Source: dominance. Staying never costs more.
    """
    for stay in model.reuse.stays:
        moves = model.tiling.primes_in(stay.moving, [stay.order.slot])
        for matters in [1] if any(map(is_one, stay.fetchers)) else stay.fetchers:
            yield stay.index, moves >= matters - stay.on


def unanchored_loops_move_down(model: TrueCostVariables) -> Rows:
    """Where symmetry is broken, a level that a tensor stays through has loops only if one is anchored.

        n[d, p, i, temporal]  <=  M * (1 - stays[v, i] + anchored[v, i])    for each v, i, d and p

    Source: symmetry. A loop that nothing anchors can move into the level beneath at no cost.
    """
    for stay in model.reuse.stays:
        if not any(map(is_one, stay.anchors)):
            for name in stay.free:
                yield from model.tiling.loop_is_absent(
                    name, stay.order.slot, stay.on - pulp.lpSum(stay.anchors)
                )
