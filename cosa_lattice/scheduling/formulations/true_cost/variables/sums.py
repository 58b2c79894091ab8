"""Sums of quantities whose logarithms are linear, and counts that are rounded up.

With T for the logarithm of a total, `sum of exp(x - T) <= 1` is convex in the summands' logarithms x, and
each summand's share lies between 0 and 1 whatever the size of the layer.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import log

import pulp

from cosa_lattice.milp.formulation import Binary, Index, Linear, NamedProblem
from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.formulations.common.hardware import Figure

PERCENT = 100
LEAST_SHARE = 1e-8
"""A share that is too small to draw a row for."""
LOWEST_LOG_SHARE = -100.0


@dataclass(frozen=True, eq=False)
class Summand:
    """A quantity that counts while `on` is 1, and is then at least `low`. It never passes `high`.

    `value` reads it from the cost of a mapping.
    """

    index: Index
    log_value: Linear
    low: float
    high: float
    on: Binary
    value: Callable[[Cost], float]

    @classmethod
    def constant(cls, index: Index, value: float) -> Summand:
        """A quantity that is the same in every mapping."""
        return cls(index, log(value), value, value, 1, lambda _: value)


@dataclass(frozen=True, eq=False)
class Portion:
    """A summand's share of its total, in per cent and as a logarithm. While it is off, both are 0."""

    summand: Summand
    percent: pulp.LpVariable
    log_share: pulp.LpVariable


class Sum:
    """Summands that add up to at most `exp(log_total)`, which is never below `floor`.

    A lone summand is compared with the total itself, and needs no portion. That is not so where the summands
    get only a part of the total, which other variables decide: `room` is then that part, in per cent.
    """

    def __init__(
        self,
        named: NamedProblem,
        family: str,
        index: Index,
        summands: Sequence[Summand],
        log_total: Linear,
        floor: float,
        room: Linear | None = None,
    ) -> None:
        self._named, self.family, self.index, self.room = named, family, index, room
        self.summands, self.log_total, self.floor = summands, log_total, floor
        is_lone = len(summands) == 1 and room is None
        self.portions = [] if is_lone else [self._portion(each) for each in summands]
        self.extra_portions: list[Portion] = []
        """Shares of the total that cuts speak of, and that are not added up."""

    def portion(self, summand: Summand) -> Portion:
        """The share of a summand, or of some other quantity."""
        for portion in self.portions + self.extra_portions:
            if portion.summand is summand:
                return portion
        self.extra_portions.append(self._portion(summand))
        return self.extra_portions[-1]

    def _portion(self, summand: Summand) -> Portion:
        named, index = self._named, summand.index
        percent = named.continuous(f"{self.family}_percent", *index, high=PERCENT)
        log_share = named.continuous(f"{self.family}_log_share", *index, low=LOWEST_LOG_SHARE, high=0)
        return Portion(summand, percent, log_share)


class Capacity(Sum):
    """The bits of the tiles at a level, which add up to at most the level's `bits`."""

    def __init__(self, named: NamedProblem, level: str, tiles: Sequence[Summand], bits: Figure) -> None:
        super().__init__(named, "capacity", (level,), tiles, bits.log((level,)), bits.low)
        self.bits = bits


@dataclass(frozen=True, eq=False)
class WholeNumber:
    """The logarithm of a count that is rounded up. It is continuous, until a search rules out fractions."""

    family: str
    index: Index
    log_value: pulp.LpVariable
    low: float
    high: float

    @classmethod
    def new(cls, named: NamedProblem, family: str, index: Index, low: float, high: float) -> WholeNumber:
        """Makes the variable."""
        log_value = named.continuous(f"log_{family}", *index, low=log(low), high=log(high))
        return cls(family, index, log_value, low, high)
