"""Each level's loop order, and the reuse that it gives."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping as Table

from cosa_lattice.scheduling.formulation.builder import H, Linear, is_one, log, total
from cosa_lattice.scheduling.formulation.tiling import Tiling, Values, value_of
from cosa_lattice.scheduling.orders import patterns


class LevelOrder:
    """One binary for each pattern. `moves` gives, for the tensors that matter, the dimensions that move them."""

    def __init__(
        self, tiling: Tiling, index: int, moves: Table[str, frozenset[str]], sliding: frozenset[str] = frozenset()
    ) -> None:
        self.tiling, self.index = tiling, index
        space = tiling.space
        self.dimensions = [name for name in space.dimensions if tiling.largest[name, (index, "temporal")] > 1]
        alike = defaultdict(list)
        for pattern in patterns(self.dimensions, moves, sliding, space.orders(index)):
            alike[pattern.free, pattern.absent].append(pattern)
        builder, level, slot = tiling.builder, tiling.names[index], (index, "temporal")
        chosen = builder.one_of(len(alike), "order", level)
        self.choices = [(group[0], on) for group, on in zip(alike.values(), chosen, strict=True)]
        self.variants = []
        fallback = min((pattern for pattern, _ in self.choices), key=lambda pattern: len(pattern.absent))
        for group, on in zip(alike.values(), chosen, strict=True):
            firsts = [on] if len(group) == 1 else [builder.variable("first_loop", level, each.slides) for each in group]
            self.variants += zip(group, firsts, strict=True)
            if len(group) > 1:
                builder.equal(total(firsts), on, "one_first_loop", level)
            if H("present") and group[0] is not fallback and fallback.absent <= group[0].absent:
                useful = {name for _, name in group[0].free} | {each.slides for each in group if each.slides}
                builder.at_least(tiling.primes_in(sorted(useful), slot), on, "order_matters", level)
        for name in self.dimensions:
            if excluding := [on for pattern, on in self.choices if name in pattern.absent]:
                tiling.forbid(name, (index, "temporal"), total(excluding), "prescribed_order")

    def log_free_loops(self, tensor: str) -> Linear:
        """The innermost loops of this level that leave the tensor in place."""
        tiling, parts = self.tiling, []
        for name in self.dimensions:
            freeing = [on for pattern, on in self.choices if (tensor, name) in pattern.free]
            loop = tiling.log_loop(name, self.index, "temporal")
            if len(freeing) == len(self.choices):
                parts.append(loop)
            elif freeing:
                where = (tiling.names[self.index], tensor, name)
                largest = log(tiling.largest[name, (self.index, "temporal")])
                parts.append(tiling.builder.variable("free_loop", *where, high=largest))
                tiling.builder.at_most(parts[-1], loop, "free_loop", *where, "size")
                tiling.builder.at_most(parts[-1], largest * total(freeing), "free_loop", *where, "order")
        return total(parts)

    def starts_with(self, dimension: str) -> list[Linear]:
        return [on for pattern, on in self.variants if pattern.slides == dimension]

    def order(self, values: Values) -> tuple[str, ...]:
        return max(self.variants, key=lambda variant: 1 if is_one(variant[1]) else values[variant[1].name])[0].order
