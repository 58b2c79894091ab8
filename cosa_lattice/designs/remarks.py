"""What is refused before a choice of design, and what a user should know of its answer."""

from __future__ import annotations

import math
from collections.abc import Iterator

from cosa_lattice.designs.options import DesignOptions
from cosa_lattice.designs.results import Design
from cosa_lattice.designs.table import DesignTable
from cosa_lattice.errors import InputError
from cosa_lattice.scheduling.cost.narrowing import narrowed_sums
from cosa_lattice.sweeps.grid import Grid

_PRINTED_ROUNDING = 5e-4
_AREA_ADVICE = "give its parts area_um2, or price them with --technology 22nm"


def check_grid(grid: Grid, options: DesignOptions) -> Iterator[str]:
    """Refuses a limit that a grid's designs have no figure for, and yields the warnings of the others."""
    design = grid.design(next(iter(grid)))
    if options.max_watts and not design.clock_hz:
        raise InputError(
            f"--max-watts needs a clock, and {design.name} has none; add one, as in --clock 1GHz"
        )
    if design.area_mm2 is None:
        if options.max_area or options.objective == "area":
            raise InputError(f"no part of {design.name} has an area to limit or to minimise; {_AREA_ADVICE}")
        yield f"no part of {design.name} has an area, so a larger design costs no room; {_AREA_ADVICE}"
    if not options.per and any(len(key.values) > 1 for key in grid.variations if key.is_dim):
        yield (
            "totals are for one run, so the sizes that do the least work win; "
            "add --per token or --per inference to compare designs at the same work"
        )


def near_misses(table: DesignTable, options: DesignOptions) -> Iterator[str]:
    """Where a design is over the limit on area by less than a printed area is rounded."""
    limit = options.max_area or math.inf
    over = table.area_mm2[table.area_mm2 > limit * (1 + 1e-12)]
    if len(over) and over.min() < limit * (1 + _PRINTED_ROUNDING):
        yield f"A design of {over.min():.9g} mm2 is just over the limit of {limit:.9g}, and is left out."


def winner_warnings(result: Design) -> list[str]:
    """Where the answer's mappings narrow unfinished sums."""
    point = result.design or result.nearest
    schedules = [each.schedule for each in (point.networks if point else ()) if each.schedule]
    layers = (layer for schedule in schedules for layer in schedule.layers if layer.mapping)
    said = (narrowed_sums(layer.accelerator, layer.mapped_workload, layer.cost) for layer in layers)
    return list(dict.fromkeys(text for texts in said for text in texts))
