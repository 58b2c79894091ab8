"""Prime factors and divisors of loop sizes."""

from __future__ import annotations

import math
from bisect import bisect
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from cosa_lattice.scheduling.mapspace.too_many import TooMany

_TRIAL_DIVISION_LIMIT = 1000
# No size of a dimension reaches these two, but a product of sizes or a fan-out can.
_HARDEST_BITS = 64
_MOST_DIVISORS = 50_000


@lru_cache(maxsize=4096)
def prime_factors(number: int) -> tuple[int, ...]:
    """A number's primes in rising order, with repeats. Raises `TooMany` if they are too hard to find."""
    factors: list[int] = []
    for candidate in range(2, _TRIAL_DIVISION_LIMIT):
        if candidate * candidate > number:
            return (*factors, number) if number > 1 else tuple(factors)
        while number % candidate == 0:
            factors.append(candidate)
            number //= candidate
    if number.bit_length() > _HARDEST_BITS:
        raise TooMany(
            f"a size has a factor of over 2^{_HARDEST_BITS} with no prime below {_TRIAL_DIVISION_LIMIT:,}, "
            "too large to factorise"
        )
    # Importing sympy costs more than solving most layers, so it gets only the hard remainders.
    from sympy import factorint

    return (*factors, *map(int, factorint(number, multiple=True)))


def exponent(number: int, prime: int) -> int:
    """How many times a prime divides a number."""
    count = 0
    while number % prime == 0:
        number, count = number // prime, count + 1
    return count


@lru_cache(maxsize=4096)
def divisors(number: int) -> tuple[int, ...]:
    """A number's divisors, in rising order."""
    return divisors_up_to(prime_factors(number), number)


def divisors_up_to(primes: Iterable[int], limit: int, most: int = _MOST_DIVISORS) -> tuple[int, ...]:
    """The products of some of these primes that do not pass `limit`, in rising order.

    Raises `TooMany` if there are over `most`.
    """
    found = [1]
    for prime, repeats in Counter(primes).items():
        multiples = found
        for _ in range(repeats):
            multiples = [divisor * prime for divisor in multiples if divisor * prime <= limit]
            found += multiples
            if len(found) > most:
                raise TooMany(f"a product of the layer's sizes has over {most:,} divisors, too many to list")
    return tuple(sorted(found))


def largest_divisor(primes: Iterable[int], limit: int) -> int:
    """The largest product of some of these primes that does not pass `limit`. It may raise `TooMany`."""
    # Each half of the primes has about the square root of the products that they all have.
    halves: tuple[Counter[int], Counter[int]] = Counter(), Counter()
    for prime, repeats in Counter(primes).most_common():
        min(halves, key=lambda half: math.prod(count + 1 for count in half.values()))[prime] = repeats
    firsts, seconds = (divisors_up_to(half.elements(), limit) for half in halves)
    return max(first * seconds[bisect(seconds, limit // first) - 1] for first in firsts)
