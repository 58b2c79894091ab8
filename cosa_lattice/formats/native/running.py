"""The `running` key: work that already holds devices and resources."""

from __future__ import annotations

from typing import Any

from cosa_lattice.allocation.batch.cluster import Work
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields, described
from cosa_lattice.formats.common.quantities import plain_number, quantity
from cosa_lattice.formats.native.node import device_numbers, written_amounts
from cosa_lattice.formats.native.request import need

_PLACEMENT_KEYS = ("node", "devices", "share", "profile", "offset", "resources", "term", "part")
_KEYS = ("name", "need", "placement", *_PLACEMENT_KEYS)


def read(entry: Any, origin: Origin) -> Work:
    """Work on one node may give its placement's keys directly."""
    fields = Fields(entry, described("running work", entry), origin, _KEYS)
    if "need" in fields and "devices" in fields:
        raise InputError(f"{fields.what} has both need and devices; give the devices alone", origin)
    if "placement" not in fields:
        placements = [_placement(fields)]
    elif stray := [key for key in _PLACEMENT_KEYS if key in fields]:
        raise InputError(f"{fields.what} has a placement; move {stray[0]} into it", fields.at(stray[0]))
    else:
        placements = [
            _placement(Fields(each, f"a placement of {fields.what}", place, _PLACEMENT_KEYS))
            for each, place in fields.sequence("placement").located()
        ]
    return Work(fields.text("name"), tuple(placements), fields.read("need", need, ()), origin)


def _placement(fields: Fields) -> Placement:
    return Placement(
        node=fields.text("node"),
        devices=fields.read("devices", _listed_devices, ()),
        share=fields.read("share", quantity, None),
        profile=fields.text("profile", None),
        offset=fields.integer("offset", None),
        resources=fields.each("resources", quantity),
        term=fields.integer("term", 0),
        part=fields.integer("part", 0),
    )


def _listed_devices(value: Any) -> tuple[int, ...]:
    if not isinstance(value, list):
        raise InputError('list device numbers, as in [0, 1]; for any two devices write need: "GROUP(2)"')
    return device_numbers(value)


def to_native(work: Work) -> dict[str, Any]:
    placements = [_written_placement(placement) for placement in work.placements]
    return {"name": work.name} | (placements[0] if len(placements) == 1 else {"placement": placements})


def _written_placement(placement: Placement) -> dict[str, Any]:
    data = {
        "node": placement.node,
        "devices": list(placement.devices) or None,
        "share": None if placement.share is None else plain_number(placement.share),
        "profile": placement.profile,
        "offset": placement.offset,
        "resources": written_amounts(placement.resources) or None,
        "term": placement.term or None,
        "part": placement.part or None,
    }
    return {key: value for key, value in data.items() if value is not None}
