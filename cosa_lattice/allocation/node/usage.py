"""What is in use on one node."""

from __future__ import annotations

from fractions import Fraction

from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.node.quantity import Quantity, quantity_text
from cosa_lattice.allocation.node.topology import device_range
from cosa_lattice.errors import InputError


class NodeUsage:
    """What is in use on one node, in the user's own amounts.

    A device is taken `whole`, or `shared`, or `sliced`, and never two of these at once. `resources` are those
    that are left, and `excluded` has for each sliced device the profiles that its slices exclude.
    """

    __slots__ = ("excluded", "node", "resources", "shared", "sliced", "whole")

    def __init__(self, node: Node) -> None:
        self.node = node
        self.whole: set[int] = set()
        self.excluded: dict[int, int] = {}
        self.shared: dict[int, Quantity] = {}
        self.sliced: dict[int, int] = {}
        self.resources = dict(node.resources)

    @property
    def room(self) -> Quantity:
        """The free capacity, in devices."""
        slots = self.node.mig.slots if self.node.mig else 1
        sliced = sum(Fraction(used.bit_count(), slots) for used in self.sliced.values())
        return self.node.devices - len(self.whole) - sum(self.shared.values()) - sliced

    def take(self, placement: Placement) -> None:
        """Adds a placement. Raises InputError if that over-commits the node."""
        count = self.node.devices
        for device in placement.devices:
            if not isinstance(device, int) or not 0 <= device < count:
                raise InputError(f"there is no device {device}: {device_range(self.node.devices)}")
        if placement.share is None and placement.profile is None:
            for device in placement.devices:
                if device in self.whole or device in self.shared or device in self.sliced:
                    raise _in_use(device)
                self.whole.add(device)
        elif len(placement.devices) != 1 or (placement.share is not None and placement.profile is not None):
            raise InputError("a placement holds one share or one slice, of exactly one device")
        elif placement.share is not None:
            self._take_share(placement.devices[0], placement.share)
        else:
            self._take_slice(placement.devices[0], str(placement.profile), placement.offset)
        for name, amount in placement.resources.items():
            left = self.resources.get(name, 0)
            if amount > left:
                raise InputError(
                    f"{name} is over-committed: {quantity_text(amount)} is held "
                    f"where {quantity_text(left)} is left"
                )
            self.resources[name] = left - amount

    def take_busy(self) -> None:
        """Takes the busy devices whole. It follows the running work, under which a device may break."""
        self.whole.update(self.node.busy)
        for device in self.node.busy if self.shared or self.sliced else ():
            self.shared.pop(device, None)
            self.sliced.pop(device, None)

    def _take_share(self, device: int, share: Quantity) -> None:
        if device in self.whole or device in self.sliced:
            raise _in_use(device)
        load = self.shared[device] = self.shared[device] + share if device in self.shared else share
        if load > 1:
            raise InputError(f"device {device} is over-committed: its shares add up to {quantity_text(load)}")

    def _take_slice(self, device: int, name: str, offset: int | None) -> None:
        if device in self.whole or device in self.shared:
            raise _in_use(device)
        mig = self.node.mig
        if not mig or not (profile := mig.profile(name)):
            known = ", ".join(each.name for each in mig.profiles) if mig else "none"
            raise InputError(f"there is no MIG profile {name}; the node's profiles are: {known}")
        if offset is None or offset not in profile.offsets:
            raise InputError(f"{name} starts at one of {list(profile.offsets)}, not at {offset}")
        if self.sliced.get(device, 0) & profile.mask(offset):
            raise InputError(f"device {device} is over-committed: {name} at {offset} overlaps another slice")
        if self.excluded.get(device, 0) >> mig.profiles.index(profile) & 1:
            raise InputError(f"device {device} is over-committed: another of its slices excludes {name}")
        self.sliced[device] = self.sliced.get(device, 0) | profile.mask(offset)
        self.excluded[device] = self.excluded.get(device, 0) | mig.excluded[profile.name]


def _in_use(device: int) -> InputError:
    return InputError(f"device {device} is over-committed: it is already busy or in use")
