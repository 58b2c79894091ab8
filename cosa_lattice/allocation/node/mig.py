"""How a device can be cut into slices, as data."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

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
    """

    name: str
    size: int
    offsets: tuple[int, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "offsets", tuple(self.offsets))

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
        object.__setattr__(self, "profiles", tuple(self.profiles))
        check_whole(self.slots, 1, MOST_SLOTS, "the number of MIG slots")
        for profile in self.profiles:
            check_whole(profile.size, 1, self.slots, f"the size of profile {profile.name}")
            if not profile.offsets:
                raise InputError(f"profile {profile.name} needs at least one offset")
            for offset in profile.offsets:
                check_whole(offset, 0, self.slots - profile.size, f"an offset of profile {profile.name}")
            if self.profile(profile.name) is not profile:
                raise InputError(f"profile {profile.name} is defined twice")

    def profile(self, name: str) -> Profile | None:
        """The profile of this name, or None."""
        return next((profile for profile in self.profiles if profile.name.lower() == name.lower()), None)


def _eighths(names: str) -> Geometry:
    shapes = [(1, tuple(range(7))), (2, (0, 2, 4, 6)), (2, (0, 2, 4)), (4, (0, 4)), (4, (0,)), (8, (0,))]
    return Geometry(tuple(Profile(name, *shape) for name, shape in zip(names.split(), shapes, strict=True)))


GEOMETRIES = {
    "A100-40GB": _eighths("1g.5gb 1g.10gb 2g.10gb 3g.20gb 4g.20gb 7g.40gb"),
    "A100-80GB": _eighths("1g.10gb 1g.20gb 2g.20gb 3g.40gb 4g.40gb 7g.80gb"),
    "H100-80GB": _eighths("1g.10gb 1g.20gb 2g.20gb 3g.40gb 4g.40gb 7g.80gb"),
}


@cache
def geometry_of(model: str) -> Geometry | None:
    """The geometry that a model's name implies, as for A100 or NVIDIA-H100-80GB-HBM3."""
    name = model.upper()
    if "H100" in name:
        return GEOMETRIES["H100-80GB"]
    if "A100" in name and "A1000" not in name:
        return GEOMETRIES["A100-80GB" if "80" in name else "A100-40GB"]
    return None
