"""The built-in tables of energy, area and leakage for each process. Their files say how they were made."""

from __future__ import annotations

import csv
import math
import re
import reprlib
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from cosa_lattice.errors import InputError

TECHNOLOGIES = ("22nm", "32nm", "45nm", "65nm", "90nm")
ASSUMED_HZ = 1e9
"""The clock at which a design that has none leaks."""

LARGEST_ARRAY_BITS = 2**30
ACCESS_BITS = tuple(8 << power for power in range(10))
"""The widths of the SRAM table's accesses."""

WIDEST_OPERAND_BITS = 32

_TABLES = Path(__file__).with_name("tables")


class Figures(NamedTuple):
    """The energies of a read and of a write, or both of one operation; the area; and the leakage power."""

    read_pj: float
    write_pj: float
    area_um2: float
    leak_uw: float

    def scaled(self, energy: float, size: float) -> Figures:
        """These with the energies times `energy`, and the area and the leakage times `size`."""
        return Figures(
            self.read_pj * energy, self.write_pj * energy, self.area_um2 * size, self.leak_uw * size
        )

    def leak_pj(self, hz: float | None) -> float:
        """The energy that leaks in one cycle of a clock."""
        return self.leak_uw * 1e6 / (hz or ASSUMED_HZ)


def technology_name(value: object) -> str:
    """The name in `TECHNOLOGIES` that `22nm`, `22 nm`, `22NM` or 22 spells."""
    match = re.fullmatch(r"\s*([0-9]+)(?:\.0*)?\s*(?:nm)?\s*", str(value), re.IGNORECASE)
    if not match or f"{match[1]}nm" not in TECHNOLOGIES:
        raise InputError(
            f"there are no tables for the technology {reprlib.repr(value)}; "
            f"choose from {', '.join(TECHNOLOGIES)}, or give the parts figures of their own"
        )
    return f"{match[1]}nm"


@lru_cache(maxsize=4096)
def array(technology: str, capacity_bits: int, access_bits: int) -> Figures:
    """One array on chip, from a register to a large SRAM, which moves `access_bits` at once."""
    rows = capacity_bits / access_bits
    # Outside the table's widths, an array is several of the nearest side by side, or a part of one.
    width = min(max(access_bits, ACCESS_BITS[0]), ACCESS_BITS[-1])
    figures = _interpolated(ACCESS_BITS, width, lambda at: _of_width(technology, ACCESS_BITS[at], rows))
    return figures.scaled(access_bits / width, access_bits / width)


def dram_pj(access_bits: int) -> float:
    """The energy of one read or write off chip."""
    return float(_components()["dram"]["pj_per_bit"] * access_bits)


@lru_cache(maxsize=256)
def multiply_add(technology: str, operand_bits: int, sum_bits: int) -> Figures:
    """An integer multiplier, which grows as the square of its width, and an adder."""
    parts = _logic(technology, "multiplier", operand_bits, power=2), _logic(technology, "adder", sum_bits)
    return Figures(*map(sum, zip(*parts, strict=True)))


def _of_width(technology: str, width: int, rows: float) -> Figures:
    depths, figures = _column(technology, width)
    return figures[0].scaled(1, rows) if rows < 1 else _interpolated(depths, rows, figures.__getitem__)


def _interpolated(points: Sequence[int], x: float, figures_at: Callable[[int], Figures]) -> Figures:
    """The figures at `x`, on a line in logarithms through the points around it, or the last two."""
    at = bisect_right(points, x) - 1
    if points[at] == x:
        return figures_at(at)
    at = min(at, len(points) - 2)
    part = math.log(x / points[at]) / math.log(points[at + 1] / points[at])
    ends = zip(figures_at(at), figures_at(at + 1), strict=True)
    return Figures(*(low * (high / low) ** part for low, high in ends))


@cache
def _column(technology: str, width: int) -> tuple[list[int], list[Figures]]:
    """The numbers of rows that the tables have for one width, from a register's one, and their figures."""
    depths, figures = [1], [_logic(technology, "register", width)]
    for name, bits, capacity_bytes, *values in _sram():
        if name == technology and int(bits) == width:
            depths.append(int(capacity_bytes) * 8 // width)
            figures.append(Figures(*map(float, values)))
    # No figure is above a deeper array's. CACTI lays out each size anew, and a register has leakier cells.
    least = accumulate(reversed(figures), lambda deeper, own: Figures(*map(min, deeper, own)))
    return depths, list(least)[::-1]


def _logic(technology: str, name: str, bits: int, power: int = 1) -> Figures:
    part, scaling = _components()["logic"][name], _components()["scaling"][technology]
    size = (bits / part["bits"]) ** power
    energy, leak = part["energy_pj"] * scaling["energy"], part["leak_uw"] * scaling["energy"]
    return Figures(energy, energy, part["area_um2"] * scaling["area"], leak).scaled(size, size)


@cache
def _sram() -> list[list[str]]:
    lines = (_TABLES / "sram.csv").read_text(encoding="utf-8").splitlines()
    return list(csv.reader(line for line in lines if not line.startswith("#")))[1:]


@cache
def _components() -> dict[str, Any]:
    import tomllib

    return tomllib.loads((_TABLES / "components.toml").read_text(encoding="utf-8"))
