"""The cuts that strengthen both models. Without them the optimum is the same, and takes longer to prove."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from math import log

import pulp

from cosa_lattice.milp.formulation import Index, Rows, is_one
from cosa_lattice.scheduling.formulations.common.model import MappingModel
from cosa_lattice.scheduling.formulations.common.tiling import chosen_exponent
from cosa_lattice.scheduling.mapspace.divisors import divisors_up_to
from cosa_lattice.scheduling.mapspace.space import Slot
from cosa_lattice.scheduling.mapspace.too_many import TooMany

_MOST_PRODUCTS = 64
_MOST_FITTING = 5000


def macs_in_use_are_reachable(model: MappingModel) -> Rows:
    """No more MACs are in use than the layer's primes can be spread over.

        sum over d, i of s[d, i]  <=  log most_macs

    Source: the products of the unrollings that fit each level, listed.
    """
    if (most := model.space.most_instances[-1]) > 1:
        yield (), model.tiling.log_instances(model.space.depth) <= log(most)


def unrolled_primes_form_a_product(model: MappingModel) -> Rows:
    """The primes unrolled at a level lie in the convex hull of the products that fit its fan-out.

        sum over d of n[d, p, i, spatial]  <=  sum over z of e[z, p] * mix[z, i];
            sum over z of mix[z, i]  =  1    for each level i and p, where z is a product that fits

    Without this, the relaxation fills a fan-out of 8 with 7 to the power of 1.07.
    Source: the convex hull of a knapsack with few maximal solutions.
    """
    space = model.space
    for index, level in enumerate(model.tiling.levels):
        if space.fanout(index) > 1:
            limit = space.most_unrolled(index)
            yield from _within_hull(
                model, space.dimensions, [(index, "spatial")], limit, "fanout_primes", (level,)
            )


def tile_primes_form_a_product(model: MappingModel) -> Rows:
    """The primes in a tile that must be kept lie in the convex hull of the products that fit its buffer.

        sum over d, j >= i, k of n[d, p, j, k]  <=  sum over z of e[z, p] * mix[z, v, i];
            sum over z of mix[z, v, i]  =  1    for each tile of v at level i, and p, where d indexes v alone

    Source: the convex hull of a knapsack with few maximal solutions.
    """
    space, tiling = model.space, model.tiling
    for tile in model.tiles.tiles:
        tensor, limit = tile.tensor, space.tile_limit(tile.tensor, tile.level)
        if limit and limit < space.most_words(tensor) and is_one(tiling.keep[tensor.name, tile.level]):
            alone = [axis[0][0] for axis in space.axes(tensor) if len(axis) == 1]
            index = (tiling.levels[tile.level], tensor.name)
            yield from _within_hull(model, alone, space.slots_from(tile.level), limit, "tile_primes", index)


def _within_hull(
    model: MappingModel, dimensions: Sequence[str], slots: list[Slot], limit: int, family: str, index: Index
) -> Rows:
    tiling = model.tiling
    present = {each.prime for name in dimensions for slot in slots for each in tiling.counts[name, slot]}
    primes = sum((model.space.primes(name) for name in dimensions), Counter())
    primes = Counter({prime: count for prime, count in primes.items() if prime in present})
    tiling.iterations.take(0)
    try:
        fitting = set(divisors_up_to(primes.elements(), limit, _MOST_FITTING))
    except TooMany:
        return
    maximal = sorted(size for size in fitting if not any(size * prime in fitting for prime in primes))
    if len(primes) < 2 or len(maximal) > _MOST_PRODUCTS:
        return
    mix = [(size, model.continuous(family, *index, size)) for size in maximal]
    yield index, pulp.lpSum([weight for _, weight in mix]) == 1
    for prime in primes:
        yield (*index, prime), tiling.primes_in(dimensions, slots, prime) <= chosen_exponent(mix, prime)


def chosen_orders_gain(model: MappingModel) -> Rows:
    """An order other than the level's fallback is chosen only if a loop that it gains by is there.

        order[o, i]  <=  sum over d in gains[o], p of n[d, p, i, temporal]    for each such order o of level i

    Source: symmetry. Orders that gain nothing tie with the fallback.
    """
    for order in model.orders:
        for option in order.options:
            if option.avoidable:
                gaining = sorted({name for _, name in option.gains})
                yield (order.level,), model.tiling.primes_in(gaining, [order.slot]) >= option.on
