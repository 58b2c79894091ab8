"""Why no design meets the limits, and which comes nearest."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cosa_lattice.designs.knowledge.space import DesignSpace
from cosa_lattice.designs.options import DesignOptions
from cosa_lattice.designs.results import LimitName
from cosa_lattice.designs.search.boxes import BoxSearch
from cosa_lattice.designs.search.choice import Choice
from cosa_lattice.designs.search.one_design import OneDesign
from cosa_lattice.scheduling.results import PJ_PER_JOULE
from cosa_lattice.stopping import Deadline

_MOST_TRIED = 200


class Unmet(NamedTuple):
    """The limit that rules all designs out, if one does; why, as a sentence; and the nearest design."""

    limit: LimitName | None
    reason: str
    nearest: Choice | None = None


def why_none(space: DesignSpace, options: DesignOptions, deadline: Deadline) -> Unmet:
    """The limits are judged in turn: area, then cycles within that area, and then power within both."""
    free = replace(options, max_area=None, max_cycles=None, max_watts=None)
    within_area = replace(free, max_area=options.max_area)
    among = f" of {options.max_area:g} mm2 or less" if options.max_area else ""
    if options.max_cycles or options.max_watts:
        fastest = _best(space, replace(within_area, objective="latency", per=None), deadline)
        if fastest and options.max_watts and (coolest := _coolest(space, options, fastest, deadline)):
            hz = coolest.accelerator.clock_hz or 0
            watts = coolest.pj_a_cycle * hz / PJ_PER_JOULE
            in_time = f" in {options.max_cycles:,} cycles" if options.max_cycles else ""
            reason = f"No design{among} runs{in_time} on {options.max_watts:g} W"
            return Unmet("max_watts", f"{reason}; the least power that was found is {watts:.4g} W.", coolest)
        if fastest and options.max_cycles:
            reason = f"No design{among} runs in {options.max_cycles:,} cycles"
            return Unmet(
                "max_cycles", f"{reason}; the fastest that was found takes {fastest.cycles:,}.", fastest
            )
    if options.max_area and (smallest := _best(space, replace(free, objective="area"), deadline)):
        area = smallest.accelerator.area_mm2 or 0
        if area > options.max_area:
            which = "runs every layer" if space.table.area_mm2.min() <= options.max_area else "is in the grid"
            return Unmet("max_area", f"No design{among} {which}; the smallest has {area:.4g} mm2.", smallest)
    return Unmet(None, _no_mapping(space, free, deadline))


def _best(space: DesignSpace, options: DesignOptions, deadline: Deadline) -> Choice | None:
    search = BoxSearch(space, options)
    if not len(designs := search.standings.within_area):
        return None
    smallest = int(designs[np.argmin(space.table.area_mm2[designs])])
    search.run(smallest if options.objective == "area" else space.table.best_balanced(designs), deadline)
    return search.standings.best


def _coolest(
    space: DesignSpace, options: DesignOptions, fastest: Choice, deadline: Deadline
) -> Choice | None:
    """The design of least power among some that are within the other limits, each at its best."""
    options, table = replace(options, max_watts=None), space.table
    designs = BoxSearch(space, options).standings.within_area
    designs = designs[np.argsort(table.area_mm2[designs], kind="stable")]
    tried = [fastest.index, *designs[:: -(-len(designs) // _MOST_TRIED)].tolist()]
    known = (OneDesign(space, index, options).best_known() for index in tried if not deadline.passed)
    coolest = min(filter(None, known), key=lambda each: each.pj_a_cycle, default=None)
    best = (
        OneDesign(space, index, options).settle(deadline).choice
        for index in {tried[1], (coolest or fastest).index}
    )
    return min(filter(None, best), key=lambda each: each.pj_a_cycle, default=None)


def _no_mapping(space: DesignSpace, options: DesignOptions, deadline: Deadline) -> str:
    index = space.table.best_balanced(np.arange(space.table.grid.size))
    OneDesign(space, index, options).solve_as_sweep(deadline)
    values = ", ".join(map("=".join, zip(space.table.grid.names, space.table.values(index), strict=True)))
    reason = space.knowledge(int(space.table.regimes[index])).reason
    return "No design has a mapping of every layer." + (f" With {values}, {reason}" if reason else "")
