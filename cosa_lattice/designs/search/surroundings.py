"""What lies around the best design: the next step of each key, and the front of area against value."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from cosa_lattice.designs.options import DesignOptions
from cosa_lattice.designs.search.boxes import BoxSearch
from cosa_lattice.designs.search.choice import Choice
from cosa_lattice.designs.search.one_design import OneDesign, Verdict
from cosa_lattice.stopping import Deadline
from cosa_lattice.sweeps.grid import Grid

_FRONT_POINTS = 6
_FRONT_GAP = 0.05


class Step(NamedTuple):
    """The design that has the next value on one axis, if the grid has one, and its schedule."""

    axis: int
    design: int | None = None
    choice: Choice | None = None
    unsolved: bool = False


def next_steps(search: BoxSearch, best: Choice, deadline: Deadline) -> Iterator[Step]:
    """For each axis, the best design with the next larger value there, whatever limits that breaks."""
    table = search.space.table
    for axis in range(len(table.grid.axes)):
        places = table.places[best.index].copy()
        if (place := _next_place(table.grid, axis, places[axis])) is None:
            yield Step(axis)
            continue
        places[axis] = place
        yield _step_to(search, axis, int(np.ravel_multi_index(tuple(places), table.grid.lengths)), deadline)


def _step_to(search: BoxSearch, axis: int, index: int, deadline: Deadline) -> Step:
    """The design with its best schedule within the limit on cycles, or if it has none, without that limit."""
    options = replace(search.options, max_watts=None)
    for each in dict.fromkeys((options, replace(options, max_cycles=None))):
        verdict = OneDesign(search.space, index, each).settle(deadline)
        if _is_fit_to_show(verdict, options, deadline):
            return Step(axis, index, verdict.choice)
    return Step(axis, index, unsolved=verdict.bound < math.inf)


def _is_fit_to_show(verdict: Verdict, options: DesignOptions, deadline: Deadline) -> bool:
    """A schedule that lack of time left far from the best would mislead."""
    return verdict.is_near(options.gap) or (verdict.choice is not None and deadline.remaining == math.inf)


def _next_place(grid: Grid, axis: int, place: int) -> int | None:
    """The place of the next larger value on an axis. If it can, that is one in which nothing shrinks."""
    keys = [grid.variations[key] for key in grid.axes[axis]]
    sides = [[_sides(key.values[key.texts[at]]) for key in keys] for at in range(grid.lengths[axis])]
    sizes = [[*map(math.prod, own)] for own in sides]
    larger = [at for at, size in enumerate(sizes) if size > sizes[place]]

    def shrinks(at: int) -> bool:
        return any(map(operator.lt, chain(*sides[at]), chain(*sides[place])))

    return min(larger, key=lambda at: (shrinks(at), sizes[at]), default=None)


def _sides(value: float | tuple[int, int] | None) -> tuple[float, ...]:
    """A mesh's X and Y, or any other value alone. No limit is the largest."""
    return value if isinstance(value, tuple) else (math.inf if value is None else value,)


def sample_front(search: BoxSearch, best: Choice, deadline: Deadline) -> None:
    """Schedules the most promising design at each of a few areas, and offers it to the search."""
    space, state, area = search.space, search.state, search.space.table.area_mm2
    options = search.options
    # Whether a design is within a limit on power depends on the gap.
    options = options if options.max_watts else replace(options, gap=max(options.gap, _FRONT_GAP))
    designs = state.within_area[state.bounds[state.within_area] < math.inf]
    # Under `area` the best design is the front's smallest, and otherwise its largest.
    is_beyond = (
        area[designs] > area[best.index] if options.objective == "area" else area[designs] < area[best.index]
    )
    designs = designs[is_beyond & (area[designs] > 0)]
    if not len(designs):
        return
    ends = min(area[designs].min(), area[best.index]), max(area[designs].max(), area[best.index])
    edges = np.geomspace(*ends, _FRONT_POINTS + 1)[1:-1]
    bands = np.searchsorted(edges, area[designs])
    for band in np.unique(bands)[::-1]:
        if deadline.passed:
            return
        index = search.guide.most_promising(designs[bands == band])
        verdict = OneDesign(space, index, options).settle(deadline)
        state.raise_bound(index, verdict.bound)
        if _is_fit_to_show(verdict, options, deadline):
            state.offer(verdict.choice)
