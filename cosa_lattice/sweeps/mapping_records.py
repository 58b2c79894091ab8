"""A mapping as a record's `loops`, and those as a mapping again, checked and costed with no solver."""

from __future__ import annotations

import math
from typing import Any

from cosa_lattice.scheduling.cost.legality import allowed
from cosa_lattice.scheduling.data.mapping import LevelMapping, Loop, Mapping
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.search.goal import Candidate
from cosa_lattice.sweeps.record import SolveRecord


def loops_of(mapping: Mapping) -> list[dict[str, Any]]:
    """A mapping as plain data. Unlike Timeloop's directives, it keeps the order along each axis of a mesh."""
    return [
        {
            "level": level.level,
            "keeps": level.keeps,
            "temporal": level.temporal,
            "x": level.spatial_x,
            "y": level.spatial_y,
        }
        for level in mapping.levels
    ]


def checked_candidate(record: SolveRecord, space: Mapspace) -> Candidate | None:
    """A record's mapping with its cost, if it is in the mapspace and still has the record's figures."""
    if record.loops is None or record.energy_pj is None:
        return None
    try:
        mapping = Mapping(tuple(map(_level_mapping, record.loops)))
    except (LookupError, TypeError, ValueError):
        return None
    if not allowed(space, mapping):
        return None
    found = Candidate.of(space, mapping)
    is_same = found.cost.cycles == record.cycles and math.isclose(found.cost.energy_pj, record.energy_pj)
    return found if is_same else None


def _level_mapping(entry: dict[str, Any]) -> LevelMapping:
    nests = (tuple(Loop(*loop) for loop in entry[kind]) for kind in ("temporal", "x", "y"))
    return LevelMapping(entry["level"], tuple(entry["keeps"]), *nests)
