"""What a sweep keeps of one solve, which is one layer shape on one design."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from cosa_lattice.status import Status


@dataclass(frozen=True)
class SolveRecord:
    """The figures of one solve as plain data, for one occurrence of the layer.

    The fields are the keys of a stored solve's file, so they keep their names and a new one needs a default.
    A record that Ctrl-C or a failure cut short is not `final`, and is never stored.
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

    @staticmethod
    def missing(reason: str | None) -> SolveRecord:
        """The record of a solve that failed or never started."""
        return SolveRecord("time_limit", reason=reason, final=False)
