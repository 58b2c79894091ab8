"""What a choice of design minimises, and within which limits."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import get_args

from cosa_lattice.designs.results import DesignObjective, LimitName
from cosa_lattice.errors import InputError
from cosa_lattice.scheduling.data.options import Objective, Options

DEFAULT_GAP = 0.02
"""Half of it is what a layer is solved to by default, so a sweep's solves serve."""
PER = ("token", "inference")


@dataclass(frozen=True)
class DesignOptions:
    """The objective of a search over a grid, and its limits. `cosa_lattice.design` describes each."""

    objective: DesignObjective = "edp"
    gap: float = DEFAULT_GAP
    time_limit: float | None = None
    max_area: float | None = None
    max_cycles: float | None = None
    max_watts: float | None = None
    per: str | None = None
    front: bool = False
    pad: bool = False
    fuse: bool = False
    online_softmax: bool = False

    def __post_init__(self) -> None:
        if self.objective not in get_args(DesignObjective):
            raise InputError(
                f"the objective is one of {', '.join(get_args(DesignObjective))}, not {self.objective}"
            )
        Options(gap=self.gap, time_limit=self.time_limit)
        for name, limit in self.limits.items():
            if isinstance(limit, str) or not 0 < limit < math.inf:
                raise InputError(f"{name.replace('_', ' ')} must be a number above 0, not {limit!r}")
        if self.per not in (None, *PER):
            raise InputError(f"values are per {' or per '.join(PER)}, not per {self.per}")
        if self.online_softmax and not self.fuse:
            raise InputError("an online softmax only matters to fusion; add --fuse, or leave it out")
        if self.pad and self.fuse:
            raise InputError("--pad is for layers solved one by one; with --fuse, leave it out")

    @property
    def limits(self) -> dict[LimitName, float]:
        """The limits that were given."""
        names: tuple[LimitName, ...] = get_args(LimitName)
        return {name: limit for name in names if (limit := getattr(self, name)) is not None}

    @property
    def schedule_objective(self) -> Objective:
        """What a design's schedule minimises."""
        return "edp" if self.objective == "area" else self.objective
