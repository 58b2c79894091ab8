"""Users' words in comparisons and messages: normal forms, near misses and excerpts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

_SHOWN_CHARACTERS = 60
_BRACKETS = str.maketrans("()[]", "    ")


def did_you_mean(word: str, options: Iterable[str]) -> str:
    """A sentence, led by a space, that names the nearest option; empty if none is near."""
    import difflib

    by_lower_case = {option.lower(): option for option in options}
    nearest = difflib.get_close_matches(word[:_SHOWN_CHARACTERS].lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]}?" if nearest else ""


@lru_cache(maxsize=1024)
def normal_key(key: str) -> str:
    """A key or column name without the differences of letter case, spaces and hyphens."""
    return "_".join(key.lower().replace("-", " ").replace("_", " ").split())


@lru_cache(maxsize=1024)
def normal_key_with_unit(key: str) -> str:
    """A `normal_key` without the brackets around its unit: `Memory (GiB)` is `memory_gib`."""
    return normal_key(key.translate(_BRACKETS))


def first_few(names: Sequence[str]) -> str:
    """The first three names, and how many more there are."""
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


def excerpt(value: Any) -> str:
    """A user's value, short enough for a message."""
    if isinstance(value, dict | list):
        return "a set of keys" if isinstance(value, dict) else "a list"
    if value is None:
        return "empty"
    text = repr(value) if isinstance(value, str) else str(value)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."
