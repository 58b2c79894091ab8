"""What the inputs of one call hold, sorted by root key and not yet merged."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cosa_lattice.errors import Origin
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.tree import LocatedDict


@dataclass(frozen=True)
class Section:
    """The value of a native key, or a library object that stands for one."""

    value: Any
    origin: Origin


@dataclass
class Sections:
    """`native` holds, under each native key, what every input gave for it, in the order given."""

    dims: Mapping[str, int]
    remarks: Remarks = field(default_factory=Remarks)
    native: defaultdict[str, list[Section]] = field(default_factory=lambda: defaultdict(list))
    timeloop: list[LocatedDict] = field(default_factory=list)
    kubernetes: list[LocatedDict] = field(default_factory=list)
    layer_file_counts: Counter[str] = field(default_factory=Counter)
    symbols: set[str] = field(default_factory=set)

    def add(self, key: str, value: Any, origin: Origin) -> None:
        self.native[key].append(Section(value, origin))
