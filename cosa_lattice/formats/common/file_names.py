"""File names made from users' text."""

from __future__ import annotations

import re
from collections.abc import Iterable

_LONGEST_NAME = 80
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com[0-9]|lpt[0-9])(?:\.|$)", re.I)


def safe_name(text: str) -> str:
    """A file name, with no suffix, that stays in its folder on any system."""
    name = re.sub(r"[^A-Za-z0-9_.-]+", "_", text)[:_LONGEST_NAME].strip(".-") or "unnamed"
    return f"_{name}" if _WINDOWS_DEVICE.match(name) else name


def unique_names(texts: Iterable[str]) -> list[str]:
    """A safe name for each text, no two alike even where letter case is ignored."""
    names: list[str] = []
    uses: dict[str, int] = {}
    for text in texts:
        name = stem = safe_name(text)
        while name.lower() in uses:
            uses[stem.lower()] += 1
            name = f"{stem}-{uses[stem.lower()]}"
        uses[name.lower()] = 1
        names.append(name)
    return names
