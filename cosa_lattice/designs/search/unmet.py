"""Why no design meets the limits, and which comes nearest."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cosa_lattice.designs.knowledge.space import DesignSpace
from cosa_lattice.designs.options import DesignOptions
from cosa_lattice.designs.results import LimitName
from cosa_lattice.designs.search.boxes import BoxSearch
from cosa_lattice.designs.search.choice import Choice
from cosa_lattice.designs.search.one_design import OneDesign
from cosa_lattice.designs.search.state import SearchState
from cosa_lattice.scheduling.results import PJ_PER_JOULE
from cosa_lattice.stopping import Deadline

_MOST_TRIED = 200


class Unmet(NamedTuple):
    """The limit that rules all designs out, if one does; why, as a sentence; and the nearest design."""

    limit: LimitName | None
    reason: str
    nearest: Choice | None = None


def why_none(space: DesignSpace, options: DesignOptions, deadline: Deadline) -> Unmet:
    """The first of the limits on area, cycles and power that is proved to leave no design with those before.

    All of them together are known to leave none.
    """
    free = replace(options, max_area=None, max_cycles=None, max_watts=None)
    among = f" of {options.max_area:g} mm2 or less" if options.max_area else ""
    if not (options.max_cycles or options.max_watts):
        return _none_fits(space, options, among, deadline)
    by_time = _search(
        space, replace(free, max_area=options.max_area, objective="latency", per=None), deadline
    )
    if by_time.bound == math.inf:
        return _none_fits(space, options, among, deadline)
    in_time, most = by_time, options.max_cycles or math.inf
    if options.max_watts and not (by_time.best and by_time.best.cycles <= most):
        in_time = _search(space, replace(options, max_watts=None, objective="latency"), deadline)
    if options.max_cycles and (in_time.bound == math.inf or not options.max_watts):
        found = f"; the fastest that was found takes {by_time.best.cycles:,}" if by_time.best else ""
        return Unmet("max_cycles", f"No design{among} runs in {most:,} cycles{found}.", by_time.best)
    if options.max_cycles and not in_time.best:
        return Unmet(
            None, "No design meets all the limits. The search ended before it could tell which is at fault."
        )
    coolest = _coolest(space, options, in_time.best, deadline) if in_time.best else None
    watts = coolest.pj_a_cycle * (coolest.accelerator.clock_hz or 0) / PJ_PER_JOULE if coolest else None
    found = f"; the least power that was found is {watts:.4g} W" if coolest else ""
    if watts and options.max_watts and options.gap and watts * (1 - options.gap) <= options.max_watts:
        # Each design was judged by a schedule within the gap of its best, and the best may draw less.
        found += ". That is within the gap of the limit, so --gap 0 may find a design"
    cycles = f" in {most:,} cycles" if options.max_cycles else ""
    return Unmet("max_watts", f"No design{among} runs{cycles} on {options.max_watts:g} W{found}.", coolest)


def _none_fits(space: DesignSpace, options: DesignOptions, among: str, deadline: Deadline) -> Unmet:
    """The cause where no design within the area, if there is any, has a mapping of every layer."""
    free = replace(options, max_area=None, max_cycles=None, max_watts=None)
    if (
        not options.max_area
        or (by_area := _search(space, replace(free, objective="area"), deadline)).bound == math.inf
    ):
        return Unmet(None, _no_mapping(space, free, deadline))
    least = float(space.table.area_mm2.min())
    fault = "runs every layer" if least <= options.max_area else "is in the grid"
    if smallest := by_area.best:
        area = smallest.accelerator.area_mm2 or 0
        which = "the smallest" if math.isclose(area, least) else "the smallest that runs every layer"
        return Unmet("max_area", f"No design{among} {fault}; {which} has {area:.4g} mm2.", smallest)
    return Unmet("max_area", f"No design{among} {fault}.")


def _search(space: DesignSpace, options: DesignOptions, deadline: Deadline) -> SearchState:
    search = BoxSearch(space, options)
    if len(designs := search.state.within_area):
        smallest = int(designs[np.argmin(space.table.area_mm2[designs])])
        search.run(smallest if options.objective == "area" else space.table.best_balanced(designs), deadline)
    return search.state


def _coolest(space: DesignSpace, options: DesignOptions, in_time: Choice, deadline: Deadline) -> Choice:
    """The design of least power among some that are within the other limits, each at its best."""
    options, table = replace(options, max_watts=None), space.table
    designs = SearchState(table, options).within_area
    designs = designs[np.argsort(table.area_mm2[designs], kind="stable")]
    tried = [in_time.index, *designs[:: -(-len(designs) // _MOST_TRIED)].tolist()]
    known = (OneDesign(space, index, options).best_known() for index in tried if not deadline.passed)
    coolest = min(filter(None, known), key=lambda each: each.pj_a_cycle, default=in_time)
    best = (OneDesign(space, index, options).judged(deadline) for index in {tried[1], coolest.index})
    return min(filter(None, best), key=lambda each: each.pj_a_cycle, default=coolest)


def _no_mapping(space: DesignSpace, options: DesignOptions, deadline: Deadline) -> str:
    index = space.table.best_balanced(np.arange(space.table.grid.size))
    OneDesign(space, index, options).solve_as_sweep(deadline)
    values = ", ".join(map("=".join, zip(space.table.grid.names, space.table.values(index), strict=True)))
    reason = None if deadline.passed else space.knowledge(int(space.table.regimes[index])).reason
    return "No design has a mapping of every layer." + (f" With {values}, {reason}" if reason else "")
