"""How a device can be cut into slices, as data."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property

from cosa_lattice.allocation.node.arguments import check_text, tuple_of
from cosa_lattice.allocation.node.quantity import check_whole
from cosa_lattice.errors import InputError

MOST_SLOTS = 16


@dataclass(frozen=True)
class Profile:
    """One size of MIG slice, and where on a device it may start.

    Args:
        name: What a `SLICE` calls it, such as `3g.20gb`. Case does not matter.
        size: How many slots it covers.
        offsets: The slots, from 0, at which it may start.
        excludes: The names of the profiles that cannot share a device with it, though the slots would allow
            it. With its own name among them, a device has at most one such slice, as for `1g.5gb+me`.
    """

    name: str
    size: int
    offsets: tuple[int, ...]
    excludes: tuple[str, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        check_text(self.name, "the name of a profile")
        offsets = tuple_of(int, self.offsets, f"the offsets of profile {self.name}", "whole numbers")
        excludes = tuple_of(str, self.excludes, f"what profile {self.name} excludes", "names of profiles")
        object.__setattr__(self, "offsets", offsets)
        object.__setattr__(self, "excludes", excludes)

    def mask(self, offset: int) -> int:
        """The slots that it covers from `offset`, as bits."""
        return ((1 << self.size) - 1) << offset


@dataclass(frozen=True)
class Geometry:
    """The ways to cut one device into MIG slices.

    Args:
        profiles: The slices that it offers.
        slots: How many equal parts it has, at most 16.
    """

    profiles: tuple[Profile, ...]
    slots: int = 8

    def __post_init__(self) -> None:
        object.__setattr__(
            self, "profiles", tuple_of(Profile, self.profiles, "a geometry's profiles", "Profile objects")
        )
        check_whole(self.slots, 1, MOST_SLOTS, "the number of MIG slots")
        for profile in self.profiles:
            check_whole(profile.size, 1, self.slots, f"the size of profile {profile.name}")
            if not profile.offsets:
                raise InputError(f"profile {profile.name} needs at least one offset")
            for offset in profile.offsets:
                check_whole(offset, 0, self.slots - profile.size, f"an offset of profile {profile.name}")
            if self.profile(profile.name) is not profile:
                raise InputError(f"profile {profile.name} is defined twice")
            for name in profile.excludes:
                if not self.profile(name):
                    raise InputError(
                        f"profile {profile.name} excludes {name}, which is no profile of its device"
                    )

    def profile(self, name: str) -> Profile | None:
        """The profile of this name, or None."""
        return next((profile for profile in self.profiles if profile.name.lower() == name.lower()), None)

    @cached_property
    def excluded(self) -> dict[str, int]:
        """For each profile's name, the mask of the profiles that cannot share a device with it."""

        def lists(one: Profile, other: Profile) -> bool:
            return other.name.lower() in map(str.lower, one.excludes)

        return {
            a.name: sum(1 << i for i, b in enumerate(self.profiles) if lists(a, b) or lists(b, a))
            for a in self.profiles
        }
