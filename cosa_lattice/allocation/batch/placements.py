"""Checks the placements that a caller gives, and makes their amounts exact."""

from __future__ import annotations

from collections.abc import Iterable

from cosa_lattice.allocation.node.arguments import check_text, tuple_of, wrong_value
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.allocation.node.quantity import exact_amounts
from cosa_lattice.allocation.node.terms import exact_share
from cosa_lattice.errors import InputError, Origin


def exact_placements(given: Iterable[Placement], name: str, origin: Origin | None) -> tuple[Placement, ...]:
    """The placements of the work or the reservation of this name, with exact amounts."""
    try:
        return tuple(_exact(placement, name, origin) for placement in given)
    except InputError as error:
        raise error.at(origin) from None


def _exact(placement: Placement, name: str, origin: Origin | None) -> Placement:
    share = None if placement.share is None else exact_share(placement.share)
    resources = exact_amounts(placement.resources, name, origin)
    devices = tuple_of(int, placement.devices, f"the devices of {name}", "device numbers")
    check_text(placement.node, f"the node of {name}")
    if placement.profile is not None:
        check_text(placement.profile, f"the profile of {name}")
    for what, number in (("offset", placement.offset), ("term", placement.term), ("part", placement.part)):
        if not isinstance(number, int) and (what, number) != ("offset", None):
            raise wrong_value(f"the {what} of {name}", "a whole number", number)
    return Placement(
        placement.node,
        devices,
        share,
        placement.profile,
        placement.offset,
        resources,
        placement.term,
        placement.part,
    )
