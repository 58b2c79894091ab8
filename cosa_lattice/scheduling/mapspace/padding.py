"""The sizes that a dimension may be rounded up to."""

from __future__ import annotations

import math
from collections.abc import Sequence

from cosa_lattice import limits
from cosa_lattice.scheduling.data.constraints import Factor
from cosa_lattice.scheduling.mapspace.divisors import divisors_up_to, prime_factors
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.mapspace.too_many import TooMany

_MOST_PADDED_SIZES = 4


def padded_space(space: Mapspace) -> Mapspace:
    """The mapspace in which each dimension may be rounded up to one of a few sizes."""
    return Mapspace(
        space.accelerator, space.workload, {name: _sizes(space, name) for name in space.dimensions}
    )


def _sizes(space: Mapspace, dimension: str) -> tuple[int, ...]:
    """The size itself, and the next multiples of what it might be split by but does not divide into."""
    size = space.workload.sizes[dimension]
    rules = [rule for rule in space.constraints if isinstance(rule, Factor) and rule.dimension == dimension]
    if any(rule.size is None for rule in rules):
        return (size,)
    fixed = {(rule.level, rule.kind): rule.size or 1 for rule in rules if rule.relation == "="}
    required = math.prod(fixed.values())
    if required > limits.DIMENSION_SIZE:
        required = 1
    multiples = sorted({-(-size // unit) * unit for unit in _units(space, size - 1)} - {size})
    # The nearest sizes waste the least, and the farthest fills the most of the array.
    kept = multiples[: _MOST_PADDED_SIZES - 1] + multiples[-1:]
    return tuple(sorted({size, *kept, _next_smooth(size), -(-size // required) * required}))


def _units(space: Mapspace, limit: int) -> Sequence[int]:
    """The divisors of the MAC count up to `limit`. If those are too many, the sides of the meshes."""
    sides = [side for level in space.accelerator.levels for side in level.fanout]
    try:
        return divisors_up_to([prime for side in sides for prime in prime_factors(side)], limit)
    except TooMany:
        return [side for side in sides if side <= limit]


def _next_smooth(size: int) -> int:
    """The least number from `size` on with no prime above 7, so that it can be tiled in many ways."""
    odd = divisors_up_to([3, 5, 7] * size.bit_length(), 2 * size)
    return min(number << (-(-size // number) - 1).bit_length() for number in odd)
