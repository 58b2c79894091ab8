"""The sizes that a dimension may be rounded up to."""

from __future__ import annotations

import math

from cosa_lattice.scheduling.data.constraints import Factor
from cosa_lattice.scheduling.mapspace.divisors import divisors
from cosa_lattice.scheduling.mapspace.space import Mapspace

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
    required = math.prod(rule.size or 1 for rule in rules if rule.relation == "=")
    units = [unit for unit in divisors(space.accelerator.mac_count) if unit < size]
    multiples = sorted({-(-size // unit) * unit for unit in units} - {size})
    # The nearest sizes waste the least, and the farthest fills the most of the array.
    kept = multiples[: _MOST_PADDED_SIZES - 1] + multiples[-1:]
    return tuple(sorted({size, *kept, _next_smooth(size), -(-size // required) * required}))


def _next_smooth(size: int) -> int:
    """The least number from `size` on with no prime above 7, so that it can be tiled in many ways."""
    numbers = {1}
    for prime in (2, 3, 5, 7):
        for number in list(numbers):
            while number < size:
                number *= prime
                numbers.add(number)
    return min(number for number in numbers if number >= size)
