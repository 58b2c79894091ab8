"""What lies around the best design: the next step of each key, and the front of area against value."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cosa_lattice.designs.search.boxes import BoxSearch
from cosa_lattice.designs.search.choice import Choice
from cosa_lattice.designs.search.one_design import OneDesign
from cosa_lattice.stopping import Deadline
from cosa_lattice.sweeps.grid import Grid

_FRONT_POINTS = 6
_FRONT_GAP = 0.05


class Step(NamedTuple):
    """The design that has the next value on one axis, if the grid has one, and its schedule."""

    axis: int
    design: int | None
    choice: Choice | None


def next_steps(search: BoxSearch, best: Choice, deadline: Deadline) -> Iterator[Step]:
    """For each axis, the best design with the next larger value there, whatever limits that breaks."""
    table = search.space.table
    for axis in range(len(table.grid.axes)):
        places = table.places[best.index].copy()
        sizes = _sizes(table.grid, axis)
        larger = [place for place, size in enumerate(sizes) if size > sizes[places[axis]]]
        if not larger:
            yield Step(axis, None, None)
            continue
        places[axis] = min(larger, key=sizes.__getitem__)
        index = int(np.ravel_multi_index(tuple(places), table.grid.lengths))
        yield Step(axis, index, at_its_best(search, index, deadline))


def at_its_best(search: BoxSearch, index: int, deadline: Deadline) -> Choice | None:
    """A design's best schedule within the limit on cycles, or if it has none, without that limit."""
    options = replace(search.options, max_watts=None)
    for each in dict.fromkeys((options, replace(options, max_cycles=None))):
        if choice := OneDesign(search.space, index, each).settle(deadline).choice:
            return choice
    return None


def _sizes(grid: Grid, axis: int) -> list[tuple[float, ...]]:
    """A sort key for each place on an axis. A mesh goes by its instances, and no limit is the largest."""
    keys = [grid.variations[key] for key in grid.axes[axis]]
    columns = ([key.values[text] for text in key.texts] for key in keys)
    return [
        tuple(
            math.inf if value is None else math.prod(value) if isinstance(value, tuple) else value
            for value in row
        )
        for row in zip(*columns, strict=True)
    ]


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
        choice, bound = OneDesign(space, index, options).settle(deadline)
        state.raise_bound(index, bound)
        state.offer(choice)
