"""The design space of a sweep: one accelerator, and the keys of it that vary."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from collections.abc import Mapping as Table
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from cosa_lattice.scheduling.data.accelerator import Accelerator

FIELD_OF_KEY = {
    "capacity": "capacity_bits",
    "fanout": "fanout",
    "read_bandwidth": "read_bandwidth",
    "write_bandwidth": "write_bandwidth",
    "shared_bandwidth": "shared_bandwidth",
}


@dataclass(frozen=True)
class VariedKey:
    """One axis of a sweep: a key of one level, and its values.

    Attributes:
        level: The level's name.
        key: `capacity`, `fanout`, `read_bandwidth`, `write_bandwidth` or `shared_bandwidth`.
        values: What each value means, by the text that it was typed as: `{"1KiB": 8192}`, in bits.
    """

    level: str
    key: str
    values: Table[str, Any]

    @property
    def name(self) -> str:
        """`LEVEL.KEY`."""
        return f"{self.level}.{self.key}"


@dataclass(frozen=True)
class Grid:
    """The designs of a sweep: every combination of the values of its varied keys.

    Attributes:
        base: The accelerator as it was given.
        variations: The varied keys, in the order in which they were given.
    """

    base: Accelerator
    variations: tuple[VariedKey, ...]

    @property
    def names(self) -> tuple[str, ...]:
        """Each varied key's `LEVEL.KEY`."""
        return tuple(variation.name for variation in self.variations)

    @property
    def size(self) -> int:
        """The number of designs."""
        return math.prod(len(variation.values) for variation in self.variations)

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        """The values of each design. The last key changes fastest."""
        return product(*(variation.values for variation in self.variations))

    def design(self, values: Sequence[str]) -> Accelerator:
        """The accelerator that has these values, one for each varied key."""
        changes: dict[str, dict[str, Any]] = {}
        for variation, value in zip(self.variations, values, strict=True):
            changes.setdefault(variation.level, {})[FIELD_OF_KEY[variation.key]] = variation.values[value]
        levels = (
            replace(level, **changes[level.name]) if level.name in changes else level
            for level in self.base.levels
        )
        return replace(self.base, levels=tuple(levels))
