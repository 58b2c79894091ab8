"""One storage or compute component's attributes, as a `Level` or a `Mac`."""

from __future__ import annotations

from dataclasses import replace

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.fields import Fields, number
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.tree import LocatedDict, errors_at
from cosa_lattice.formats.timeloop.attributes import Attributes, Component
from cosa_lattice.formats.timeloop.keys import EXTRA_KEY
from cosa_lattice.scheduling.data.accelerator import Level, Mac, VectorUnit

_DEFAULT_WORD_BITS = 16
_BITS_PER_KB = 8192
_MAC_EXTRAS = ("cycles", "sum_bits", "leak_pj", "gated", "vector")
_VECTOR_FIGURES = ("energy_pj", "area_um2", "leak_pj")


def mesh_of(component: Component) -> tuple[int, int]:
    """All the instances of a component, as X by Y."""
    if component.mesh:
        return component.mesh
    attributes = Attributes(component)
    x, y = attributes.count("meshx"), attributes.count("meshy")
    implied = x * y if x and y and component.copies == 1 else component.copies
    instances = attributes.count("instances") or implied
    x = x or instances // (y or 1)
    y = y or instances // x
    if x * y != instances:
        raise InputError(
            f"{component.name} has {instances} instances, which its meshX and meshY do not arrange; "
            "meshX times meshY must be the number of instances",
            attributes.at("meshx" if "meshx" in attributes else "meshy"),
        )
    return x, y


def mac_of(component: Component, remarks: Remarks) -> Mac:
    """A compute component as the MAC."""
    attributes = Attributes(component)
    extra = _extra(attributes, _MAC_EXTRAS)
    with errors_at(component.origin):
        bits = _word_bits(attributes, remarks)
        cycles, sum_bits = extra.integer("cycles", 1), extra.integer("sum_bits", None)
        return Mac(
            component.name,
            bits,
            attributes.amount("energy"),
            cycles,
            sum_bits,
            area_um2=_area(attributes, "area", remarks),
            leak_pj=extra.number("leak_pj", None),
            gated=extra.flag("gated", False),
        )


def vector_of(mac: Component) -> VectorUnit | None:
    """The vector unit, which an export writes among the MAC's extra keys."""
    extra = _extra(Attributes(mac), _MAC_EXTRAS)
    if "vector" not in extra:
        return None
    known = ("name", "lanes", *_VECTOR_FIGURES)
    unit = Fields(extra.mapping("vector"), "the vector unit", extra.at("vector"), known)
    energy, area, leak = (unit.number(key, None) for key in _VECTOR_FIGURES)
    return VectorUnit(unit.integer("lanes"), energy, area, leak, unit.text("name", VectorUnit.name))


def level_of(component: Component, fanout: tuple[int, int], outermost: bool, remarks: Remarks) -> Level:
    """A storage component as a level. Only DRAM and the `outermost` level may have no size."""
    if component.kind == "dummy_storage":
        return Level(component.name, capacity_bits=0, fanout=fanout)
    attributes = Attributes(component)
    _refuse_least_fullness(attributes)
    word_bits = _word_bits(attributes, remarks)
    block, cluster = _block_and_cluster(attributes, word_bits)
    capacity = _capacity_bits(attributes, word_bits, block)
    dram = _is_dram(component, attributes, capacity is not None, remarks)
    if capacity is None and not dram:
        if not outermost:
            advice = "give entries, depth or sizeKB among its own attributes"
            raise InputError(f"{component.name} has no size; {advice}", component.origin)
        remarks.note(f"{component.name} has no size, so it is taken to be DRAM without limit")
    energy, buffering = attributes.amount("vector_access_energy"), attributes.amount("multiple_buffering")
    cluster_area = _area(attributes, "cluster_area", remarks)
    with errors_at(component.origin):
        level = Level(
            component.name,
            capacity,
            word_bits,
            fanout,
            read_pj=energy,
            write_pj=energy,
            dram=dram,
            block=block,
            cluster=cluster,
            read_bandwidth=_bandwidth(attributes, "read_bandwidth"),
            write_bandwidth=_bandwidth(attributes, "write_bandwidth"),
            shared_bandwidth=attributes.amount("shared_bandwidth"),
            buffering=1 if buffering is None else buffering,
            area_um2=cluster_area / cluster if cluster_area else None,
        )
        extra = _extra(attributes, ("capacity_bits", "cluster", "tensor_bits", "overlap"))
        return replace(
            level,
            capacity_bits=extra.integer("capacity_bits", capacity),
            cluster=extra.integer("cluster", cluster),
            tensor_bits=extra.each("tensor_bits", number),
            overlap=extra.flag("overlap", True),
        )


def _area(attributes: Attributes, key: str, remarks: Remarks) -> float | None:
    """No mapping's cost depends on an area, so one that cannot be worked out only warns."""
    try:
        return attributes.amount(key)
    except InputError as error:
        remarks.warn(f"{attributes.what} has no area of its own: {error.message}", error.origin)
        return None


def _is_dram(component: Component, attributes: Attributes, has_size: bool, remarks: Remarks) -> bool:
    """Timeloop knows DRAM only in capitals. It cannot run any other level that has no size."""
    written = {"class": component.kind, "technology": attributes.text("technology", "")}
    if "DRAM" in written["class"] or written["technology"] == "DRAM":
        return True
    for key, value in written.items():
        if "dram" in value.lower():
            problem = f"{component.name} has the {key} {value}, and Timeloop knows DRAM only as `DRAM`"
            reading = "it is costed as SRAM, as in Timeloop" if has_size else "it is taken as DRAM"
            remarks.warn(f"{problem}; {reading}", attributes.at(key))
            return not has_size
    return False


def _extra(attributes: Attributes, known: tuple[str, ...]) -> Fields:
    entries = attributes.mapping(EXTRA_KEY, LocatedDict((), attributes.origin))
    return Fields(entries, attributes.what, attributes.origin, known)


def _word_bits(attributes: Attributes, remarks: Remarks) -> int:
    if "word_bits" not in attributes:
        remarks.note(f"{attributes.what} gives no word-bits or datawidth; Timeloop's 16 bits are assumed")
    return attributes.count("word_bits") or _DEFAULT_WORD_BITS


def _block_and_cluster(attributes: Attributes, word_bits: int) -> tuple[int, int]:
    """A row of `width` bits holds one block for each instance of a cluster."""
    block, cluster, width = (attributes.count(key) for key in ("block_size", "cluster_size", "width"))
    if width is None:
        return block or 1, cluster or 1
    block = block or max(1, width // (word_bits * (cluster or 1)))
    cluster = cluster or max(1, width // (word_bits * block))
    if word_bits * block * cluster != width:
        raise InputError(
            f"{attributes.what} is {width} bits wide, but word-bits x block-size x cluster-size is "
            f"{word_bits} x {block} x {cluster}; make them equal",
            attributes.at("width"),
        )
    return block, cluster


def _capacity_bits(attributes: Attributes, word_bits: int, block: int) -> int | None:
    entries, depth = attributes.count("entries", 0), attributes.count("depth", 0)
    if entries is None and depth is not None:
        entries = depth * block
    if (kilobytes := attributes.amount("sizekb")) is not None:
        if entries is not None:
            problem = f"{attributes.what} gives sizeKB beside entries or depth; keep one"
            raise InputError(problem, attributes.at("sizekb"))
        entries = int(kilobytes * _BITS_PER_KB // word_bits)
    return None if entries is None else entries * word_bits


def _bandwidth(attributes: Attributes, key: str) -> float | None:
    one_way, both_ways = attributes.amount(key), attributes.amount("bandwidth")
    return both_ways / 2 if one_way is None and both_ways is not None else one_way


def _refuse_least_fullness(attributes: Attributes) -> None:
    if attributes.amount("min_utilization"):
        problem = f"min-utilization of {attributes.what}, a least fullness, cannot be honoured; remove it"
        raise InputError(problem, attributes.at("min_utilization"))
