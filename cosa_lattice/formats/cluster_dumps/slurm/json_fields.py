"""The fields of Slurm's JSON, whose spelling of numbers and lists differs from release to release."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cosa_lattice.errors import InputError
from cosa_lattice.formats.cluster_dumps.slurm import values
from cosa_lattice.formats.common.spelling import excerpt

# What Slurm stores for "not set" and "unlimited", in 32 and 64 bits. Older releases print it as it is.
_NO_VALUE = (2**32 - 2, 2**32 - 1, 2**64 - 2, 2**64 - 1)
_NO_COUNT = 2**16 - 2


class Entry:
    """One JSON object. A key may be a path, such as `cpus/minimum`."""

    def __init__(self, content: object) -> None:
        self._content = content

    def get(self, path: str) -> Any:
        """A value, or None. A number in the form `{set, infinite, number}` is unwrapped."""
        value: Any = self._content
        for key in path.split("/"):
            value = value.get(key) if isinstance(value, dict) else None
        if isinstance(value, dict) and "number" in value:
            return value["number"] if value.get("set", True) and not value.get("infinite") else None
        return value

    def number(self, path: str) -> int:
        """A whole number, which is 0 if it is not set or unlimited."""
        value = self.get(path)
        if isinstance(value, int):
            return 0 if value < 0 or value in _NO_VALUE else int(value)
        if isinstance(value, float) and value.is_integer():
            return max(0, int(value))
        if value is None or value in ("Infinity", "NaN"):
            return 0
        if isinstance(value, str) and value.isdecimal():
            return values.size(value)
        raise InputError(f"{path} is {excerpt(value)}, which is no whole number")

    def count(self, path: str) -> int:
        """A number that Slurm keeps in 16 bits."""
        number = self.number(path)
        return number if number < _NO_COUNT else 0

    def text(self, path: str) -> str:
        """A text, or a list joined by commas. It is empty if it is not set."""
        value = self.get(path)
        if isinstance(value, list) and all(isinstance(each, str | int) for each in value):
            value = ",".join(map(str, value))
        if isinstance(value, Mapping | list):
            raise InputError(f"{path} is {excerpt(value)}, where text is expected")
        return "" if value is None or value in values.UNSET else values.without_controls(str(value))

    def needed(self, path: str) -> str:
        """A text that every whole record has."""
        if not values.names(text := self.text(path)):
            raise InputError(f"{path} is missing")
        return text

    def words(self, path: str) -> list[str]:
        """A list, or a text split at its commas."""
        return values.names(self.text(path))

    def entries(self, path: str) -> list[Entry]:
        """The objects of a list."""
        value = self.get(path)
        return [Entry(each) for each in value] if isinstance(value, list) else []
