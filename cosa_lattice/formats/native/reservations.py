"""The `reservations` key: the requests that a state carries, oldest first."""

from __future__ import annotations

from typing import Any

from cosa_lattice.allocation.batch.reservation import Reservation
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields, described, text
from cosa_lattice.formats.native import request as native_request
from cosa_lattice.formats.native.running import listed_placements, reads_back, written_placement

_KEYS = ("name", "need", "resources", *native_request.RULE_KEYS, "waited", "placement", "waits_for")


def read(entry: Any, origin: Origin) -> Reservation:
    """One entry of `reservations`: a request's keys, and its room."""
    fields = Fields(entry, described("reservation", entry), origin, _KEYS)
    return Reservation(
        native_request.request_of(fields, fields.read("need", native_request.need, ()), origin),
        listed_placements(fields) if "placement" in fields else (),
        waited=fields.integer("waited", 0),
        waits_for=fields.read("waits_for", _names, ()),
    )


def _names(value: Any) -> tuple[str, ...]:
    return tuple(map(text, value if isinstance(value, list) else [value]))


def to_native(reservation: Reservation) -> dict[str, Any]:
    """The entry that `read` reads back as `reservation`."""
    data = native_request.to_native(reservation.request)
    if not all(map(reads_back, data.get("any_of", [data.get("need", "")]))):
        problem = f"a file cannot spell the need of {reservation.name}, so no state can carry it"
        raise InputError(f"{problem}; rename its model, or do not reserve", reservation.origin)
    room = {
        "placement": list(map(written_placement, reservation.placements)),
        "waits_for": list(reservation.waits_for),
    }
    return data | {"waited": reservation.waited} | {key: value for key, value in room.items() if value}
