"""One machine of a cluster, and what work holds on it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from cosa_lattice.allocation.node.mig import Geometry, geometry_of
from cosa_lattice.allocation.node.quantity import Quantity, check_whole, exact_amounts
from cosa_lattice.allocation.node.topology import MOST_DEVICES, Topology, device_range, full
from cosa_lattice.errors import InputError, Origin


@dataclass(frozen=True, slots=True)
class Node:
    """`resources` are totals, before running work. `busy` devices are broken, or in use by no named work.

    With no `topology` every device is linked to every other. With no `mig` the model's name decides.
    """

    name: str
    devices: int = 0
    model: str | None = None
    topology: Topology | None = None
    busy: tuple[int, ...] = ()
    resources: Mapping[str, Quantity] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    mig: Geometry | None = None
    origin: Origin | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise InputError("a node needs a name", self.origin)
        owner = f"node {self.name}"
        check_whole(self.devices, 0, MOST_DEVICES, f"the number of devices of {owner}", self.origin)
        if self.graph.devices != self.devices:
            raise InputError(
                f"{owner} has {self.devices} devices, but its topology has {self.graph.devices}", self.origin
            )
        for device in self.busy:
            if not isinstance(device, int) or not 0 <= device < self.devices:
                raise InputError(
                    f"{owner} lists device {device} as busy, but {device_range(self.devices)}", self.origin
                )
        object.__setattr__(self, "topology", self.graph)
        object.__setattr__(self, "busy", tuple(sorted(set(self.busy))))
        object.__setattr__(self, "resources", exact_amounts(self.resources, owner, self.origin))
        if self.mig is None and self.model and self.devices:
            object.__setattr__(self, "mig", geometry_of(self.model))

    @property
    def graph(self) -> Topology:
        """The topology, never None."""
        return self.topology or full(self.devices)


@dataclass(frozen=True, slots=True)
class Placement:
    """What term number `term` of gang part `part` holds on one node.

    That is whole `devices`, or `share` of one device, or a slice `profile` of one device at `offset`.
    """

    node: str
    devices: tuple[int, ...] = ()
    share: Quantity | None = None
    profile: str | None = None
    offset: int | None = None
    resources: Mapping[str, Quantity] = field(default_factory=dict)
    term: int = 0
    part: int = 0

    def capacity(self, node: Node) -> Quantity:
        """How many devices' worth this holds."""
        if self.profile is not None and node.mig and (profile := node.mig.profile(self.profile)):
            return Fraction(profile.size, node.mig.slots)
        return len(self.devices) if self.share is None else self.share
