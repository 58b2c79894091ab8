"""Reports a component's attributes that the cost model does not use."""

from __future__ import annotations

import difflib

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.fields import Fields, flag
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.timeloop.attributes import SYNONYMS, Component
from cosa_lattice.formats.timeloop.fields import with_standard_keys
from cosa_lattice.formats.timeloop.keys import EXTRA_KEY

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


def report_unused(component: Component, strict: bool, remarks: Remarks) -> None:
    """Names each attribute that is not read. Only the flat form is `strict`: Accelergy takes any name."""
    own = Fields(with_standard_keys(component.own, SYNONYMS), component.name, component.origin)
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
