"""How long each tensor stays in place: every level's loop order, and reuse carried through levels."""

from __future__ import annotations

import math
from dataclasses import dataclass

import pulp

from cosa_lattice.milp.formulation import Binary, Index, is_one
from cosa_lattice.scheduling.data.workload import Tensor, is_plain
from cosa_lattice.scheduling.formulations.common.loop_order import Conditions, Gains, LevelOrder, distinct
from cosa_lattice.scheduling.formulations.common.tiling import Tiling
from cosa_lattice.scheduling.formulations.true_cost.variables.multicast import distinct_tiles


@dataclass(frozen=True, eq=False)
class Stay:
    """The binary `on`, which is 1 if no loop of a level moves a tensor, and a level beneath gains by that.

    One of `fetchers` is 1 if a level beneath does. `moving` and `free` are the level's dimensions that index
    the tensor, and that do not. One of `anchors` is 1 if a free loop cannot move into the level beneath.
    """

    index: Index
    order: LevelOrder
    on: pulp.LpVariable
    fetchers: list[Binary]
    moving: list[str]
    free: list[str]
    anchors: list[Binary]


@dataclass(frozen=True, eq=False)
class CarriedReuse:
    """The reuse that a tensor gets from the levels further out, which reaches it only while it `stays`."""

    index: Index
    log_reuse: pulp.LpVariable
    log_outer: pulp.LpAffineExpression
    log_most: float
    stays: Binary


class Reuse:
    """The loop orders, and for each tensor and level the logarithm of the steps that it stays in place for.

    With `break_symmetry`, mappings that differ only in which side of a level a loop is on are searched once.
    A level's first loop can move into the level beneath at no cost, unless it moves a tensor kept there,
    makes tiles coincide, or is constrained. So some best mapping has each first loop anchored in such a way.
    """

    def __init__(self, tiling: Tiling, *, break_symmetry: bool) -> None:
        self._tiling, self._space, self._break_symmetry = tiling, tiling.space, break_symmetry
        tensors, depth = tiling.space.workload.tensors, tiling.space.depth
        self.distinct_tiles = {
            (tensor.name, i): distinct_tiles(tiling, tensor, i) for tensor in tensors for i in range(depth)
        }
        self.stays: list[Stay] = []
        self.carried: list[CarriedReuse] = []
        self.orders: list[LevelOrder] = []
        self._stays_at: dict[tuple[str, int], Binary] = {}
        # Whether a level's order matters depends on the levels beneath it.
        for index in reversed(range(depth)):
            self.orders.insert(0, self._order(index))
            for tensor in tensors if index else ():
                self._add_stay(tensor, self.orders[0])
        self.log_reuse = {tensor.name: self._log_reuse(tensor) for tensor in tensors}
        self.competing = {i: competing for i in range(1, depth - 1) if (competing := self._competing(i))}
        """By level: tensors of which only one can be stationary, each with a binary for that."""

    def _fetchers(self, tensor: Tensor, index: int) -> list[Binary]:
        """Binaries, of which one is 1 if the loops of this level decide what some level fetches."""
        below = (tensor.name, index + 1)
        if index + 1 == self._space.depth:
            return []
        kept = [self._tiling.keep[below]] if self._space.may_keep(tensor, index + 1) else []
        return kept + ([self._stays_at[below]] if below in self._stays_at else [])

    def _anchors(self, dimension: str, index: int) -> list[Binary]:
        """Binaries, of which one is 1 if this loop cannot simply move into the level beneath."""
        space = self._space
        constrained = any(space.limits_loop(dimension, i) for i in (index, index + 1))
        # An instance's share of a window depends on which loops are beneath each mesh.
        shared_out = [
            each
            for each in space.workload.tensors
            if each is space.workload.output or space.most_instances[space.home(each)] > 1
        ]
        in_shared_window = any(
            dimension in dict(axis) and not is_plain(axis) for each in shared_out for axis in space.axes(each)
        )
        if not self._break_symmetry or constrained or in_shared_window or space.orders(index + 1):
            return [1]
        moved = [tensor for tensor in space.workload.tensors if dimension in tensor.dimensions]
        # A home holds all that it serves, wherever the loops are.
        tiled = [each for each in moved if space.may_keep(each, index + 1) and space.home(each) != index + 1]
        kept = [self._tiling.keep[each.name, index + 1] for each in tiled]
        return kept + [
            on for each in moved for on in self.distinct_tiles[each.name, index].coinciding(dimension)
        ]

    def _order(self, index: int) -> LevelOrder:
        space = self._space
        tensors = [tensor for tensor in space.workload.tensors if self._fetchers(tensor, index)]
        in_windows = {
            tensor.name: {name for axis in space.axes(tensor) if len(axis) > 1 for name, _ in axis}
            for tensor in tensors
        }

        def needs(gains: Gains) -> Conditions:
            gaining = [
                tensor
                for tensor in tensors
                if any(who == tensor.name or (not who and d in in_windows[tensor.name]) for who, d in gains)
            ]
            return [
                [on for tensor in gaining for on in self._fetchers(tensor, index)],
                [on for name in sorted({name for _, name in gains}) for on in self._anchors(name, index)],
            ]

        moves = {tensor.name: tensor.dimensions for tensor in tensors}
        sliding = frozenset(name for names in in_windows.values() for name in names)
        return LevelOrder(self._tiling, index, moves, sliding, needs)

    def _add_stay(self, tensor: Tensor, order: LevelOrder) -> None:
        fetchers, index = self._fetchers(tensor, order.index), (order.level, tensor.name)
        moving = [name for name in order.dimensions if name in tensor.dimensions]
        if not moving and any(map(is_one, fetchers)):
            self._stays_at[tensor.name, order.index] = 1
        elif fetchers:
            self._stays_at[tensor.name, order.index] = on = self._tiling.named.binary("stays", *index)
            free = [name for name in order.dimensions if name not in moving]
            anchors = distinct([anchor for name in free for anchor in self._anchors(name, order.index)])
            self.stays.append(Stay(index, order, on, fetchers, moving, free, anchors))

    def _log_reuse(self, tensor: Tensor) -> list[pulp.LpAffineExpression]:
        """For each level above a keeper: the run of loops, from its first outward, that leave it be."""
        runs: list[pulp.LpAffineExpression] = []
        for order in [order for order in self.orders if self._fetchers(tensor, order.index)]:
            own, stays = order.add_free_loops(tensor.name), self._stays_at.get((tensor.name, order.index))
            if stays is None or not len(runs[-1]):
                runs.append(own)
            elif is_one(stays):
                runs.append(own + runs[-1])
            else:
                index = (order.level, tensor.name)
                carried = self._tiling.named.continuous("carried_reuse", *index)
                self.carried.append(CarriedReuse(index, carried, runs[-1], self.log_most(tensor), stays))
                runs.append(own + carried)
        return runs

    def _competing(self, index: int) -> list[tuple[Tensor, Binary]]:
        """Tensors that the level beneath may keep, and no two of which one loop leaves in place."""
        competing: list[Tensor] = []
        for tensor in self._space.workload.tensors:
            apart = all(self._free(tensor).isdisjoint(self._free(other)) for other in competing)
            if apart and self._space.may_keep(tensor, index + 1) and len(self.log_reuse[tensor.name][index]):
                competing.append(tensor)
        if len(competing) < 2:
            return []
        chosen = self._tiling.named.choice(len(competing), "rests", self._tiling.levels[index])
        return list(zip(competing, chosen, strict=True))

    def _free(self, tensor: Tensor) -> set[str]:
        return {name for name in self._space.dimensions if name not in tensor.dimensions}

    def log_most(self, tensor: Tensor) -> float:
        """The logarithm of the most steps that the tensor can stay in place for."""
        return math.log(math.prod(max(self._space.sizes[name]) for name in self._free(tensor)))
