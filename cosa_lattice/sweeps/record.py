"""What is kept of one solve: of a layer shape, a fused network or a member of a group, on one design."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from cosa_lattice.scheduling.data.options import Objective
from cosa_lattice.status import Status


@dataclass(frozen=True)
class SolveRecord:
    """The figures of one solve as plain data, for one occurrence of the layer or one run of the network.

    The fields are the keys of a stored solve's file, so they keep their names and a new one needs a default.
    A record that Ctrl-C, a failure or the time limit of `design` cut short is not `final`, nor ever stored.

    `bound` is in the unit of the objective, and `limits` has the cycles by what limits them. Earlier versions
    stored neither: see `proved_bound`, and `Reuse.find`, which fills in `limits`.

    The rest is for `schedule`. `loops` is the mapping exactly, `front` has the fields of a record for each
    point, and `advice` has the notes on padding, or is `None` if none were sought. `ended_early` says
    whether more time might change the ties, front or conflicts; earlier versions did not store it. A member's
    record has only `loops`, their figures and a bound; its status says only whether it has a mapping.
    """

    status: Status
    cycles: int | None = None
    energy_pj: float | None = None
    gap: float | None = None
    reason: str | None = None
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0
    padded_sizes: dict[str, int] | None = None
    mapping: list[dict[str, Any]] | None = None
    final: bool = True
    warnings: list[str] = field(default_factory=list)
    bound: float | None = None
    limits: dict[str, int] = field(default_factory=dict)
    loops: list[dict[str, Any]] | None = None
    front: list[dict[str, Any]] = field(default_factory=list)
    advice: list[str] | None = None
    ended_early: bool | None = None

    @property
    def is_closed(self) -> bool:
        """Whether the solve ended with a proof: of its gap, or that there is no mapping."""
        return self.status in ("optimal", "infeasible")

    @property
    def is_complete(self) -> bool:
        """Whether it is closed, and no limit ended its search for ties, a front or conflicts."""
        return self.is_closed and self.ended_early is False

    def proved_bound(self, objective: Objective) -> float | None:
        """A value of the solve's own objective that nothing beats: `bound`, or else what `gap` implies."""
        if self.bound is not None:
            return float(self.bound)
        if self.gap is None or self.cycles is None or self.energy_pj is None:
            return None
        values = {"edp": self.energy_pj * self.cycles, "energy": self.energy_pj, "latency": self.cycles}
        return values[objective] * (1 - self.gap) if objective in values else None

    @staticmethod
    def missing(reason: str | None) -> SolveRecord:
        """The record of a solve that failed or never started."""
        return SolveRecord("time_limit", reason=reason, final=False)
