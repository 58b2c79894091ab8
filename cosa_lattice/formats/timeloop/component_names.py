"""The names of components in Accelergy's tables, such as `system.PE[0..15].Buffer`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable

from cosa_lattice.errors import Origin
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.scheduling.data.accelerator import Accelerator

_RANGE = re.compile(r"\[[^\[\]]*\]")
_BOUNDS = re.compile(r"\[([0-9]{1,12})\.\.([0-9]{1,12})\]")


def component_name(path: str) -> str:
    """The last part of a name, without its range."""
    return _RANGE.sub("", path).rpartition(".")[2]


def part_names(accelerator: Accelerator) -> list[str]:
    """The names that a table can price: the levels', outermost first, and the MAC's."""
    return [*(level.name for level in accelerator.levels), accelerator.mac.name]


def check_names(
    table: str, paths: Iterable[str], origin: Origin, accelerator: Accelerator, remarks: Remarks
) -> None:
    """Warns where names end alike, or one such as `system.Buffer[1..16]` shows another design's table."""
    names = part_names(accelerator)
    earlier: dict[str, str] = {}
    for path in paths:
        name, ranges = component_name(path), _BOUNDS.findall(path)
        if name in names and name in earlier:
            remarks.warn(f"the {table} has two tables for {name}; {path} replaces {earlier[name]}", origin)
        earlier[name] = path
        if name in names and ranges:
            theirs = math.prod(int(last) - int(first) + 1 for first, last in ranges)
            if theirs != (ours := accelerator.instances(names.index(name))):
                problem = f"the {table} was made for {theirs} instances of {name}"
                remarks.warn(f"{problem}, and the architecture has {ours}", origin)
