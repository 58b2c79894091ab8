"""Prime factors and divisors of loop sizes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

_TRIAL_DIVISION_LIMIT = 1000


@lru_cache(maxsize=4096)
def prime_factors(number: int) -> tuple[int, ...]:
    """A number's primes in rising order, with repeats."""
    factors: list[int] = []
    for candidate in range(2, _TRIAL_DIVISION_LIMIT):
        if candidate * candidate > number:
            return (*factors, number) if number > 1 else tuple(factors)
        while number % candidate == 0:
            factors.append(candidate)
            number //= candidate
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


def divisors_up_to(primes: Iterable[int], limit: int) -> tuple[int, ...]:
    """The products of some of these primes that do not pass `limit`, in rising order."""
    found = [1]
    for prime, repeats in Counter(primes).items():
        powers = [prime**power for power in range(repeats + 1)]
        found = [divisor * power for divisor in found for power in powers if divisor * power <= limit]
    return tuple(sorted(found))
