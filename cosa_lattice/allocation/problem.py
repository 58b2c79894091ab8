"""What an allocation method is given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cosa_lattice.allocation.batch.cluster import Cluster
from cosa_lattice.allocation.batch.disruption import Disruption
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.side_constraints import SideConstraint


class Problem(NamedTuple):
    """One batch and its limits. `heights` are by name, where they are those of a larger batch."""

    cluster: Cluster
    requests: Sequence[Request]
    side_constraints: Sequence[SideConstraint]
    disruption: Disruption
    time_limit: float | None
    heights: Mapping[str, int | None] | None = None
