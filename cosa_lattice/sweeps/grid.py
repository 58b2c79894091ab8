"""The designs of a sweep: one accelerator, and every combination of the values of its varied keys."""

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
    """A key of one level, and its `values`: what each means, under the user's spelling of it."""

    level: str
    key: str
    values: Table[str, Any]

    @property
    def name(self) -> str:
        """`LEVEL.KEY`."""
        return f"{self.level}.{self.key}"


@dataclass(frozen=True)
class Grid:
    """Every combination of the varied keys' values, each put into the accelerator `base`."""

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
