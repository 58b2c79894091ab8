"""Accelergy's area tables (ART), and their summaries."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, TypeVar

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import first_few
from cosa_lattice.formats.timeloop.component_names import check_names, component_name, part_names
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level, Mac

AreaTable = dict[str, float]
"""The square micrometres of one instance of each component, by its whole name."""
_Part = TypeVar("_Part", Level, Mac)


def area_table(section: Any, origin: Origin) -> AreaTable:
    """What an `ART` or an `ART_summary` holds."""
    art = Fields(section, "the ART", origin)
    table: AreaTable = {}
    for value, at in art.sequence("table_summary" if "table_summary" in art else "tables").located():
        path = Fields(value, "an area table", at).text("name")
        entry = Fields(value, path, at)
        area = entry.number("area")
        if area < 0:
            raise InputError(f"{path} has an area of {area} um^2; give 0 or more", entry.at("area"))
        if table.setdefault(path, area) != area:
            raise InputError(f"{path} has two areas in the ART; keep one", entry.at("area"))
    return table


def with_areas(
    accelerator: Accelerator, table: AreaTable, origin: Origin, native: bool, remarks: Remarks
) -> Accelerator:
    """The accelerator with an ART's areas. A `native` part's own area wins; in Timeloop the table's does."""
    check_names("ART", table, origin, accelerator, remarks)
    areas, names = {component_name(path): area for path, area in table.items()}, part_names(accelerator)
    if not areas.keys() & names:
        problem = f"the ART is left out: it has no area for any of {first_few(names)}"
        remarks.warn(f"{problem}; give the ART of this architecture", origin)
        return accelerator
    if unused := [name for name, area in areas.items() if area and name not in names]:
        problem = f"the ART's area for {first_few(unused)} is not counted"
        remarks.warn(f"{problem}: no level or MAC has that name", origin)

    def with_area(part: _Part) -> _Part:
        area = areas.get(part.name, part.area_um2)
        if native and part.area_um2 not in (None, area):
            remarks.warn(f"{part.name} gives its own area, which is used in place of the ART's", origin)
            return part
        return replace(part, area_um2=area)

    levels = tuple(map(with_area, accelerator.levels))
    return replace(accelerator, levels=levels, mac=with_area(accelerator.mac))
