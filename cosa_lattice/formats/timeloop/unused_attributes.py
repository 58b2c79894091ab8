"""Reports the attributes that the cost model does not use, and those that Timeloop would not."""

from __future__ import annotations

import difflib
from collections.abc import Sequence

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields, flag
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import excerpt, normal_key
from cosa_lattice.formats.timeloop.attributes import SYNONYMS, Attributes, Component
from cosa_lattice.formats.timeloop.fields import with_standard_keys
from cosa_lattice.formats.timeloop.keys import EXTRA_KEY

_MODELLED = (
    *("instances", "meshX", "meshY", "word_bits", "block_size", "cluster_size", "width", "entries", "depth"),
    *("sizeKB", "technology", "bandwidth", "read_bandwidth", "write_bandwidth", "shared_bandwidth"),
    *("multiple_buffering", "min_utilization", "vector_access_energy", "energy", EXTRA_KEY),
)
_OF_MACS = ("instances", "meshx", "meshy", "word_bits", "energy")
_DEFAULTS = {
    "word_bits": 16,
    "block_size": 1,
    "cluster_size": 1,
    "multiple_buffering": 1,
    "min_utilization": 0,
}
# Timeloop v3.0.3 reads these with hyphens, and later versions also with underscores.
_HYPHENATED = ("word-bits", "cluster-size", "multiple-buffering", "min-utilization", "vector-access-energy")
_TIMELOOPS_SPELLINGS = {*_MODELLED, *SYNONYMS, *_HYPHENATED, "block-size"} - {"size_kb", "mesh_x", "mesh_y"}
# These feed Accelergy, or give areas, gates and the clock; no count, cycle or default energy depends on them.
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


def report_not_inherited(components: Sequence[Component], mac: Component, remarks: Remarks) -> None:
    """Warns of each outer attribute that would change a component's figures if the component inherited it."""
    modelled = {key.lower() for key in _MODELLED} - {"energy"}
    missed: dict[tuple[str, Origin], list[str]] = {}
    for component in components:
        outer, held = with_standard_keys(component.outer, SYNONYMS), Attributes(component).entries
        for key, value in outer.items():
            matters = value == "DRAM" if key == "technology" else value != _DEFAULTS.get(key)
            is_read = key in (_OF_MACS if component is mac else modelled)
            if matters and is_read and key not in held and component.kind != "dummy_storage":
                written = next(each for each in component.outer if _standard(each) == key)
                missed.setdefault((f"{written}: {excerpt(value)}", outer.at(key)), []).append(component.name)
    for (attribute, origin), names in missed.items():
        problem = f"{attribute} is not inherited by {', '.join(names)}, as in timeloop-model"
        remarks.warn(f"{problem}; to apply it, write it among each component's own attributes", origin)


def report_spellings(component: Component, is_mac: bool, remarks: Remarks) -> None:
    """Names each attribute that is read here under a spelling that Timeloop, or its v3.0.3, ignores."""
    proper = {key.lower(): key for key in _MODELLED}
    spellings = _TIMELOOPS_SPELLINGS - {"word_width"} if is_mac else _TIMELOOPS_SPELLINGS
    for key, value in component.own.items():
        if _standard(key) in proper and key not in spellings:
            problem = f"{key} of {component.name} is read as {proper[_standard(key)]}"
            remarks.warn(f"{problem}; Timeloop would ignore this spelling", component.own.at(key))
        elif key != (old := key.replace("_", "-")) and old in _HYPHENATED and value != _DEFAULTS.get(key):
            remarks.note(f"{key} is read, as in later versions of Timeloop; v3.0.3 reads only {old}")


def _standard(key: str) -> str:
    return SYNONYMS.get(normal_key(key), normal_key(key))


def report_unused(component: Component, strict: bool, remarks: Remarks) -> None:
    """Names each attribute that is not read. Only the flat form is `strict`: Accelergy takes any name."""
    own = Fields(with_standard_keys(component.own, SYNONYMS), component.name, component.origin)
    if not own.read("reduction_supported", flag, True):
        problem = f"reduction_supported: false is not modelled; {component.name} accumulates in place"
        remarks.warn(problem, own.at("reduction_supported"))
    if str(own.entries.get("has_power_gating", False)).lower() != "false":
        problem = f"has_power_gating of {component.name} is ignored, as it is by Timeloop beneath a container"
        remarks.warn(f"{problem}; give a level power_gated_at instead", own.at("has_power_gating"))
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
