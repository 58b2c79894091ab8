"""The design space of a sweep: one accelerator, and the keys of it that vary."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from collections.abc import Mapping as Table
from dataclasses import dataclass, field, replace
from functools import cached_property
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
LANES = "lanes"
DIM = "dim"


@dataclass(frozen=True)
class VariedKey:
    """One axis of a sweep: a key of one level, and its values.

    Attributes:
        level: The name of the level or the vector unit, or `dim` for a size of the network.
        key: `capacity`, `fanout`, `read_bandwidth`, `write_bandwidth` or `shared_bandwidth`; `lanes`; or
            the name of the size.
        values: What each value means, by the text that it was typed as: `{"1KiB": 8192}`, in bits.
        texts: The values in their order. Only a tied key may have one twice.
        is_dim: Whether it is a size of the network, as `--dim` sets.
    """

    level: str
    key: str
    values: Table[str, Any]
    texts: tuple[str, ...] = field(default=(), kw_only=True)
    is_dim: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "texts", self.texts or tuple(self.values))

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
        ties: The names of keys that change together: their first values make one design, and so on.
    """

    base: Accelerator
    variations: tuple[VariedKey, ...]
    ties: tuple[tuple[str, ...], ...] = field(default=(), kw_only=True)

    @property
    def names(self) -> tuple[str, ...]:
        """Each varied key's `LEVEL.KEY`."""
        return tuple(variation.name for variation in self.variations)

    @cached_property
    def axes(self) -> tuple[tuple[int, ...], ...]:
        """The places in `variations` of the keys that change together: each tie, and each other key alone."""
        tied = {name: tie for tie in self.ties for name in tie}
        groups = (tuple(sorted(map(self.names.index, tied.get(name, (name,))))) for name in self.names)
        return tuple(dict.fromkeys(groups))

    @property
    def lengths(self) -> tuple[int, ...]:
        """The number of values on each axis."""
        return tuple(len(self.variations[axis[0]].texts) for axis in self.axes)

    @property
    def size(self) -> int:
        """The number of designs."""
        return math.prod(self.lengths)

    @cached_property
    def settings(self) -> tuple[dict[str, int], ...]:
        """Each `dims` that some design has, that of the first design first."""
        has_dim = (any(self.variations[key].is_dim for key in axis) for axis in self.axes)
        places = (
            range(length if varies else 1) for length, varies in zip(self.lengths, has_dim, strict=True)
        )
        sizes = map(self.dims, map(self.values_at, product(*places)))
        return tuple({tuple(each.values()): each for each in sizes}.values())

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        """The values of each design. The last key changes fastest."""
        return map(self.values_at, product(*map(range, self.lengths)))

    def values_at(self, places: Sequence[int]) -> tuple[str, ...]:
        """The values of the design that is at these places, one on each axis."""
        by_key = {key: place for axis, place in zip(self.axes, places, strict=True) for key in axis}
        return tuple(variation.texts[by_key[key]] for key, variation in enumerate(self.variations))

    def design(self, values: Sequence[str]) -> Accelerator:
        """The accelerator that has these values, one for each varied key."""
        changes: dict[str, dict[str, Any]] = {}
        vector = self.base.vector
        for variation, value in zip(self.variations, values, strict=True):
            if variation.key == LANES and vector:
                vector = replace(vector, lanes=variation.values[value])
            elif not variation.is_dim:
                changes.setdefault(variation.level, {})[FIELD_OF_KEY[variation.key]] = variation.values[value]
        levels = (
            replace(level, **changes[level.name]) if level.name in changes else level
            for level in self.base.levels
        )
        return replace(self.base, levels=tuple(levels), vector=vector)

    def dims(self, values: Sequence[str]) -> dict[str, int]:
        """The sizes of the network that these values set, by name."""
        pairs = zip(self.variations, values, strict=True)
        return {variation.key: variation.values[value] for variation, value in pairs if variation.is_dim}

    def sizes(self, values: Sequence[str]) -> tuple[int, ...]:
        """The values of `dims`. Designs that have the same do the same work, and can be compared."""
        return tuple(self.dims(values).values())
