"""One machine of a cluster, and what work holds on it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from cosa_lattice.allocation.node.mig import Geometry, geometry_of
from cosa_lattice.allocation.node.quantity import Quantity, check_whole, exact_amounts
from cosa_lattice.allocation.node.topology import MOST_DEVICES, Topology, device_range, full, named
from cosa_lattice.errors import InputError, Origin


@dataclass(frozen=True, slots=True)
class Node:
    """One machine of a cluster.

    Args:
        name: Its name, which no other node has.
        devices: How many devices it has. They are numbered from 0.
        model: The model of its devices, which a term may ask for.
        topology: How its devices are linked: a `Topology`, or one of `"ring"`, `"chain"` and `"full"`.
            By default every device is linked to every other.
        busy: The devices that are broken, or in use by no named work.
        resources: The total of each other resource, such as `{"cpu": 64}`, before running work.
        labels: What a request's `within` refers to, such as `{"rack": "r1"}`.
        mig: How its devices can be sliced. By default the model's name decides.
        origin: The file and line that it was read from, for messages.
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
        if not isinstance(self.topology, Topology | None):
            object.__setattr__(self, "topology", named(self.topology, self.devices, self.origin))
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
        if not isinstance(self.mig, Geometry | None):
            raise InputError(
                f"the mig of {owner} must be a Geometry; a model's name implies one", self.origin
            )
        if self.mig is None and self.model and self.devices:
            object.__setattr__(self, "mig", geometry_of(self.model))

    @property
    def graph(self) -> Topology:
        """The topology, never None."""
        return self.topology or full(self.devices)


@dataclass(frozen=True, slots=True)
class Placement:
    """What one term of a request holds on one node.

    Args:
        node: The node's name.
        devices: The devices that it holds whole, or the one device of a share or slice.
        share: The fraction of the device, for a share.
        profile: The MIG profile, for a slice.
        offset: The slot at which the slice starts.
        resources: The other resources that it holds on the node.
        term: The term's place in the request's need, from 0.
        part: Which part of a gang it belongs to, from 0.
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
        """How many devices' worth this holds on `node`."""
        if self.profile is not None and node.mig and (profile := node.mig.profile(self.profile)):
            return Fraction(profile.size, node.mig.slots)
        return len(self.devices) if self.share is None else self.share
