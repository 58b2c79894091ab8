"""One machine of a cluster, and what work holds on it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from cosa_lattice.allocation.node.arguments import check_text, labels_as_text, tuple_of, wrong_value
from cosa_lattice.allocation.node.mig import Geometry
from cosa_lattice.allocation.node.mig_cards import GEOMETRIES, card_of
from cosa_lattice.allocation.node.quantity import Quantity, check_whole, exact_amounts
from cosa_lattice.allocation.node.taints import checked_taints
from cosa_lattice.allocation.node.topology import MOST_DEVICES, Topology, device_range, full, named
from cosa_lattice.errors import InputError, Origin

NODE = "node"
"""What a rule says in place of a label, to mean the node itself."""


@dataclass(frozen=True, slots=True)
class Node:
    """One machine of a cluster.

    Args:
        name: Its name, which no other node has.
        devices: How many devices it has. They are numbered from 0.
        model: The model of its devices, which a term may ask for.
        topology: How its devices are linked: a `Topology`, or one of `"ring"`, `"chain"` and `"full"`.
            By default every device is linked to every other.
        busy: The devices that are broken, or in use by no named work. No request gets them, even once
            the running work that holds one is released.
        resources: The total of each other resource, such as `{"cpu": 64}`, before running work.
        labels: What a request's rules refer to, such as `{"rack": "r1"}`.
        mig: How its devices can be sliced: a `Geometry`, or the name of a built-in one such as `"A100-80GB"`.
            By default the model's name decides.
        origin: The file and line that it was read from, for messages.
        taints: Texts such as `"team=red"`. Only a request that `tolerates` them all starts here.
        cordoned: Whether it takes no new work. What runs on it stays.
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
    taints: tuple[str, ...] = field(default=(), kw_only=True)
    cordoned: bool = field(default=False, kw_only=True)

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
        busy = tuple_of(int, self.busy, f"the busy devices of {owner}", "numbers, as in [2, 5]", self.origin)
        for device in busy:
            if not 0 <= device < self.devices:
                raise InputError(
                    f"{owner} lists device {device} as busy, but {device_range(self.devices)}", self.origin
                )
        object.__setattr__(self, "topology", self.graph)
        object.__setattr__(self, "busy", tuple(sorted(set(busy))))
        object.__setattr__(self, "resources", exact_amounts(self.resources, owner, self.origin))
        object.__setattr__(self, "labels", labels_as_text(self.labels, owner, self.origin))
        if self.taints != ():
            taints = checked_taints(self.taints, f"the taints of {owner}", self.origin)
            object.__setattr__(self, "taints", taints)
        if not isinstance(self.cordoned, bool):
            raise wrong_value(f"`cordoned` of {owner}", "true or false", self.cordoned, self.origin)
        if self.model is not None:
            check_text(self.model, f"the model of {owner}", self.origin)
        object.__setattr__(self, "mig", self._geometry())

    def domain(self, label: str) -> str | None:
        """Its value of a label, or None. Its value of `node` is its name.

        Args:
            label: The label's name.
        """
        return self.name if label == NODE else self.labels.get(label)

    def _geometry(self) -> Geometry | None:
        given: object = self.mig
        if given is None:
            card = card_of(self.model) if self.model and self.devices else None
            return GEOMETRIES[card] if card else None
        if isinstance(given, str):
            given = GEOMETRIES.get(given.upper(), given)
        if not isinstance(given, Geometry):
            wanted = f"a Geometry, or one of {', '.join(GEOMETRIES)}"
            raise wrong_value(f"the mig of node {self.name}", wanted, given, self.origin)
        return given

    @property
    def graph(self) -> Topology:
        """The topology, never None."""
        return full(self.devices) if self.topology is None else self.topology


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
