"""The variables that choose one level's loop order, among the few orders worth having."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable
from collections.abc import Mapping as Table
from dataclasses import dataclass

import pulp

from cosa_lattice.milp.formulation import Binary, Linear, Values, value_of
from cosa_lattice.scheduling.formulations.common.tiling import Tiling
from cosa_lattice.scheduling.mapspace.loop_orders import Pattern, patterns
from cosa_lattice.scheduling.mapspace.space import Slot

Gains = set[tuple[str | None, str]]
"""What an order gains: (tensor, dimension) for a free loop, and (None, dimension) for a sliding one."""
Conditions = list[list[Binary]]
"""A condition that holds if one binary of each list is 1."""


@dataclass(frozen=True, eq=False)
class OrderOption:
    """The loop orders that have the same free loops, and the binary `on` that chooses them.

    `first_loops` tells them apart by the loop that slides a window. An option is `avoidable` if the level's
    fallback order could stand in for it, and is then worth choosing only under the conditions in `needs`.
    """

    on: Binary
    first_loops: list[tuple[Pattern, Binary]]
    avoidable: bool
    needs: Conditions

    @property
    def pattern(self) -> Pattern:
        """One of the orders. All have its free and absent loops."""
        return self.first_loops[0][0]

    @property
    def gains(self) -> Gains:
        """What any of the orders gains."""
        return _gains([pattern for pattern, _ in self.first_loops])


@dataclass(frozen=True, eq=False)
class FreeLoop:
    """A loop that leaves a tensor in place under some orders. `log_size` is 0 unless one of `orders` is 1."""

    tensor: str
    dimension: str
    log_size: pulp.LpVariable
    orders: list[Binary]


class LevelOrder:
    """One level's loop order, as a choice among options.

    `moves` gives the dimensions that move each tensor that matters, and `sliding` those that slide a window.
    `needs` says under which conditions an order's gains are worth having.
    """

    def __init__(
        self,
        tiling: Tiling,
        index: int,
        moves: Table[str, frozenset[str]],
        sliding: frozenset[str] = frozenset(),
        needs: Callable[[Gains], Conditions] = lambda gains: [],
    ) -> None:
        self._tiling, self.index, self.level = tiling, index, tiling.levels[index]
        self.slot: Slot = (index, "temporal")
        self.dimensions = [name for name in tiling.space.dimensions if tiling.largest[name, self.slot] > 1]
        self.free_loops: list[FreeLoop] = []
        alike = defaultdict(list)
        for pattern in patterns(
            self.dimensions, moves, sliding, tiling.space.orders(index), tiling.iterations
        ):
            alike[pattern.free, pattern.absent].append(pattern)
        groups = [(group, needs(_gains(group))) for group in alike.values()]
        # Where no order gains anything, only this one is searched.
        fallback, _ = min(groups, key=lambda each: (len(each[0][0].absent), not all(each[1])))

        def avoidable(group: list[Pattern]) -> bool:
            return group is not fallback and fallback[0].absent <= group[0].absent

        groups = [(group, needed) for group, needed in groups if all(needed) or not avoidable(group)]
        chosen = tiling.named.choice(len(groups), "order", self.level)
        self.options = [
            OrderOption(on, self._first_loops(group, on), avoidable(group), needed)
            for (group, needed), on in zip(groups, chosen, strict=True)
        ]
        self.patterns = [each for option in self.options for each in option.first_loops]
        """Every order, with the binary that chooses it."""

    def _first_loops(self, group: list[Pattern], on: Binary) -> list[tuple[Pattern, Binary]]:
        if len(group) == 1:
            return [(group[0], on)]
        return [(each, self._tiling.named.binary("first_loop", self.level, each.slides)) for each in group]

    def add_free_loops(self, tensor: str) -> pulp.LpAffineExpression:
        """The logarithm of this level's innermost loops that leave the tensor in place. Call it once."""
        tiling = self._tiling
        parts: list[Linear] = []
        for name in self.dimensions:
            orders = [option.on for option in self.options if (tensor, name) in option.pattern.free]
            if len(orders) == len(self.options):
                parts.append(tiling.log_loop(name, *self.slot))
            elif orders:
                largest = math.log(tiling.largest[name, self.slot])
                log_size = tiling.named.continuous("free_loop", self.level, tensor, name, high=largest)
                self.free_loops.append(FreeLoop(tensor, name, log_size, orders))
                parts.append(log_size)
        return pulp.lpSum(parts)

    def starts_with(self, dimension: str) -> list[Binary]:
        """The binaries of the orders whose first loop slides a window along this dimension."""
        return [on for pattern, on in self.patterns if pattern.slides == dimension]

    def order(self, values: Values) -> tuple[str, ...]:
        """The order that a solution chooses, innermost first."""
        return next(pattern.order for pattern, on in self.patterns if round(value_of(on, values)))


def distinct(binaries: list[Binary]) -> list[Binary]:
    """Each of the binaries once."""
    return list({id(each): each for each in binaries}.values())


def _gains(group: list[Pattern]) -> Gains:
    return {*group[0].free, *((None, pattern.slides) for pattern in group if pattern.slides)}
