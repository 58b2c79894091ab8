"""The `requests` key."""

from __future__ import annotations

from typing import Any

from cosa_lattice.allocation.batch.need_syntax import need_text, parse_need
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.terms import Need
from cosa_lattice.errors import Origin
from cosa_lattice.formats.common.fields import Fields, described, text
from cosa_lattice.formats.common.quantities import resource_amount
from cosa_lattice.formats.native.copies import Copies, count
from cosa_lattice.formats.native.node import written_amounts

RULE_KEYS = ("priority", "gang", "within")
"""The keys, besides `need`, that running work keeps from its request."""
KEYS = ("name", "count", "need", "resources", *RULE_KEYS)


def read(entry: Any, origin: Origin) -> Copies[Request]:
    """One entry of `requests`, with its number of copies."""
    fields = Fields(entry, described("request", entry), origin, KEYS)
    request = request_of(fields, fields.read("need", need, ()), origin)
    return Copies(request, request.name, origin, fields.read("count", count, None))


def request_of(fields: Fields, terms: Need, origin: Origin) -> Request:
    """The request for `terms` that an entry describes."""
    return Request(
        name=fields.text("name"),
        need=terms,
        resources=fields.each_by_name("resources", resource_amount),
        priority=fields.integer("priority", 0),
        gang=fields.integer("gang", 1),
        within=fields.text("within", None),
        origin=origin,
    )


def need(value: Any, keep_undefined: bool = False) -> Need:
    """The need that is written as one text, or as a list of terms."""
    terms = value if isinstance(value, list) else [value]
    return parse_need(",".join(text(term) for term in terms if term != ""), keep_undefined=keep_undefined)


def to_native(request: Request) -> dict[str, Any]:
    """The entry that `read` reads back as `request`."""
    data = {
        "name": request.name,
        "need": need_text(request.need),
        "resources": written_amounts(request.resources),
        "priority": request.priority,
        "gang": request.gang > 1 and request.gang,
        "within": request.within,
    }
    return {key: value for key, value in data.items() if value}
