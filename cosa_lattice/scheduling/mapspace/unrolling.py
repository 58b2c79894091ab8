"""How many instances a layer's primes can be spread over: beneath each level, and in all."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from cosa_lattice.scheduling.mapspace.divisors import divisors_up_to
from cosa_lattice.stopping import IterationLimit, SearchLimit

# A few hundredths of a second. Past it the fan-outs themselves are the bounds, which are looser and as true.
_MOST_PRODUCTS = 300_000


class MostUnrolled(NamedTuple):
    """Numbers that no mapping passes: of the copies in use `beneath` one instance of each level, and of the
    `instances` in use of each level and then of the MACs.
    """

    beneath: list[int]
    instances: list[int]


def most_unrolled(
    meshes: Sequence[tuple[int, int]], primes: Sequence[list[int]], whole: int, most_macs: int
) -> MostUnrolled:
    """The bounds for levels with these meshes, each of which may unroll some of the primes of `whole`."""
    products = IterationLimit(_MOST_PRODUCTS)
    most, reachable = MostUnrolled([], [1]), {1}
    for mesh, own in zip(meshes, primes, strict=True):
        beneath = min(math.prod(mesh), math.prod(own), most_macs)
        try:
            counts = {count for count in _unrollings(mesh, own, products) if count <= most_macs}
            beneath = max(counts)
            reachable = {
                count for count in _products(reachable, counts, whole, products) if count <= most_macs
            }
            instances = max(reachable)
        except SearchLimit:
            products = IterationLimit(0)
            instances = min(most.instances[-1] * beneath, whole, most_macs)
        most.beneath.append(beneath)
        most.instances.append(instances)
    return most


def _unrollings(mesh: tuple[int, int], primes: list[int], products: IterationLimit) -> set[int]:
    products.take()
    along_x, along_y = ({*divisors_up_to(primes, size)} for size in mesh)
    return _products(along_x, along_y, math.prod(primes), products)


def _products(firsts: set[int], seconds: set[int], whole: int, products: IterationLimit) -> set[int]:
    products.take(len(firsts) * len(seconds))
    return {first * second for first in firsts for second in seconds if whole % (first * second) == 0}
