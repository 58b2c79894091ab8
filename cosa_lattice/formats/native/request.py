"""The `requests` key."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

from cosa_lattice.allocation.batch.need_syntax import need_text, parse_need
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.terms import Need
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields, described, text
from cosa_lattice.formats.common.quantities import resource_amount
from cosa_lattice.formats.native import rules, times
from cosa_lattice.formats.native.copies import Copies, count
from cosa_lattice.formats.native.node import written_amounts

RULE_KEYS = ("priority", "gang", "within", "any_of", *rules.KEYS, *times.KEYS)
"""The keys, besides `need`, that running work keeps from its request."""
KEYS = ("name", "count", "need", "resources", *RULE_KEYS)
_BRACKETS_OR_BREAK = re.compile(r"\([^()]*+\)|([|;]|\bor\b)", re.I)


def read(entry: Any, origin: Origin) -> Copies[Request]:
    """One entry of `requests`, with its number of copies."""
    fields = Fields(entry, described("request", entry), origin, KEYS)
    request = request_of(fields, fields.read("need", need, ()), origin)
    return Copies(request, request.name, origin, fields.read("count", count, None))


def request_of(
    fields: Fields, terms: Need, origin: Origin, keep_undefined: bool = False, gang: int = 1
) -> Request:
    """The request for `terms` that an entry describes. `gang` holds if the entry gives none."""
    return Request(
        name=fields.text("name"),
        need=terms,
        resources=fields.each_by_name("resources", resource_amount),
        priority=fields.integer("priority", 0),
        gang=fields.integer("gang", gang),
        within=fields.text("within", None),
        origin=origin,
        any_of=fields.read("any_of", partial(alternatives, keep_undefined=keep_undefined), ()),
        **rules.read(fields),
        **times.read(fields),
    )


def need(value: Any, keep_undefined: bool = False) -> Need:
    """The need that is written as one text, or as a list of terms."""
    terms = value if isinstance(value, list) else [value]
    return parse_need(",".join(text(term) for term in terms if term != ""), keep_undefined=keep_undefined)


def alternatives(value: Any, keep_undefined: bool = False) -> tuple[Need, ...]:
    """The needs of `any_of`: a list of them, or one text with `or`, `|` or `;` between them."""
    if isinstance(value, str):
        parted = _BRACKETS_OR_BREAK.sub(lambda found: "\n" if found[1] else found[0], text(value))
        value = [each for each in parted.split("\n") if each.strip()]
    if value == []:
        raise InputError('list at least one need, as in ["GROUP(H100,1)", "GROUP(A100,2)"]')
    return tuple(need(each, keep_undefined) for each in (value if isinstance(value, list) else [value]))


def to_native(request: Request) -> dict[str, Any]:
    """The entry that `read` reads back as `request`."""
    data = {
        "name": request.name,
        "need": need_text(request.need),
        "any_of": [need_text(each) for each in request.any_of],
        "resources": written_amounts(request.resources),
        "priority": request.priority,
        "gang": request.gang > 1 and request.gang,
        "within": request.within,
    }
    given = {key: value for key, value in data.items() if value}
    return given | rules.to_native(request) | times.to_native(request)
