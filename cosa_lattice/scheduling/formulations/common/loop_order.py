"""One level's loop order, as a choice among patterns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from collections.abc import Mapping as Table

from cosa_lattice.scheduling.formulations.common.builder import Linear, log, total
from cosa_lattice.scheduling.formulations.common.tiling import Tiling, Values, value_of
from cosa_lattice.scheduling.mapspace.loop_orders import Pattern, patterns
from cosa_lattice.scheduling.mapspace.space import Slot

Gains = set[tuple[str | None, str]]
"""What an order gains: (tensor, dimension) for a free loop, and (None, dimension) for a sliding one."""


class LevelOrder:
    """One binary for each set of free loops. `moves` gives the dimensions that move each tensor that matters.

    `needs` says when an order's gains are worth having: one switch of each list must be on. Otherwise one
    fallback order is taken, so that orders which tie are not searched apart.
    """

    def __init__(
        self,
        tiling: Tiling,
        index: int,
        moves: Table[str, frozenset[str]],
        sliding: frozenset[str] = frozenset(),
        needs: Callable[[Gains], list[list[Linear]]] = lambda gains: [],
    ) -> None:
        self._tiling, self.index = tiling, index
        self.slot: Slot = (index, "temporal")
        self.dimensions = [name for name in tiling.space.dimensions if tiling.largest[name, self.slot] > 1]
        alike = defaultdict(list)
        for pattern in patterns(self.dimensions, moves, sliding, tiling.space.orders(index), tiling.effort):
            alike[pattern.free, pattern.absent].append(pattern)
        groups = [(group, needs(_gains(group))) for group in alike.values()]
        fallback, _ = min(groups, key=lambda each: (len(each[0][0].absent), not all(each[1])))

        def replaceable(group: list[Pattern]) -> bool:
            return group is not fallback and fallback[0].absent <= group[0].absent

        groups = [(group, needed) for group, needed in groups if all(needed) or not replaceable(group)]
        chosen = tiling.builder.one_of(len(groups), "order", tiling.names[index])
        self._choices = [(group[0], on) for (group, _), on in zip(groups, chosen, strict=True)]
        self.variants: list[tuple[Pattern, Linear]] = []
        for (group, needed), on in zip(groups, chosen, strict=True):
            self._choose_first_loop(group, on)
            if replaceable(group):
                self._order_must_gain(group, needed, on)
        self._obey_prescriptions()

    def _choose_first_loop(self, group: list[Pattern], on: Linear) -> None:
        builder, level = self._tiling.builder, self._tiling.names[self.index]
        firsts = [on]
        if len(group) > 1:
            firsts = [builder.binary("first_loop", level, pattern.slides) for pattern in group]
            builder.equal(total(firsts), on, "one_first_loop", level)
        self.variants += zip(group, firsts, strict=True)

    def _order_must_gain(self, group: list[Pattern], needed: list[list[Linear]], on: Linear) -> None:
        builder, level = self._tiling.builder, self._tiling.names[self.index]
        useful = sorted({name for _, name in _gains(group)})
        builder.at_least(self._tiling.primes_in(useful, self.slot), on, "order_gains", level)
        for switches in needed:
            builder.implies(on, switches, "order_matters", level)

    def _obey_prescriptions(self) -> None:
        for name in self.dimensions:
            if excluding := [on for pattern, on in self._choices if name in pattern.absent]:
                self._tiling.forbid(name, self.slot, total(excluding), "prescribed_order")

    def log_free_loops(self, tensor: str) -> Linear:
        """The innermost loops of this level that leave the tensor in place."""
        tiling, parts = self._tiling, []
        for name in self.dimensions:
            freeing = [on for pattern, on in self._choices if (tensor, name) in pattern.free]
            loop = tiling.log_loop(name, *self.slot)
            if len(freeing) == len(self._choices):
                parts.append(loop)
            elif freeing:
                where, largest = (
                    (tiling.names[self.index], tensor, name),
                    log(tiling.largest[name, self.slot]),
                )
                parts.append(tiling.builder.variable("free_loop", *where, high=largest))
                tiling.builder.at_most(parts[-1], loop, "free_loop", *where, "size")
                tiling.builder.at_most(parts[-1], largest * total(freeing), "free_loop", *where, "order")
        return total(parts)

    def starts_with(self, dimension: str) -> list[Linear]:
        return [on for pattern, on in self.variants if pattern.slides == dimension]

    def order(self, values: Values) -> tuple[str, ...]:
        return next(pattern.order for pattern, on in self.variants if value_of(on, values))


def _gains(group: list[Pattern]) -> Gains:
    return {*group[0].free, *((None, pattern.slides) for pattern in group if pattern.slides)}
