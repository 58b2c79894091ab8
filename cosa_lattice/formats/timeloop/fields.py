"""Timeloop's keys under one spelling each. Its versions differ in hyphens, underscores and synonyms."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields
from cosa_lattice.formats.common.spelling import folded
from cosa_lattice.formats.common.tree import Map

MOST_KEYS = 500


def respelt(entries: Map, synonyms: Mapping[str, str]) -> Map:
    """The keys that have a value, folded and renamed. Of two synonyms, the one listed first counts."""
    limits.check(len(entries), MOST_KEYS, "keys in one place", entries.origin)
    rank = {synonym: place for place, synonym in enumerate(synonyms, 1)}
    result = Map((), entries.origin)
    written: dict[str, str] = {}
    for key in sorted(entries, key=lambda key: rank.get(folded(key), 0)):
        first = written.setdefault(folded(key), key)
        if first != key and entries[first] != entries[key]:
            raise InputError(f"{first} and {key} are one key, with two values; keep one", entries.at(key))
        proper = synonyms.get(folded(key), folded(key))
        if entries[key] is not None and proper not in result:
            result[proper], result.origins[proper] = entries[key], entries.at(key)
    return result


def settings(
    value: Any,
    what: str,
    origin: Origin,
    known: Collection[str] | None,
    synonyms: Mapping[str, str] | None = None,
) -> Fields:
    """`value` with its keys respelt. Given `known`, any other key is refused."""
    return Fields(respelt(Fields(value, what, origin).entries, synonyms or {}), what, origin, known)


def overlaid(below: Map, above: Map) -> Map:
    """The keys of both, with those of `above` winning."""
    result = Map({**below, **above}, above.origin)
    limits.check(len(result), MOST_KEYS, "attributes", above.origin)
    result.origins = {key: (above if key in above else below).at(key) for key in result}
    return result


def sections(documents: Sequence[Map], *keys: str) -> Iterator[tuple[Any, Origin]]:
    """What stands under these root keys, unless it is empty."""
    for document in documents:
        yield from ((document[key], document.at(key)) for key in keys if document.get(key))
