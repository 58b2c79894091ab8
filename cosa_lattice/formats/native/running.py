"""The `running` key: work that already holds devices and resources."""

from __future__ import annotations

import warnings
from functools import lru_cache, partial
from typing import Any

from cosa_lattice.allocation.batch.cluster import Work, need_held
from cosa_lattice.allocation.batch.need_syntax import need_text, parse_need
from cosa_lattice.allocation.batch.request import Request, renamed
from cosa_lattice.allocation.node.copying import copy_with
from cosa_lattice.allocation.node.node import Placement
from cosa_lattice.allocation.node.topology import MOST_DEVICES
from cosa_lattice.errors import InputError, InputWarning, Origin
from cosa_lattice.formats.common.fields import Fields, described, text
from cosa_lattice.formats.common.quantities import plain_number, quantity, resource_amount
from cosa_lattice.formats.common.tree import LocatedDict
from cosa_lattice.formats.native import request as native_request
from cosa_lattice.formats.native.copies import is_plain_name
from cosa_lattice.formats.native.node import device_numbers, written_amounts

_PLACEMENT_KEYS = ("node", "devices", "share", "profile", "offset", "resources", "term", "part")
_KEYS = dict.fromkeys(("name", "need", *native_request.RULE_KEYS, "pinned", "placement", *_PLACEMENT_KEYS))
_RULE_KEYS = frozenset(native_request.RULE_KEYS)


def read(entry: Any, origin: Origin) -> Work:
    """One entry of `running`. Work on one node may give its placement's keys directly."""
    fields = Fields(entry, described("running work", entry), origin, _KEYS)
    name, placements = fields.text("name"), _placements(fields)
    work = partial(Work, name, placements, origin=origin, pinned=fields.flag("pinned", False))
    has_rules = any(key in fields for key in _RULE_KEYS.intersection(fields.entries))
    if not has_rules and "need" not in fields:
        return work()
    numbered = any(placement.devices for placement in placements)
    if numbered and "placement" in fields and not has_rules:
        # Beside a list of placements, `need` alone says what the work holds as well.
        return work(fields.read("need", native_request.need, ()))
    need = fields.read("need", partial(native_request.need, keep_undefined=numbered), None)
    gang = 1
    if need is None and "any_of" not in fields:
        held = work()
        if numbered and "gang" not in fields:
            need, gang = held.asks.need, held.asks.gang
        else:
            need = need_held(each for each in held.placements if not each.part)
    return work(request=native_request.request_of(fields, need or (), origin, numbered, gang))


class RunningReader:
    """Reads the entries of `running`. Those that differ only in their name and place are read once."""

    def __init__(self) -> None:
        self._seen: dict[str, Work] = {}

    def read(self, entry: Any, origin: Origin) -> Work:
        """One entry of `running`."""
        if not _is_plainly_placed(entry):
            return read(entry, origin)
        devices = tuple(entry.get("devices", ()))
        key = repr({**entry, "name": None, "node": None, "devices": "devices" in entry and len(devices)})
        if (first := self._seen.get(key)) is None:
            self._seen[key] = read(entry, origin)
            return self._seen[key]
        name, [held] = text(entry["name"]), first.placements
        # Devices under another spelling of the key are the first entry's.
        placement = copy_with(held, node=text(entry["node"]), devices=devices or held.devices)
        request = first.request and renamed(first.request, name, origin, {})
        return copy_with(first, name=name, placements=(placement,), origin=origin, request=request)


def _is_plainly_placed(entry: Any) -> bool:
    """Whether an entry has a name, a node and any device numbers, in a form that needs no further check."""
    return (
        isinstance(entry, LocatedDict)
        and is_plain_name(entry.get("name"))
        and is_plain_name(entry.get("node"))
        and isinstance(devices := entry.get("devices", []), list)
        and all(type(device) is int and 0 <= device < MOST_DEVICES for device in devices)
    )


def _placements(fields: Fields) -> tuple[Placement, ...]:
    if "placement" not in fields:
        return (_placement(fields),)
    if stray := [key for key in _PLACEMENT_KEYS if key in fields]:
        raise InputError(f"{fields.what} has a placement; move {stray[0]} into it", fields.at(stray[0]))
    return listed_placements(fields)


def listed_placements(fields: Fields) -> tuple[Placement, ...]:
    """The placements that an entry lists under `placement`."""
    return tuple(
        _placement(Fields(each, f"a placement of {fields.what}", place, _PLACEMENT_KEYS))
        for each, place in fields.sequence("placement").located()
    )


def _placement(fields: Fields) -> Placement:
    return Placement(
        node=fields.text("node"),
        devices=fields.read("devices", _listed_devices, ()),
        share=fields.read("share", quantity, None),
        profile=fields.text("profile", None),
        offset=fields.integer("offset", None),
        resources=fields.each_by_name("resources", resource_amount),
        term=fields.integer("term", 0),
        part=fields.integer("part", 0),
    )


def _listed_devices(value: Any) -> tuple[int, ...]:
    if not isinstance(value, list):
        raise InputError('list device numbers, as in [0, 1]; for any two devices write need: "GROUP(2)"')
    return device_numbers(value)


def to_native(work: Work) -> dict[str, Any]:
    """The entry that `read` reads back as `work`."""
    placements = [written_placement(placement) for placement in work.placements]
    held = placements[0] if len(placements) == 1 else {"placement": placements}
    asked = _written_request(work.request) if work.request else {}
    return {"name": work.name, **held, **asked, **({"pinned": True} if work.pinned else {})}


def _written_request(request: Request) -> dict[str, Any]:
    # A priority is written even if it is 0: it tells `read` that the need is the request's.
    data = native_request.to_native(request) | {"priority": request.priority}
    if not all(map(reads_back, data.get("any_of", [data.get("need", "")]))):
        message = f"a file cannot spell the need of {request.name}, so it is taken to need what it holds"
        warnings.warn(message, InputWarning, stacklevel=2)
        del data["any_of" if request.any_of else "need"]
    return {key: data[key] for key in ("need", *native_request.RULE_KEYS) if key in data}


@lru_cache(1024)
def reads_back(text: str) -> bool:
    """Whether the syntax of needs can hold `text`. A table's model name may have a bracket or a comma."""
    try:
        return need_text(parse_need(text, keep_undefined=True)) == text
    except InputError:
        return False


def written_placement(placement: Placement) -> dict[str, Any]:
    """The entry of a list of placements that is read back as `placement`."""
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
