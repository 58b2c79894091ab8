"""CoSA's formulation (Huang et al., ISCA 2021): a binary for each prime factor, and a proxy for cost."""

from __future__ import annotations

import math
from itertools import dropwhile

from cosa_lattice.scheduling.data.constraints import CapacityShare, Constraint, Keep
from cosa_lattice.scheduling.data.mapping import Loop, Mapping
from cosa_lattice.scheduling.data.workload import Tensor
from cosa_lattice.scheduling.formulations.common import windows
from cosa_lattice.scheduling.formulations.common.builder import Builder, Linear, log, total
from cosa_lattice.scheduling.formulations.common.fanout import loops_fit_fanouts, macs_in_use_are_in_range
from cosa_lattice.scheduling.formulations.common.loop_order import LevelOrder
from cosa_lattice.scheduling.formulations.common.tiling import Tiling, Values
from cosa_lattice.scheduling.mapspace.effort import Effort
from cosa_lattice.scheduling.mapspace.partial_mapping import PartialMapping
from cosa_lattice.scheduling.mapspace.space import Mapspace

Weights = tuple[float, float, float]


class Cosa:
    """`space` is the user's, with CoSA's own rules added: who keeps what, and in which shares."""

    def __init__(self, space: Mapspace, weights: Weights, effort: Effort | None = None) -> None:
        self.space = space = space.under([*space.constraints, *_fixed_keeps_and_shares(space)])
        self.weights = weights
        self.builder = Builder("cosa")
        self.tiling = Tiling(self.builder, space, effort or Effort(), binary=True)
        self._global = next((index for index in range(space.depth) if space.fanout(index) > 1), 0)
        self._related = {tensor.name: _related(space, tensor) for tensor in space.workload.tensors}
        moves = {name: frozenset(dimensions) for name, dimensions in self._related.items()}
        self._orders = [
            LevelOrder(self.tiling, index, moves if index == self._global else {})
            for index in range(space.depth)
        ]

        loops_fit_fanouts(self.tiling)
        macs_in_use_are_in_range(self.tiling)
        self._tiles_fit_shares()
        self.builder.problem.setObjective(self._weigh(self._utilisation(), self._compute(), self._traffic()))

    def _weigh(self, utilisation: Linear, compute: Linear, traffic: Linear) -> Linear:
        for_utilisation, for_compute, for_traffic = (weight / log(2) for weight in self.weights)
        return -for_utilisation * utilisation + for_compute * compute + for_traffic * traffic

    def _tiles_fit_shares(self) -> None:
        for index, level in enumerate(self.space.accelerator.levels):
            for tensor in self.space.workload.tensors:
                if level.usable_bits is not None and self.tiling.may_keep(tensor, index):
                    windows.tile_fits(self.tiling, tensor, index, windows.tile(self.tiling, tensor, index))

    def _utilisation(self) -> Linear:
        depth = self.space.depth
        return total(
            self.tiling.log_loops(self._related[tensor.name], range(index, depth))
            for tensor in self.space.workload.tensors
            for index in range(self._global + 1, depth)
            if self.tiling.may_keep(tensor, index)
        )

    def _compute(self) -> Linear:
        return self.tiling.log_loops(self.space.dimensions, range(self.space.depth), ["temporal"])

    def _traffic(self) -> Linear:
        tiling, top = self.tiling, self._global
        return total(
            tiling.log_loops(related, range(top + 1, self.space.depth))
            + tiling.log_loops(related, range(top, top + 1), ["spatial"])
            + tiling.log_loops(self.space.dimensions, range(top + 1), ["temporal"])
            - self._orders[top].log_free_loops(tensor)
            for tensor, related in self._related.items()
        )

    def value(self, mapping: Mapping) -> float:
        """The objective, worked out from a mapping alone."""
        top, levels, dimensions = self._global, mapping.levels, tuple(self.space.sizes)
        utilisation = traffic = 1
        for tensor, related in self._related.items():
            inside = [mapping.extents(index, dimensions) for index in range(top + 1, len(levels) + 1)]
            tiles = [math.prod(extents[name] for name in related) for extents in inside]
            kept = [
                tile for tile, level in zip(tiles, levels[top + 1 :], strict=False) if tensor in level.keeps
            ]
            utilisation *= math.prod(kept)
            loops = _from_first_related(levels[top].temporal, related)
            loops += [loop for level in levels[:top] for loop in level.temporal]
            traffic *= tiles[0] * math.prod(levels[top].spatial.get(name, 1) for name in related)
            traffic *= math.prod(loop.size for loop in loops)
        return float(self._weigh(log(utilisation), log(mapping.steps), log(traffic)))

    def draft(self, values: Values) -> PartialMapping:
        orders = [order.order(values) for order in self._orders]
        return PartialMapping(self.tiling.factors(values), orders, self.tiling.keeps(values))


def _from_first_related(loops: tuple[Loop, ...], related: list[str]) -> list[Loop]:
    return list(dropwhile(lambda loop: loop.dimension not in related, loops))


def _related(space: Mapspace, tensor: Tensor) -> list[str]:
    """The dimensions that index a tensor. As in the paper, a filter's do not count for a window."""
    output = space.workload.output.dimensions
    names = []
    for axis in tensor.axes:
        names += [name for name, _ in axis if name in output] or [name for name, _ in axis]
    return [name for name in names if name in space.dimensions]


def _fixed_keeps_and_shares(space: Mapspace) -> list[Constraint]:
    """Each level keeps what it can, in equal shares of whatever the user has not shared out."""
    rules: list[Constraint] = []
    for index, level in enumerate(space.accelerator.levels):
        kept = _kept(space, index)
        free = [tensor for tensor in space.workload.tensors if len(space.keep_choices(tensor, index)) == 2]
        rules += [Keep(level.name, tensor.name, tensor in kept) for tensor in free]
        given = [space.share(tensor, index) for tensor in kept]
        if level.usable_bits is not None and len(kept) > 1:
            left = max(1e-12, 1 - sum(share or 0 for share in given))
            scale = max(1.0, sum(share or 0 for share in given))
            for tensor, share in zip(kept, given, strict=True):
                rules.append(
                    CapacityShare(
                        level.name, tensor.name, share / scale if share else left / given.count(None)
                    )
                )
    return rules


def _kept(space: Mapspace, index: int) -> list[Tensor]:
    """All that is not bypassed, but for those that would leave a share too small for one word."""
    kept = [tensor for tensor in space.workload.tensors if space.keep_choices(tensor, index) == {True}]
    usable = space.accelerator.levels[index].usable_bits
    for tensor in space.workload.tensors:
        widest = max(space.bits(each, index) for each in [*kept, tensor])
        if len(space.keep_choices(tensor, index)) == 2 and (
            usable is None or usable >= widest * (len(kept) + 1)
        ):
            kept.append(tensor)
    return kept
