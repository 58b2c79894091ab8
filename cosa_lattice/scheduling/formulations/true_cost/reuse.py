"""How long each tensor stays in place: every level's loop order, and reuse carried through levels."""

from __future__ import annotations

import math

from cosa_lattice.scheduling.data.workload import Tensor
from cosa_lattice.scheduling.formulations.common import windows
from cosa_lattice.scheduling.formulations.common.builder import Linear, distinct, is_one, log, total
from cosa_lattice.scheduling.formulations.common.loop_order import LevelOrder
from cosa_lattice.scheduling.formulations.common.tiling import Tiling


class Reuse:
    """With `canonical`, mappings that differ only in which side of a level a loop is on are searched once.

    A level's first loop can move into the level beneath at no cost, unless it moves a tensor kept there,
    makes tiles coincide, or is constrained. So some best mapping has each first loop anchored in such a way.
    """

    def __init__(self, tiling: Tiling, *, canonical: bool) -> None:
        self._tiling, self._canonical = tiling, canonical
        space = tiling.space
        self.fanouts = {
            (tensor.name, index): windows.fanout(tiling, tensor, index)
            for tensor in space.workload.tensors
            for index in range(space.depth)
        }
        self._stays: dict[tuple[str, int], Linear] = {}
        self.orders: list[LevelOrder] = []
        for index in reversed(range(space.depth)):
            self.orders.insert(0, self._order(index))
            for tensor in space.workload.tensors if index else ():
                self._add_stay(tensor, self.orders[0])
        self.log_free = {tensor.name: self._log_free_loops(tensor) for tensor in space.workload.tensors}
        self.contested = False
        self._one_tensor_rests()

    def _seen_by(self, tensor: Tensor, index: int) -> list[Linear]:
        """Switches, of which one is on if the loops of this level decide what some level fetches."""
        if index + 1 == self._tiling.space.depth:
            return []
        kept = [self._tiling.keep[tensor.name, index + 1]] if self._tiling.may_keep(tensor, index + 1) else []
        return kept + (
            [self._stays[tensor.name, index + 1]] if (tensor.name, index + 1) in self._stays else []
        )

    def _anchors(self, dimension: str, index: int) -> list[Linear]:
        """Switches, of which one is on if this loop cannot simply move into the level beneath."""
        tiling, space = self._tiling, self._tiling.space
        free = (1, max(space.sizes[dimension]))
        constrained = any(space.factor_range(dimension, at, "temporal") != free for at in (index, index + 1))
        shifts_share = any(
            dimension in dict(axis) and not windows.is_plain(axis)
            for axis in space.axes(space.workload.output)
        )
        if not self._canonical or constrained or shifts_share or space.orders(index + 1):
            return [1]
        moved = [tensor for tensor in space.workload.tensors if dimension in tensor.dimensions]
        kept = [tiling.keep[tensor.name, index + 1] for tensor in moved if tiling.may_keep(tensor, index + 1)]
        return kept + [
            on for tensor in moved for on in self.fanouts[tensor.name, index].coinciding.get(dimension, [])
        ]

    def _order(self, index: int) -> LevelOrder:
        space = self._tiling.space
        tensors = [tensor for tensor in space.workload.tensors if self._seen_by(tensor, index)]
        windowed = {
            tensor.name: {name for axis in space.axes(tensor) if len(axis) > 1 for name, _ in axis}
            for tensor in tensors
        }
        sliding = frozenset(name for names in windowed.values() for name in names)

        def needs(gains: set[tuple[str | None, str]]) -> list[list[Linear]]:
            gaining = [
                t
                for t in tensors
                if any(who == t.name or (not who and d in windowed[t.name]) for who, d in gains)
            ]
            return [
                [on for tensor in gaining for on in self._seen_by(tensor, index)],
                [on for name in sorted({name for _, name in gains}) for on in self._anchors(name, index)],
            ]

        return LevelOrder(
            self._tiling, index, {tensor.name: tensor.dimensions for tensor in tensors}, sliding, needs
        )

    def _add_stay(self, tensor: Tensor, order: LevelOrder) -> None:
        """A binary that is on if no loop of this level moves the tensor, and a level beneath gains by it."""
        tiling, builder, index = self._tiling, self._tiling.builder, order.index
        seen_by, slot, where = self._seen_by(tensor, index), order.slot, (tiling.names[index], tensor.name)
        moving = [name for name in order.dimensions if name in tensor.dimensions]
        if not seen_by:
            return
        if not moving and any(map(is_one, seen_by)):
            self._stays[tensor.name, index] = 1
            return
        self._stays[tensor.name, index] = stays = builder.binary("stays", *where)
        builder.implies(stays, seen_by, "stay_matters", *where)
        for on in [1] if any(map(is_one, seen_by)) else seen_by:
            builder.at_least(tiling.primes_in(moving, slot), on - stays, "tensor_moves", *where)
        for name in moving:
            tiling.forbid(name, slot, stays, "tensor_stays")
        resting = [name for name in order.dimensions if name not in moving]
        anchors = distinct([on for name in resting for on in self._anchors(name, index)])
        for name in resting if not any(map(is_one, anchors)) else ():
            tiling.forbid(name, slot, stays - total(anchors), "loop_sinks")

    def _one_tensor_rests(self) -> None:
        """Of a level's tensors that no one loop spares together, only one stays in place."""
        tiling, builder = self._tiling, self._tiling.builder
        for index in range(1, tiling.space.depth - 1):
            rivals: list[Tensor] = []
            for tensor in tiling.space.workload.tensors:
                apart = all(self._sparing(tensor).isdisjoint(self._sparing(other)) for other in rivals)
                if apart and tiling.may_keep(tensor, index + 1) and len(self.log_free[tensor.name][index]):
                    rivals.append(tensor)
            if len(rivals) > 1:
                self.contested = True
                chosen = builder.one_of(len(rivals), "rests", tiling.names[index])
                for tensor, rests in zip(rivals, chosen, strict=True):
                    free, where = self.log_free[tensor.name][index], (tiling.names[index], tensor.name)
                    builder.at_most(free, self._log_most_reuse(tensor) * rests, "rests", *where)

    def _sparing(self, tensor: Tensor) -> set[str]:
        return {name for name in self._tiling.space.dimensions if name not in tensor.dimensions}

    def _log_most_reuse(self, tensor: Tensor) -> float:
        return log(math.prod(max(self._tiling.space.sizes[name]) for name in self._sparing(tensor)))

    def _log_free_loops(self, tensor: Tensor) -> list[Linear]:
        """For each level above a keeper: the run of loops, from its first, that leaves the tensor be."""
        tiling, builder = self._tiling, self._tiling.builder
        free: list[Linear] = []
        most = self._log_most_reuse(tensor)
        for order in [order for order in self.orders if self._seen_by(tensor, order.index)]:
            where, stays = (
                (tiling.names[order.index], tensor.name),
                self._stays.get((tensor.name, order.index)),
            )
            own = order.log_free_loops(tensor.name)
            if stays is None or not len(free[-1]):
                free.append(own)
            elif is_one(stays):
                free.append(own + free[-1])
            else:
                carried = builder.variable("carried_reuse", *where)
                builder.at_most(carried, free[-1], "carried_reuse", *where, "size")
                builder.at_most(carried, most * stays, "carried_reuse", *where, "stays")
                free.append(own + carried)
        return free
