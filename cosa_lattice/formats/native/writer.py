"""Whole problems and cluster states in the native form, which `load` reads back unchanged."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.documents import YAML_SUFFIXES
from cosa_lattice.formats.common.inputs import Inputs
from cosa_lattice.formats.common.output import json_text, yaml_text
from cosa_lattice.formats.native.keys import FORMAT, LIVE_KEY

if TYPE_CHECKING:
    from cosa_lattice.allocation.batch.cluster import Cluster


def native_data(inputs: Inputs) -> dict[str, Any]:
    """A problem as the root keys of a native file."""
    from cosa_lattice.formats.native import accelerator, mapping

    data = {
        "format": FORMAT,
        "accelerator": inputs.accelerator and accelerator.to_native(inputs.accelerator),
        **_network(inputs),
        "mapping": inputs.mapping and mapping.to_native(inputs.mapping),
    }
    if inputs.cluster or inputs.requests or inputs.queues or inputs.budgets:
        from cosa_lattice.formats.native import from_dump, node, queues, request, reservations, running

        if inputs.cluster:
            data["nodes"] = [node.to_native(each) for each in inputs.cluster.nodes]
            data["running"] = [running.to_native(each) for each in inputs.cluster.running]
        data["queues"] = [queues.written_queue(each) for each in inputs.queues]
        data["budgets"] = [queues.written_budget(each) for each in inputs.budgets]
        data["requests"] = [request.to_native(each) for each in inputs.requests]
        carried = inputs.cluster.reservations if inputs.cluster else ()
        data["reservations"] = [reservations.to_native(each) for each in carried]
        data["from_dump"] = from_dump.to_native(inputs.cluster) if inputs.cluster else None
    return {key: value for key, value in data.items() if value}


def _network(inputs: Inputs) -> dict[str, Any]:
    """The layers, and the graph unless they alone give it, or it could not be read."""
    from cosa_lattice.formats.native import graph_writer, layer

    network = inputs._network
    data: dict[str, Any] = {"layers": [layer.to_native(each) for each in network.layers]}
    if not isinstance(network.graph, InputError) and not network.is_plain:
        data["graph"] = graph_writer.to_native(network.graph, network.layers)
    return data


def native_path(path: Path) -> Path:
    """FILE.yaml, FILE.json or, given a folder, its problem.yaml."""
    return path if path.suffix.lower() in (*YAML_SUFFIXES, ".json") else path / "problem.yaml"


def native_text(inputs: Inputs, path: Path, live: bool = False) -> str:
    """The contents of a native file, as JSON or YAML by the name of `path`."""
    as_json = path.suffix.lower() == ".json"
    content = (json_text if as_json else yaml_text)(native_data(inputs) | ({LIVE_KEY: True} if live else {}))
    if not as_json and len(content.encode()) > limits.YAML_BYTES:
        raise InputError(
            "the problem is too large to read back as YAML; name a .json file", Origin(str(path))
        )
    return content


def state_text(cluster: Cluster, live: bool = False) -> str:
    """The contents of a state file, which must be named `*.json`."""
    return json_text(native_data(Inputs(cluster=cluster)) | ({LIVE_KEY: True} if live else {}))
