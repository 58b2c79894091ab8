"""The visits to an output word after its first, which alone have a partial sum to read."""

from __future__ import annotations

from dataclasses import dataclass
from math import log

import pulp

from cosa_lattice.milp.formulation import Binary, Index, Linear, NamedProblem


@dataclass(frozen=True, eq=False)
class Revisits:
    """Of m visits to each output word, all but the first: a fraction `1 - 1/m`.

    Its logarithm is concave in that of m, so chords bound it from below. `on` is 0 where there is one visit
    only, or fewer than `least`. There are never more than `most`.
    """

    index: Index
    log_visits: pulp.LpAffineExpression
    kept: Binary
    on: pulp.LpVariable
    log_fraction: pulp.LpVariable
    least: float
    most: float

    @classmethod
    def new(
        cls,
        named: NamedProblem,
        index: Index,
        log_visits: pulp.LpAffineExpression,
        kept: Binary,
        least: float,
        most: float,
    ) -> Revisits:
        """Makes the two variables."""
        on = named.binary("revisited", *index)
        fraction = named.continuous("log_revisits", *index, low=log_fraction(least), high=0)
        return cls(index, log_visits, kept, on, fraction, least, max(most, 2 * least))


def log_fraction(visits: float) -> float:
    """The logarithm of the fraction of visits that are not the first."""
    return log(1 - 1 / visits)


def chord_slope(left: float, right: float) -> float:
    """The slope of the chord of `log_fraction` between two numbers of visits, against their logarithm."""
    return (log_fraction(right) - log_fraction(left)) / log(right / left)


def chord(left: float, right: float, log_visits: Linear) -> Linear:
    """The value of that chord."""
    return log_fraction(left) + chord_slope(left, right) * (log_visits - log(left))
