"""A stack of memory levels, outermost first, each fanning out to copies of the next, above the MACs."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from cosa_lattice.errors import InputError
from cosa_lattice.scheduling.data import technology as tables
from cosa_lattice.scheduling.data.constraints import Constraint
from cosa_lattice.scheduling.data.field_types import check_field_types

_BITS_PER_KIB = 8192
UM2_PER_MM2 = 1e6
MACRO_FIGURES = ("read_pj", "write_pj", "update_pj", "area_um2", "leak_pj")

_Part = TypeVar("_Part", "Level", "Mac", "VectorUnit")


@dataclass(frozen=True)
class Macro:
    """One row of a memory compiler's data sheet. Its figures are for one instance, as a `Level`'s are.

    Args:
        capacity_bits: Its size.
        read_pj: The energy of one access that reads.
        write_pj: The energy of one access that writes.
        update_pj: The energy of one access that updates a partial sum.
        area_um2: Its area.
        leak_pj: The energy that it leaks in a cycle.
    """

    capacity_bits: int
    read_pj: float | None = None
    write_pj: float | None = None
    update_pj: float | None = None
    area_um2: float | None = None
    leak_pj: float | None = None

    def __post_init__(self) -> None:
        check_field_types(self)
        for key in ("capacity_bits", *MACRO_FIGURES):
            _require("a macro", key, getattr(self, key), 0)


@dataclass(frozen=True)
class Level:
    """One memory level. Capacity and bandwidths are for one instance, and `None` is no limit.

    Args:
        name: What constraints, mappings and results call it.
        capacity_bits: Its size.
        word_bits: The width of a word.
        fanout: The X by Y mesh of copies of the next level, or of MACs, beneath each instance.
        read_pj: The energy of one access that reads. `None` is Timeloop's default.
        write_pj: The energy of one access that writes. `None` is Timeloop's default.
        update_pj: The energy of one access that updates a partial sum. `None` is that of a write.
        dram: Whether the default energy is that of DRAM even though it has a capacity.
        block: The words that one access moves.
        cluster: How many instances share one array, and so one access.
        read_bandwidth: The words that it can read in a cycle.
        write_bandwidth: The words that it can write in a cycle.
        shared_bandwidth: The words that it can read and write in a cycle, together.
        buffering: How many sets of tiles it holds: 2 for double buffering.
        tensor_bits: The width of a tensor, by name or role, at this level alone.
        area_um2: The area of one instance.
        leak_pj: The energy that one instance leaks in a cycle.
        gated: Whether the instances that a layer leaves idle are switched off, and leak nothing.
        overlap: Whether it is filled and drained while the levels beneath work. If not, they wait.
        macros: A data sheet. The smallest macro that holds the level gives the figures that it lacks.
    """

    name: str
    capacity_bits: int | None = None
    word_bits: int = 8
    fanout: tuple[int, int] = (1, 1)
    read_pj: float | None = None
    write_pj: float | None = None
    update_pj: float | None = None
    dram: bool = False
    block: int = 1
    cluster: int = 1
    read_bandwidth: float | None = None
    write_bandwidth: float | None = None
    shared_bandwidth: float | None = None
    buffering: float = 1
    tensor_bits: Mapping[str, float] = field(default_factory=dict)
    area_um2: float | None = field(default=None, kw_only=True)
    leak_pj: float | None = field(default=None, kw_only=True)
    gated: bool = field(default=False, kw_only=True)
    overlap: bool = field(default=True, kw_only=True)
    macros: tuple[Macro, ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        check_field_types(self)
        where = f"level {self.name}"
        for key in ("word_bits", "block", "cluster", "buffering"):
            _require(where, key, getattr(self, key), 1)
        for key in ("capacity_bits", *MACRO_FIGURES):
            _require(where, key, getattr(self, key), 0)
        for key, width in self.tensor_bits.items():
            _require(where, f"the width of {key}", width, 1)
        _require(where, "fanout", min(self.fanout), 1)
        for kind, bandwidth in self.bandwidths.items():
            if not 0 < bandwidth < math.inf:
                raise InputError(
                    f"{where} has a {kind} bandwidth of {bandwidth}; give more than 0, or leave it out"
                )
        if self.macros and self.macro is None:
            largest = max(macro.capacity_bits for macro in self.macros) / _BITS_PER_KIB
            fault = (
                f"no macro of {where} holds it"
                if self.capacity_bits
                else f"{where} has macros and no capacity"
            )
            raise InputError(f"{fault}; give it a capacity of {largest:g} KiB or less")

    @property
    def macro(self) -> Macro | None:
        """The smallest of its macros that holds it."""
        bits = math.inf if self.capacity_bits is None else self.capacity_bits
        holding = (macro for macro in self.macros if macro.capacity_bits >= bits)
        return min(holding, key=lambda macro: macro.capacity_bits, default=None)

    @property
    def bandwidths(self) -> dict[str, float]:
        """The bandwidths that it has, among `read`, `write` and `shared`."""
        given = {"read": self.read_bandwidth, "write": self.write_bandwidth, "shared": self.shared_bandwidth}
        return {kind: limit for kind, limit in given.items() if limit is not None}

    @property
    def usable_bits(self) -> int | None:
        """The bits that one set of tiles may take, or `None` if there is no limit."""
        return None if self.capacity_bits is None else int(self.capacity_bits // self.buffering)

    @property
    def array_width(self) -> int:
        """The bits that one access moves, for all the instances of a cluster."""
        return self.block * self.word_bits * self.cluster

    @property
    def default_pj(self) -> float:
        """Timeloop's built-in energy for one access."""
        scale = self.word_bits * self.block / 16
        if self.dram or self.capacity_bits is None:
            return 200 * scale
        cluster_kib = self.capacity_bits * self.cluster / _BITS_PER_KIB
        return (1 + (cluster_kib - 0.5) * 5 / 99.5) * scale

    @property
    def access_pj(self) -> tuple[float, float, float]:
        """The energy of one read, one fill and one update. `Accelerator.priced` has those that it lacks."""
        read = self.default_pj if self.read_pj is None else self.read_pj
        write = self.default_pj if self.write_pj is None else self.write_pj
        return read, write, write if self.update_pj is None else self.update_pj


@dataclass(frozen=True)
class Mac:
    """One multiply-accumulate unit.

    Args:
        name: What Timeloop's files call it.
        word_bits: The width of its operands.
        energy_pj: The energy of one operation. `None` is Timeloop's default for that width.
        cycles: The cycles that one operation takes.
        sum_bits: The width of a sum until it is finished. `None` is that of the design's accumulators.
        area_um2: Its area.
        leak_pj: The energy that it leaks in a cycle.
        gated: Whether the MACs that a layer leaves idle are switched off, and leak nothing.
    """

    name: str = "MAC"
    word_bits: int = 8
    energy_pj: float | None = None
    cycles: int = 1
    sum_bits: int | None = None
    area_um2: float | None = field(default=None, kw_only=True)
    leak_pj: float | None = field(default=None, kw_only=True)
    gated: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        check_field_types(self)
        for key in ("word_bits", "cycles", "sum_bits"):
            _require("the MAC", key, getattr(self, key), 1)
        for key in ("energy_pj", "area_um2", "leak_pj"):
            _require("the MAC", key, getattr(self, key), 0)

    @property
    def adder_bits(self) -> int:
        """The width of the adder that a technology prices: `sum_bits`, or else that of a product."""
        return self.sum_bits or 2 * self.word_bits

    @property
    def operation_pj(self) -> float:
        """The energy of one operation, given or by default."""
        return (self.word_bits / 16) ** 2 if self.energy_pj is None else self.energy_pj


@dataclass(frozen=True)
class VectorUnit:
    """The unit that does the arithmetic of elementwise layers. Each lane does one operation a cycle.

    Args:
        lanes: How many operations it does at once.
        energy_pj: The energy of one operation.
        area_um2: The area of one lane.
        leak_pj: The energy that one lane leaks in a cycle.
        name: What results call it.
    """

    lanes: int
    energy_pj: float | None = None
    area_um2: float | None = None
    leak_pj: float | None = None
    name: str = "Vector"

    def __post_init__(self) -> None:
        check_field_types(self)
        for key, least in (("lanes", 1), ("energy_pj", 0), ("area_um2", 0), ("leak_pj", 0)):
            _require("the vector unit", key, getattr(self, key), least)


@dataclass(frozen=True)
class Accelerator:
    """Hardware, and the dataflow constraints that its mappings obey.

    Args:
        name: What results call it.
        levels: Its memory levels, outermost first.
        mac: The unit beneath the innermost level.
        constraints: What is fixed about its mappings.
        span_mesh: Whether one dimension may be unrolled along both axes of a mesh. Timeloop cannot express
            that, so a design read from its files has it off.
        narrow_sums: Whether an unfinished sum is cut to the width of a result at whichever level holds it.
            That is how Timeloop counts, so a design read from its files has it on.
        clock_hz: Its cycles a second. With it, results also come in seconds and watts.
        technology: A process, such as `22nm`, whose tables give the figures that nothing else does.
        vector: The unit for elementwise layers. Without one, their arithmetic takes no energy and no time.
    """

    name: str
    levels: tuple[Level, ...]
    mac: Mac = field(default_factory=Mac)
    constraints: tuple[Constraint, ...] = ()
    span_mesh: bool = True
    narrow_sums: bool = False
    clock_hz: float | None = field(default=None, kw_only=True)
    technology: str | None = field(default=None, kw_only=True)
    vector: VectorUnit | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.technology is not None:
            object.__setattr__(self, "technology", tables.technology_name(self.technology))
        check_field_types(self)
        _require(f"accelerator {self.name}", "clock_hz", self.clock_hz, 1)
        names = [level.name for level in self.levels]
        if not names:
            raise InputError(f"accelerator {self.name} has no memory level; give at least one")
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"two levels are named {repeated[0]}; rename one")
        for constraint in self.constraints:
            if constraint.level is not None and constraint.level not in names:
                message = f"a constraint names level {constraint.level}; the levels are {', '.join(names)}"
                raise InputError(message, constraint.origin)

    def index(self, level: str) -> int:
        """The place of the level of this name, from 0 for the outermost."""
        return [each.name for each in self.levels].index(level)

    def instances(self, index: int) -> int:
        """Copies of the level at `index`; one past the innermost level, the number of MACs."""
        return math.prod(math.prod(level.fanout) for level in self.levels[:index])

    @property
    def mac_count(self) -> int:
        """The number of MACs."""
        return self.instances(len(self.levels))

    @cached_property
    def parts(self) -> tuple[tuple[Level | Mac | VectorUnit, int], ...]:
        """Each level, the MAC and any vector unit as they are `priced`, with their instances or lanes."""
        design = self.priced
        stack: list[Level | Mac] = [*design.levels, design.mac]
        vector = [(design.vector, design.vector.lanes)] if design.vector else []
        return (*((part, self.instances(index)) for index, part in enumerate(stack)), *vector)

    @property
    def area_mm2(self) -> float | None:
        """The area of all instances, in use or not. `None` if no part has an area."""
        areas = [part.area_um2 * count for part, count in self.parts if part.area_um2 is not None]
        return sum(areas) / UM2_PER_MM2 if areas else None

    @cached_property
    def priced(self) -> Accelerator:
        """The same design, with the figures of its macros and its technology as its parts' own."""
        if self.technology is None and not any(level.macros for level in self.levels):
            return self
        levels, arithmetic = tuple(map(self._priced_level, range(len(self.levels)))), self._arithmetic()
        mac, vector = _completed(self.mac, arithmetic), self.vector and _completed(self.vector, arithmetic)
        return replace(self, levels=levels, mac=mac, vector=vector, technology=None)

    def is_off_chip(self, index: int) -> bool:
        """Whether the level at `index` is DRAM: one that says so, or an outermost one with no capacity."""
        return self.levels[index].dram or (index == 0 and self.levels[0].capacity_bits is None)

    def _priced_level(self, index: int) -> Level:
        level = self.levels[index]
        if macro := level.macro:
            level = _completed(replace(level, macros=()), {key: getattr(macro, key) for key in MACRO_FIGURES})
        if self.technology is None or level.capacity_bits == 0:
            return level
        if self.is_off_chip(index):
            return _completed(
                level, dict.fromkeys(("read_pj", "write_pj"), tables.dram_pj(level.array_width))
            )
        if level.capacity_bits is None:
            return level
        array = tables.array(self.technology, level.capacity_bits * level.cluster, level.array_width)
        own = array.scaled(1, 1 / level.cluster)
        energies = {"read_pj": own.read_pj, "write_pj": own.write_pj}
        return _completed(level, energies | {"area_um2": own.area_um2, "leak_pj": own.leak_pj(self.clock_hz)})

    def _arithmetic(self) -> dict[str, float]:
        """The technology's figures for a MAC, which are also those of a vector unit's lane."""
        if self.technology is None:
            return {}
        unit = tables.multiply_add(self.technology, self.mac.word_bits, self.mac.adder_bits)
        return {"energy_pj": unit.read_pj, "area_um2": unit.area_um2, "leak_pj": unit.leak_pj(self.clock_hz)}


def _completed(part: _Part, figures: Mapping[str, float | None]) -> _Part:
    """The part with those figures that it lacks. It is not checked again, since a grid prices thousands."""
    completed = copy.copy(part)
    vars(completed).update({key: value for key, value in figures.items() if getattr(part, key) is None})
    return completed


def _require(where: str, key: str, value: float | None, least: float) -> None:
    if value is not None and not least <= value < math.inf:
        raise InputError(f"{where} has {key} = {value}; give {least} or more")
