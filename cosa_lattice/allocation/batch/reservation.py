"""A request that is carried from batch to batch, and the room that is reserved for it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass

from cosa_lattice.allocation.batch.affinity import LARGEST_COUNT
from cosa_lattice.allocation.batch.placements import exact_placements
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.arguments import tuple_of, wrong_value
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.allocation.node.quantity import check_whole
from cosa_lattice.errors import Origin


@dataclass(frozen=True, slots=True)
class Reservation:
    """A refused request that each later batch asks again, and the room that is reserved for it.

    Args:
        request: The request.
        placements: The room that nothing else may take; none while it waits its turn.
        waited: How many batches have refused it.
        waits_for: The names of the running work in its way. It is served once all that is released.
    """

    request: Request
    placements: tuple[Placement, ...] = ()
    _: KW_ONLY
    waited: int = 0
    waits_for: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.request, Request):
            raise wrong_value("the request of a reservation", "a Request", self.request)
        name, origin = self.name, self.origin
        given = tuple_of(Placement, self.placements, f"the placements of {name}", "Placement objects", origin)
        object.__setattr__(self, "placements", exact_placements(given, name, origin))
        check_whole(self.waited, 0, LARGEST_COUNT, f"the batches that {name} has waited", origin)
        names = tuple_of(str, self.waits_for, f"the work that {name} waits for", "given by name", origin)
        object.__setattr__(self, "waits_for", tuple(dict.fromkeys(names)))

    @property
    def name(self) -> str:
        """The request's name."""
        return self.request.name

    @property
    def origin(self) -> Origin | None:
        """The file and line that the request was read from, for messages."""
        return self.request.origin


Turn = tuple[Reservation, ...]
"""What is served, and gets room, as one: a carried request, or the carried members of one gang."""


def turns(reservations: Iterable[Reservation]) -> list[Turn]:
    """The turns of some reservations, each in the place of its first."""
    found: dict[object, list[Reservation]] = {}
    for each in reservations:
        gang = each.request.member_of
        found.setdefault((gang.name,) if gang else each.name, []).append(each)
    return list(map(tuple, found.values()))


def has_room(turn: Turn) -> bool:
    """Whether room is reserved for a turn. Members past a gang's `least` may have none."""
    return any(each.placements for each in turn)


def awaited(reservations: Iterable[Reservation]) -> set[str]:
    """The names of the work that any of some reservations waits for."""
    return {name for each in reservations for name in each.waits_for}
