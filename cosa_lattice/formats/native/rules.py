"""The keys of a request, or of running work, that say where and beside what it may start."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import fields as fields_of
from functools import partial
from typing import Any, TypeVar

from cosa_lattice.allocation.batch.affinity import Affinity, Gang, Spread
from cosa_lattice.allocation.batch.request import MANAGERS, Request
from cosa_lattice.allocation.batch.selector import Selector
from cosa_lattice.allocation.node.node import NODE
from cosa_lattice.allocation.node.taints import checked_taints
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields, flag, integer, one_of, text
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList, errors_at
from cosa_lattice.formats.native import selectors

Rule = TypeVar("Rule", Affinity, Spread, Gang)

KEYS = (
    *("where", "tolerates", "apart", "copy_of", "labels", "near", "away_from", "spread", "member_of"),
    *("queue", "blocked", "unchecked", "managed_by", "uid"),
)
_RULE_VALUES: dict[str, Callable[[Any], Any]] = {
    "labels": selectors.selector,
    **dict.fromkeys(("name", "within", "across"), text),
    **dict.fromkeys(("skew", "min_domains", "least"), integer),
    **dict.fromkeys(("ignores_where", "ignores_taints"), flag),
}
_BETWEEN_TAINTS = re.compile(r"[\s,;|]+")
_AROUND_SIGNS = re.compile(r" ?([=:]) ?")


def read(fields: Fields) -> dict[str, Any]:
    """The arguments of `Request` for those of `KEYS` that an entry has."""
    return {key: _value(fields, key) for key in KEYS if key in fields}


def _value(fields: Fields, key: str) -> Any:
    what, origin = f"{key} of {fields.what}", fields.at(key)
    match key:
        case "labels":
            return fields.each(key, selectors.label)
        case "near" | "away_from":
            return _rules(Affinity, fields.entries[key], what, origin)
        case "spread":
            return _rules(Spread, fields.entries[key], what, origin)
        case "member_of" if isinstance(fields.entries[key], LocatedDict):
            return _rule(Gang, fields.entries[key], what, origin)
    return fields.read(key, _PLAIN_VALUES.get(key, text))


def _rules(kind: type[Rule], value: Any, what: str, origin: Origin) -> tuple[Rule, ...]:
    entries = value.located() if isinstance(value, LocatedList) else [(value, origin)]
    return tuple(_rule(kind, entry, what, place) for entry, place in entries)


def _rule(kind: type[Rule], entry: Any, what: str, origin: Origin) -> Rule:
    """An entry whose keys are the fields of `kind`. Only the first is required."""
    keys = [each.name for each in fields_of(kind)]
    fields = Fields(entry, what, origin, keys)
    given = {key: fields.read(key, _RULE_VALUES[key]) for key in keys if key == keys[0] or key in fields}
    with errors_at(fields.origin):
        return kind(**given)


def taints(value: Any) -> tuple[str, ...]:
    """A value as taints or tolerations: a list, or one text with commas or spaces between them."""
    if isinstance(value, str):
        value = [each for each in _BETWEEN_TAINTS.split(_AROUND_SIGNS.sub(r"\1", value)) if each]
    entries = value if isinstance(value, list) else [value]
    if any(isinstance(each, dict) for each in entries):
        raise InputError("write each as one text, as in [team=red, gpu:NoSchedule]")
    return checked_taints([text(each) for each in entries], "one of them", None)


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(map(text, value if isinstance(value, list) else [value]))


def _text_or_flag(if_true: str, value: Any) -> str | None:
    if isinstance(value, bool):
        return if_true if value else None
    return text(value)


_PLAIN_VALUES: dict[str, Callable[[Any], Any]] = {
    "where": selectors.selector,
    "tolerates": taints,
    "apart": partial(_text_or_flag, NODE),
    "blocked": partial(_text_or_flag, "it is marked as blocked"),
    "unchecked": _texts,
    "managed_by": lambda value: one_of(text(value), MANAGERS, "manager"),
}


def to_native(request: Request) -> dict[str, Any]:
    """The keys from which `read` gives the rules of `request`."""
    return {key: _written(value) for key in KEYS if (value := getattr(request, key))}


def _written(value: Any) -> Any:
    if isinstance(value, str | int):
        return value
    if isinstance(value, Selector):
        return selectors.to_native(value)
    if isinstance(value, tuple):
        return [_written(each) for each in value]
    if isinstance(value, Affinity | Spread | Gang):
        stated = (each.name for each in fields_of(value) if getattr(value, each.name) != each.default)
        keys = {key: _written(getattr(value, key)) for key in stated}
        return keys["name"] if list(keys) == ["name"] else keys
    return dict(value)
