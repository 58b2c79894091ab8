"""The entry points: allocate a batch, or build its model."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from cosa_lattice.allocation.cluster import Cluster
from cosa_lattice.allocation.request import Request
from cosa_lattice.allocation.results import Method, Plan, Policy


def allocate(
    cluster: Cluster,
    requests: Sequence[Request],
    *,
    method: Method = "milp",
    policy: Policy = "count",
    time_limit: float | None = None,
    gap: float = 0.0,
    export: Path | None = None,
) -> Plan:
    raise NotImplementedError
