"""One storage or compute component's attributes, as a `Level` or a `Mac`."""

from __future__ import annotations

import difflib
from collections import ChainMap
from dataclasses import dataclass, field, replace
from typing import Any

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields, flag, integer, number
from cosa_lattice.formats.common.quantities import exact_number
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.tree import Map, placed
from cosa_lattice.formats.timeloop.expressions import arithmetic
from cosa_lattice.formats.timeloop.keys import EXTRA_KEY
from cosa_lattice.formats.timeloop.settings import overlaid, respelt
from cosa_lattice.scheduling.data.accelerator import Level, Mac

_DEFAULT_WORD_BITS = 16
_BITS_PER_KB = 8192

SYNONYMS = {
    "word_width": "word_bits",
    "datawidth": "word_bits",
    "n_words": "block_size",
    "memory_width": "width",
    "data_storage_width": "width",
    "memory_depth": "depth",
    "data_storage_depth": "depth",
    "size_kb": "sizekb",
    "mesh_x": "meshx",
    "mesh_y": "meshy",
}
_MODELLED = (
    *("instances", "meshX", "meshY", "word_bits", "block_size", "cluster_size", "width", "entries", "depth"),
    *("sizeKB", "technology", "bandwidth", "read_bandwidth", "write_bandwidth", "shared_bandwidth"),
    *("multiple_buffering", "min_utilization", "vector_access_energy", "energy", EXTRA_KEY),
)
# These feed Accelergy or the area model; no count, cycle or default energy depends on them.
_WITHOUT_EFFECT = (
    *("name", "class", "type", "version", "area", "cluster_area", "global_cycle_seconds", "latency"),
    *("num_ports", "n_ports", "nports", "n_rw_ports", "n_rdwr_ports", "num_banks", "n_banks", "nbanks"),
    *("network_word_bits", "network_type", "update_fifo_depth", "has_power_gating", "power_gated_at"),
    *("multiplier_width", "adder_width", "reduction_supported"),
)
_NOT_MODELLED = {
    "metadata_": "sparsity",
    "compression_supported": "sparsity",
    "decompression_supported": "sparsity",
    "concordant_compressed": "sparsity",
    "tile_partition_supported": "sparsity",
    "allow_overbooking": "overbooking",
    "addr_gen_energy": "the energy of address generation",
    "per_dataspace_bandwidth": "a bandwidth scale for each tensor",
    **dict.fromkeys(("network_", "router_energy", "wire_energy", "energy_per_"), "the on-chip network"),
    **dict.fromkeys(("tile_width", "fill_latency", "drain_latency"), "the on-chip network"),
}


@dataclass(frozen=True)
class Component:
    """`copies` is how many its place in the tree makes. `scope` holds the names that it inherits."""

    name: str
    kind: str
    own: Map
    scope: Map
    copies: int = 1
    mesh: tuple[int, int] | None = None
    variables: dict[str, Any] = field(default_factory=dict)

    @property
    def origin(self) -> Origin:
        return self.own.origin


class Attributes(Fields):
    """A component's own attributes over those that it inherits. A number may be written as arithmetic."""

    def __init__(self, component: Component) -> None:
        entries = overlaid(respelt(component.scope, SYNONYMS), respelt(component.own, SYNONYMS))
        super().__init__(entries, component.name, component.origin)
        # `datawidth: datawidth` means the inherited value, so an attribute does not shadow a name that it is.
        own = {key: value for key, value in respelt(component.own, {}).items() if key != str(value).lower()}
        self._names = ChainMap(own, respelt(component.scope, {}), component.variables)

    def _worked_out(self, value: Any) -> Any:
        is_expression = isinstance(value, str) and exact_number(value) is None
        return arithmetic(value, self._names) if is_expression else value

    def count(self, key: str, least: int = 1) -> int | None:
        found = self.read(key, lambda value: integer(self._worked_out(value)), None)
        if found is not None and found < least:
            raise InputError(f"{self.what} has {key} = {found}; give {least} or more", self.at(key))
        return found

    def amount(self, key: str) -> float | None:
        return self.read(key, lambda value: number(self._worked_out(value)), None)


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
    attributes = Attributes(component)
    extra = _extra(attributes, ("cycles",))
    with placed(component.origin):
        bits = _word_bits(attributes, remarks)
        return Mac(component.name, bits, attributes.amount("energy"), extra.integer("cycles", 1))


def level_of(component: Component, fanout: tuple[int, int], outermost: bool, remarks: Remarks) -> Level:
    if component.kind == "dummy_storage":
        return Level(component.name, capacity_bits=0, fanout=fanout)
    attributes = Attributes(component)
    _refuse_least_fullness(attributes)
    word_bits = _word_bits(attributes, remarks)
    block, cluster = _block_and_cluster(attributes, word_bits)
    dram = "dram" in component.kind.lower() or attributes.text("technology", "").upper() == "DRAM"
    capacity = _capacity_bits(attributes, word_bits, block)
    if capacity is None and not dram:
        if not outermost:
            raise InputError(f"{component.name} has no size; give entries, depth or sizeKB", component.origin)
        remarks.note(f"{component.name} has no size, so it is taken to be DRAM without limit")
    energy, buffering = attributes.amount("vector_access_energy"), attributes.amount("multiple_buffering")
    with placed(component.origin):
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
        )
        extra = _extra(attributes, ("capacity_bits", "cluster", "tensor_bits"))
        return replace(
            level,
            capacity_bits=extra.integer("capacity_bits", capacity),
            cluster=extra.integer("cluster", cluster),
            tensor_bits=extra.each("tensor_bits", integer),
        )


def _extra(attributes: Attributes, known: tuple[str, ...]) -> Fields:
    entries = attributes.mapping(EXTRA_KEY, Map((), attributes.origin))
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


def report_unused(component: Component, strict: bool, remarks: Remarks) -> None:
    """Names each attribute that is not read. Only the flat form is `strict`: Accelergy takes any name."""
    own = Fields(respelt(component.own, SYNONYMS), component.name, component.origin)
    if not own.read("reduction_supported", flag, True):
        problem = f"reduction_supported: false is not modelled; {component.name} accumulates in place"
        remarks.warn(problem, own.at("reduction_supported"))
    modelled = [key.lower() for key in _MODELLED]
    for key, value in own.entries.items():
        if key in modelled or key in _WITHOUT_EFFECT:
            continue
        if topics := [topic for start, topic in _NOT_MODELLED.items() if key.startswith(start)]:
            if value:
                remarks.warn(
                    f"{key} of {component.name} is ignored: {topics[0]} is not modelled", own.at(key)
                )
        elif near := difflib.get_close_matches(key[:60], [*_MODELLED, *SYNONYMS], n=1, cutoff=0.75):
            problem = f"{component.name} has the unknown key {key}. Did you mean {near[0]}?"
            if strict:
                raise InputError(problem, own.at(key))
            remarks.warn(problem, own.at(key))
        elif strict:
            remarks.warn(f"{component.name} has the unknown key {key}, which is ignored", own.at(key))
        else:
            remarks.note(f"{key} of {component.name} is not used by the cost model")
