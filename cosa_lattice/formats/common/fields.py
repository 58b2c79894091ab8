"""Typed access to a set of keys, with errors that give the file, the line and the fix."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Collection
from enum import Enum
from functools import partial
from typing import Any, TypeVar

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.quantities import exact_number
from cosa_lattice.formats.common.spelling import did_you_mean, excerpt, normal_key
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList

T = TypeVar("T")
D = TypeVar("D")

_FLAGS = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


class _Required(Enum):
    """The default of a getter whose key must be present."""

    KEY = 0


def integer(value: Any) -> int:
    """A value as a whole number."""
    if type(value) is int and abs(value) < 2**63:
        return value
    exact = exact_number(value)
    if exact is None or exact.denominator != 1:
        raise InputError(f"give a whole number, not {excerpt(value)}")
    return exact.numerator


def number(value: Any) -> float:
    """A value as a number, which stays an `int` if it is whole."""
    exact = exact_number(value)
    if exact is None:
        raise InputError(f"give a number, not {excerpt(value)}")
    return exact.numerator if exact.denominator == 1 else float(exact)


def text(value: Any) -> str:
    """A value as one line of text, trimmed and in Unicode's composed form."""
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, (str, int, float)) or not (stripped := str(value).strip()):
        raise InputError(f"give some text, not {excerpt(value)}")
    if stripped.isprintable():
        return unicodedata.normalize("NFC", stripped)
    spaced = " ".join(stripped.split())
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in spaced):
        raise InputError(f"{excerpt(value)} holds a control character; remove it")
    return unicodedata.normalize("NFC", spaced)


def flag(value: Any) -> bool:
    """A value as true or false, which may be spelt yes, no, on, off, 1 or 0."""
    if not isinstance(value, str | int) or str(value).lower() not in _FLAGS:
        raise InputError(f"give true or false, not {excerpt(value)}")
    return _FLAGS[str(value).lower()]


def names(value: Any) -> tuple[str, ...]:
    """A value as names: from a list, or from one text with commas or spaces between them."""
    if isinstance(value, list):
        return tuple(text(item) for item in value)
    return tuple(text(value).replace(",", " ").split())


def _sequence(value: Any) -> LocatedList:
    if not isinstance(value, LocatedList):
        raise InputError(f"give a list, not {excerpt(value)}")
    return value


def _mapping(value: Any) -> LocatedDict:
    if not isinstance(value, LocatedDict):
        raise InputError(f"give keys and values, as in {{key: value}}, not {excerpt(value)}")
    return value


class Fields:
    """The keys of one entry of a file, read by type. Messages call the entry `what`.

    Given `known`, other keys are refused, and letter case and hyphens do not matter. A key with an empty
    value counts as absent. A getter with no default refuses an absent key.
    """

    def __init__(self, value: Any, what: str, origin: Origin, known: Collection[str] | None = None) -> None:
        if not isinstance(value, LocatedDict):
            raise InputError(
                f"{what} needs keys and values, as in {{key: value}}, not {excerpt(value)}", origin
            )
        self.what = what
        self.origin = value.origin
        self.entries = (
            value
            if known is None or all(map(known.__contains__, value))
            else self._with_known_spellings(value, known)
        )

    def _with_known_spellings(self, entries: LocatedDict, known: Collection[str]) -> LocatedDict:
        spellings = {normal_key(key): key for key in known}
        renamed = LocatedDict((), entries.origin)
        for key, value in entries.items():
            proper = key if key in known else spellings.get(normal_key(key))
            if proper is None:
                advice = did_you_mean(key, known) or f" The keys are {', '.join(known)}."
                raise InputError(f"{self.what} has the unknown key {excerpt(key)}.{advice}", entries.at(key))
            if proper in renamed:
                raise InputError(f"{self.what} gives {proper} twice; keep one", entries.at(key))
            renamed[proper], renamed.origins[proper] = value, entries.at(key)
        return renamed

    def __contains__(self, key: str) -> bool:
        return self.entries.get(key) is not None

    def at(self, key: str) -> Origin:
        """Where a key stands, or else the entry."""
        return self.entries.at(key)

    def read(self, key: str, convert: Callable[[Any], T], default: D | _Required = _Required.KEY) -> T | D:
        """A key's value through `convert`, whose errors get the key's name and line."""
        value = self.entries.get(key)
        if value is None:
            if isinstance(default, _Required):
                raise InputError(f"{self.what} has no {key}; add it", self.at(key))
            return default
        try:
            return convert(value)
        except InputError as error:
            if error.origin:
                raise
            raise InputError(f"{key} of {self.what}: {error.message}", self.at(key)) from None

    def each(self, key: str, convert: Callable[[Any], T]) -> dict[str, T]:
        """The keys under `key`, which the user chooses, with their values converted."""
        return self.each_by_name(key, lambda _, value: convert(value))

    def each_by_name(self, key: str, convert: Callable[[str, Any], T]) -> dict[str, T]:
        """The keys under `key`, with each value converted by a function of its key and itself."""
        if key not in self:
            return {}
        inner = Fields(self.mapping(key), f"{key} of {self.what}", self.origin)
        try:
            return {text(name): inner.read(name, partial(convert, text(name))) for name in inner.entries}
        except InputError as error:
            raise error.at(self.at(key)) from None

    def integer(self, key: str, default: D | _Required = _Required.KEY) -> int | D:
        """A key's value as a whole number."""
        return self.read(key, integer, default)

    def number(self, key: str, default: D | _Required = _Required.KEY) -> float | D:
        """A key's value as a number."""
        return self.read(key, number, default)

    def text(self, key: str, default: D | _Required = _Required.KEY) -> str | D:
        """A key's value as one line of text."""
        return self.read(key, text, default)

    def flag(self, key: str, default: D | _Required = _Required.KEY) -> bool | D:
        """A key's value as true or false."""
        return self.read(key, flag, default)

    def names(self, key: str, default: D | _Required = _Required.KEY) -> tuple[str, ...] | D:
        """A key's value as names."""
        return self.read(key, names, default)

    def sequence(self, key: str, default: D | _Required = _Required.KEY) -> LocatedList | D:
        """The list under a key."""
        return self.read(key, _sequence, default)

    def mapping(self, key: str, default: D | _Required = _Required.KEY) -> LocatedDict | D:
        """The keys and values under a key."""
        return self.read(key, _mapping, default)


def described(kind: str, value: Any) -> str:
    """What a message calls an entry: `level Buffer`, or `a level` where it has no usable name."""
    name = value.get("name") if isinstance(value, LocatedDict) else None
    return (
        f"{kind} {name}"
        if isinstance(name, str | int) and str(name).isprintable() and name != ""
        else f"a {kind}"
    )


def one_of(name: str, known: Collection[str], what: str) -> str:
    """The known name that `name` spells, in any letter case."""
    alike = [each for each in known if each.lower() == name.lower()]
    if name in known or len(alike) == 1:
        return name if name in known else alike[0]
    advice = did_you_mean(name, known) or f" Choose from {', '.join(list(known)[:20]) or 'none'}."
    raise InputError(f"there is no {what} {excerpt(name)}.{advice}")


def list_under(value: Any, key: str, origin: Origin) -> LocatedList:
    """The list under a root key, which may be empty."""
    if not isinstance(value, LocatedList | None):
        raise InputError(f"{key} takes a list, each entry starting with `- `, not {excerpt(value)}", origin)
    return LocatedList((), origin) if value is None else value
