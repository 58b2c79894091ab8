"""The variables that give tiles their size, with window axes such as `2*P + R`.

A window's width is no product of loops, so its logarithm is not linear. Instead each combination of its
extents is a case with a binary, which carries the exact width.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import pulp

from cosa_lattice.milp.formulation import Binary, Index, Linear
from cosa_lattice.scheduling.cost.offsets import positions_served
from cosa_lattice.scheduling.data.workload import Axis, Tensor, axis_width, is_plain
from cosa_lattice.scheduling.formulations.common.tiling import Tiling
from cosa_lattice.scheduling.mapspace.space import Slot

ITERATIONS_TO_PASS_OVER = 0.05
"""A case that becomes a variable counts as one step, and one that is only looked at as this."""


@dataclass(frozen=True)
class Slide:
    """The first loop above a level, under which successive tiles of a window overlap.

    The loop has this `size`, with `stride` tiles unrolled between its steps. It divides traffic by `saving`.
    """

    dimension: str
    size: int
    stride: int
    saving: float


class WindowCase(NamedTuple):
    """One combination of a window's extents, perhaps with a slide, and the binary that chooses it."""

    extents: dict[str, int]
    slide: Slide | None
    on: Binary


@dataclass(frozen=True, eq=False)
class Window:
    """A window axis under the loops in `slots`, as a choice among cases."""

    index: Index
    axis: Axis
    slots: list[Slot]
    cases: list[WindowCase]

    def log_width(self) -> pulp.LpAffineExpression:
        """The logarithm of the chosen case's width."""
        return pulp.lpSum([math.log(axis_width(self.axis, case.extents)) * case.on for case in self.cases])


@dataclass(frozen=True, eq=False)
class Tile:
    """What a level holds of a tensor if it keeps it."""

    tensor: Tensor
    level: int
    log_words: pulp.LpAffineExpression
    windows: list[Window]


SlideLister = Callable[[Axis, dict[str, int]], Iterable[Slide]]
"""Lists the slides under which tiles with these extents overlap along an axis."""


class Tiles:
    """The tiles of a model, and every window that has been given cases."""

    def __init__(self, tiling: Tiling) -> None:
        self._tiling = tiling
        self.tiles: list[Tile] = []
        self.windows: list[Window] = []

    def add(self, tensor: Tensor, level: int, slides: SlideLister | None = None) -> Tile:
        """A tensor's tile at a level. With `slides`, its windows get a case for each of those too."""
        space = self._tiling.space
        if 0 < level == space.home(tensor):
            self.tiles.append(Tile(tensor, level, self._log_words_at_home(tensor, level), []))
            return self.tiles[-1]
        slots, widths, windows = space.slots_from(level), [], []
        for axis in space.axes(tensor):
            if is_plain(axis):
                widths.append(self.log_width(axis, slots))
            else:
                cases = list(self._tile_cases(tensor, level, axis, slides))
                windows.append(self._window((self._tiling.levels[level], tensor.name), axis, slots, cases))
                widths.append(windows[-1].log_width())
        self.tiles.append(Tile(tensor, level, pulp.lpSum(widths), windows))
        return self.tiles[-1]

    def log_share(self, tensor: Tensor, level: int) -> pulp.LpAffineExpression:
        """The logarithm of the part of the output that one instance of a level ever holds."""
        space = self._tiling.space
        whole = [tile.log_words for tile in self.tiles if (tile.tensor, tile.level) == (tensor, 0)]
        parts = whole or [self.log_width(axis, space.slots) for axis in space.axes(tensor)]
        for above in range(level):
            inside = space.slots_from(above + 1)
            for axis in space.axes(tensor) if space.fanout(above) > 1 else ():
                together = self.log_width(axis, [*inside, (above, "spatial")])
                parts.append(self.log_width(axis, inside) - together)
        return pulp.lpSum(parts)

    def _log_words_at_home(self, tensor: Tensor, home: int) -> pulp.LpAffineExpression:
        """What an instance of a home serves depends on how its loops interleave with the meshes above it."""
        space, runs = self._tiling.space, [self._tiling.space.slots_from(home)]
        for above in reversed(range(home)):
            if space.fanout(above) > 1:
                runs += [[(above, "spatial")], []]
            runs[-1].append((above, "temporal"))
        in_time = [slot for run in runs[::2] for slot in run]
        return pulp.lpSum(
            [
                self.log_width(axis, in_time)
                if is_plain(axis)
                else self._log_served(tensor, home, axis, runs)
                for axis in space.axes(tensor)
            ]
        )

    def _log_served(self, tensor: Tensor, home: int, axis: Axis, runs: list[list[Slot]]) -> Linear:
        """A case for each way to spread the axis's dimensions over the runs, with a window for each run."""
        names, cases = [name for name, _ in axis], []
        for spreads in product(*(self._spreads(name, runs) for name in names)):
            self._tiling.iterations.take()
            cases.append([dict(zip(names, run, strict=True)) for run in zip(*spreads, strict=True)])
        index = (self._tiling.levels[home], tensor.name, axis[0][0])
        chosen = list(zip(cases, self._tiling.named.choice(len(cases), "window", *index), strict=True))
        for place, slots in enumerate(runs):
            self.windows.append(
                Window(index, axis, slots, [WindowCase(c[place], None, on) for c, on in chosen])
            )
        return pulp.lpSum([math.log(positions_served(axis, case)) * on for case, on in chosen])

    def _spreads(self, name: str, runs: list[list[Slot]]) -> list[tuple[int, ...]]:
        """The sizes that a dimension can have in each of the runs, which hold all its loops."""
        space, spreads = self._tiling.space, list[tuple[int, ...]]([()])
        for slots in runs:
            most = math.prod(self._tiling.largest[name, slot] for slot in slots)
            sizes = [size for size in space.extents(name) if size <= most]
            self._tiling.iterations.take(ITERATIONS_TO_PASS_OVER * len(spreads) * len(sizes))
            longer = ((*spread, size) for spread in spreads for size in sizes)
            spreads = [spread for spread in longer if space.divides(math.prod(spread), name)]
        return [spread for spread in spreads if math.prod(spread) in space.sizes[name]]

    def log_width(self, axis: Axis, slots: list[Slot]) -> pulp.LpAffineExpression:
        """The logarithm of an axis's width under the loops in `slots`."""
        tiling = self._tiling
        if is_plain(axis):
            return pulp.lpSum([tiling.log_loop(axis[0][0], *slot) for slot in slots])
        tiling.iterations.take(math.prod(len(tiling.space.extents(name)) for name, _ in axis))
        cases = ((extents, None) for extents in self._extents(axis, None))
        return self._window((tiling.levels[0], "width"), axis, slots, list(cases)).log_width()

    def _tile_cases(
        self, tensor: Tensor, level: int, axis: Axis, slides: SlideLister | None
    ) -> Iterator[tuple[dict[str, int], Slide | None]]:
        space, iterations = self._tiling.space, self._tiling.iterations
        limit = space.tile_limit(tensor, level) or math.inf
        must_fit = space.keep_choices(tensor, level) == {True}
        for extents in self._extents(axis, level):
            fits = axis_width(axis, extents) <= limit
            found: list[Slide | None] = [None] if fits or not must_fit else []
            iterations.take(len(found) + ITERATIONS_TO_PASS_OVER)
            for slide in slides(axis, extents) if fits and slides else ():
                iterations.take()
                found.append(slide)
            yield from ((extents, slide) for slide in found)

    def _extents(self, axis: Axis, level: int | None) -> Iterator[dict[str, int]]:
        """The extents that the axis's dimensions can have at a level, or anywhere."""
        space, options = self._tiling.space, {}
        for name, _ in axis:
            largest = math.inf if level is None else space.largest_extent(name, level)
            sizes = space.sizes[name] if level == 0 else space.extents(name)
            options[name] = [size for size in sizes if size <= largest]
        return (dict(zip(options, sizes, strict=True)) for sizes in product(*options.values()))

    def _window(
        self, owner: Index, axis: Axis, slots: list[Slot], cases: list[tuple[dict[str, int], Slide | None]]
    ) -> Window:
        index = (*owner, axis[0][0])
        chosen = self._tiling.named.choice(len(cases), "window", *index)
        with_binaries = [WindowCase(*case, on) for case, on in zip(cases, chosen, strict=True)]
        self.windows.append(Window(index, axis, slots, with_binaries))
        return self.windows[-1]
