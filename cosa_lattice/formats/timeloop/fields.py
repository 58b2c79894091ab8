"""Timeloop's keys under one spelling each. Its versions differ in hyphens, underscores and synonyms."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields
from cosa_lattice.formats.common.spelling import normal_key
from cosa_lattice.formats.common.tree import LocatedDict

MOST_KEYS = 500


def with_standard_keys(entries: LocatedDict, synonyms: Mapping[str, str]) -> LocatedDict:
    """The keys that have a value, in normal form and renamed. Of two synonyms, the first listed counts."""
    limits.check(len(entries), MOST_KEYS, "keys in one place", entries.origin)
    rank = {synonym: place for place, synonym in enumerate(synonyms, 1)}
    result = LocatedDict((), entries.origin)
    written: dict[str, str] = {}
    for key in sorted(entries, key=lambda key: rank.get(normal_key(key), 0)):
        first = written.setdefault(normal_key(key), key)
        if first != key and entries[first] != entries[key]:
            raise InputError(f"{first} and {key} are one key, with two values; keep one", entries.at(key))
        proper = synonyms.get(normal_key(key), normal_key(key))
        if entries[key] is not None and proper not in result:
            result[proper], result.origins[proper] = entries[key], entries.at(key)
    return result


def timeloop_fields(
    value: Any,
    what: str,
    origin: Origin,
    known: Collection[str] | None,
    synonyms: Mapping[str, str] | None = None,
) -> Fields:
    """An entry's keys under their standard names. Given `known`, any other key is refused."""
    return Fields(
        with_standard_keys(Fields(value, what, origin).entries, synonyms or {}), what, origin, known
    )


def merged(below: LocatedDict, above: LocatedDict) -> LocatedDict:
    """The keys of both, with those of `above` winning."""
    result = LocatedDict({**below, **above}, above.origin)
    limits.check(len(result), MOST_KEYS, "attributes", above.origin)
    result.origins = {key: (above if key in above else below).at(key) for key in result}
    return result


def sections_under(documents: Sequence[LocatedDict], *keys: str) -> Iterator[tuple[Any, Origin]]:
    """What stands under these root keys, unless it is empty."""
    for document in documents:
        yield from ((document[key], document.at(key)) for key in keys if document.get(key))
