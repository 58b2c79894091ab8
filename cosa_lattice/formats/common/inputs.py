"""The problem that a set of inputs describes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cosa_lattice.errors import InputError

if TYPE_CHECKING:
    from cosa_lattice.allocation.batch.cluster import Cluster
    from cosa_lattice.allocation.batch.request import Request
    from cosa_lattice.scheduling.data.accelerator import Accelerator
    from cosa_lattice.scheduling.data.mapping import Mapping
    from cosa_lattice.scheduling.data.workload import Workload


@dataclass(frozen=True)
class Inputs:
    """What was understood. `notes` name the defaults assumed; `warnings` what was corrected or left out."""

    accelerator: Accelerator | None = None
    layers: tuple[Workload, ...] = ()
    cluster: Cluster | None = None
    requests: tuple[Request, ...] = ()
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    _mapping: Mapping | InputError | None = field(default=None, repr=False)

    @property
    def mapping(self) -> Mapping | None:
        """Raises if a mapping was given and cannot be read, so that only those who need it are stopped."""
        if isinstance(self._mapping, InputError):
            raise self._mapping
        return self._mapping
