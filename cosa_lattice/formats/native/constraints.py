"""Dataflow constraints, written on a level or in a `constraints` list."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields, integer, number, one_of, text
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.scheduling.data.constraints import (
    CapacityShare,
    Constraint,
    Factor,
    Keep,
    KeepOnly,
    LoopOrder,
    MinUtilisation,
    Split,
)

LEVEL_KEYS = ("keeps", "keep", "bypass", "shares", "temporal", "spatial", "order", "spatial_order", "split")

_Bound = tuple[Literal["=", "<=", ">="], int | None]
_BOUND = re.compile(r"(<=|>=|=)?\s*([0-9]+|whole)", re.I)


def read_entry(value: Any, origin: Origin, levels: Sequence[str]) -> Iterator[Constraint]:
    """The constraints in one entry of a `constraints` list."""
    fields = Fields(value, "a constraint", origin, ("level", *LEVEL_KEYS, "min_utilisation"))
    yield from read_utilisation(fields)
    if any(key in fields for key in ("level", *LEVEL_KEYS)):
        yield from read_on_level(fields, fields.read("level", partial(level_name, levels)))


def level_name(levels: Sequence[str], value: Any) -> str:
    """The one of `levels` that a value names, in any letter case."""
    return one_of(text(value), levels, "level")


def read_utilisation(fields: Fields) -> Iterator[Constraint]:
    """The constraint that `min_utilisation` gives, if that key is present."""
    if "min_utilisation" in fields:
        yield MinUtilisation(fields.number("min_utilisation"), origin=fields.at("min_utilisation"))


def read_on_level(fields: Fields, level: str) -> Iterator[Constraint]:
    """The constraints that an entry's keys put on one level."""
    if "keeps" in fields:
        yield KeepOnly(level, fields.names("keeps"), origin=fields.at("keeps"))
    for key in ("keep", "bypass"):
        for tensor in fields.names(key, ()):
            yield Keep(level, tensor, key == "keep", origin=fields.at(key))
    for tensor, fraction in fields.each("shares", number).items():
        yield CapacityShare(level, tensor, fraction, origin=fields.at("shares"))
    for kind in ("temporal", "spatial"):
        for dimension, bounds in fields.each(kind, _bounds).items():
            for relation, size in bounds:
                yield Factor(level, kind, dimension, size, relation, origin=fields.at(kind))
    if "order" in fields:
        yield LoopOrder(level, fields.names("order"), origin=fields.at("order"))
    if "spatial_order" in fields or "split" in fields:
        order, split = fields.names("spatial_order", ()), fields.integer("split", None)
        yield Split(level, order, split, origin=fields.at("spatial_order"))


def _bounds(value: Any) -> list[_Bound]:
    return [_bound(each) for each in (value if isinstance(value, list) else [value])]


def _bound(value: Any) -> _Bound:
    match = _BOUND.fullmatch(text(value))
    if match is None:
        raise InputError(f'give a factor such as 4, "<=8", ">=2" or whole, not {excerpt(value)}')
    size = None if match[2].isalpha() else integer(match[2])
    return "<=" if match[1] == "<=" else ">=" if match[1] == ">=" else "=", size


def to_native(constraints: Sequence[Constraint]) -> list[dict[str, Any]]:
    """A `constraints` list that reads back in the same order. Neighbours of one kind share an entry."""
    written: list[dict[str, Any]] = []
    for constraint in constraints:
        entry = ({"level": constraint.level} if constraint.level else {}) | _keys(constraint)
        if not (written and _merge_into(written[-1], entry)):
            written.append(entry)
    return written


def _merge_into(last: dict[str, Any], entry: dict[str, Any]) -> bool:
    key = next(reversed(entry))
    if last.keys() != entry.keys() or last.get("level") != entry.get("level"):
        return False
    if key in ("keep", "bypass"):
        last[key] += entry[key]
    elif isinstance(entry[key], dict) and last[key].keys().isdisjoint(entry[key]):
        last[key] |= entry[key]
    else:
        return False
    return True


def _keys(constraint: Constraint) -> dict[str, Any]:
    match constraint:
        case Factor(kind=kind, dimension=dimension, size=size, relation=relation):
            bound = size or "whole"
            return {kind: {dimension: bound if relation == "=" else f"{relation}{bound}"}}
        case LoopOrder(innermost=innermost):
            return {"order": list(innermost)}
        case Split(order=order, split=split):
            return {"spatial_order": list(order)} | ({} if split is None else {"split": split})
        case Keep(tensor=tensor, kept=kept):
            return {"keep" if kept else "bypass": [tensor]}
        case KeepOnly(tensors=tensors):
            return {"keeps": list(tensors)}
        case CapacityShare(tensor=tensor, fraction=fraction):
            return {"shares": {tensor: fraction}}
        case MinUtilisation(fraction=fraction):
            return {"min_utilisation": fraction}
