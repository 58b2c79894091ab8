"""Merges any mix of files, folders, built-in names and library objects into one validated problem."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from collections.abc import Mapping as Table
from typing import TYPE_CHECKING, Any

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.inputs import Inputs
from cosa_lattice.formats.common.spelling import did_you_mean
from cosa_lattice.formats.common.tree import as_tree
from cosa_lattice.formats.loading import files, root_keys
from cosa_lattice.formats.loading.sections import Gathered

if TYPE_CHECKING:
    pass

_FROM_PYTHON = Origin("<Python>")
_KEY_OF_CLASS = {
    "Accelerator": "accelerator",
    "Workload": "layers",
    "BaseConstraint": "constraints",
    "Mapping": "mapping",
    "Cluster": "nodes",
    "Node": "nodes",
    "Work": "running",
    "Request": "requests",
}


def load(*inputs: object, dims: Table[str, int] | None = None, layers: Collection[str] = ()) -> Inputs:
    """Read `inputs`, in any order. `dims` sets the symbolic sizes of ONNX models; `layers` picks by name.

    An input is a path, a built-in name, a library object, a dictionary in the form of a file, earlier
    `Inputs`, or a list of these.
    """
    found = Gathered(dims or {})
    for source in inputs:
        _add(source, found)
    for name in found.dims.keys() - found.symbols:
        advice = (
            did_you_mean(name, found.symbols) or f" They have {', '.join(sorted(found.symbols)) or 'none'}."
        )
        raise InputError(f"--dim sets {name}, and the inputs have no such symbolic size.{advice}")
    problem: dict[str, Any] = {}
    if found.timeloop or found.parts.keys() & {"accelerator", "layers", "constraints", "mapping"}:
        from cosa_lattice.formats.loading import merge_scheduling as scheduling

        network = scheduling.layers(found)
        workloads = scheduling.picked(network, layers)
        accelerator = scheduling.accelerator(found, network)
        problem |= {"layers": workloads, "accelerator": accelerator}
        try:
            problem["_mapping"] = scheduling.mapping(found, accelerator, workloads)
        except InputError as error:
            problem["_mapping"] = error
    if found.kubernetes or found.parts.keys() & {"nodes", "topologies", "running", "requests"}:
        from cosa_lattice.formats.loading.merge_allocation import cluster_and_requests

        problem["cluster"], problem["requests"] = cluster_and_requests(found)
    return Inputs(**problem, notes=found.remarks.notes, warnings=found.remarks.warnings)


def _add(source: object, found: Gathered) -> None:
    if isinstance(source, str | os.PathLike):
        files.gather(source, found)
    elif isinstance(source, Inputs):
        _add_again(source, found)
    elif isinstance(source, Table):
        root_keys.document(as_tree(source, _FROM_PYTHON), found, in_folder=False)
    elif key := _key_of(source):
        found.add(key, source, _FROM_PYTHON)
    elif isinstance(source, Iterable) and not isinstance(source, bytes):
        for each in source:
            _add(each, found)
    else:
        raise InputError(f"a {type(source).__name__} is no input; give a path, a built-in name or a model")


def _key_of(source: object) -> str | None:
    """Goes by class name, so that scheduling never pays for importing allocation, nor the reverse."""
    ours = (kind.__name__ for kind in type(source).__mro__ if kind.__module__.startswith("cosa_lattice."))
    return next((_KEY_OF_CLASS[name] for name in ours if name in _KEY_OF_CLASS), None)


def _add_again(earlier: Inputs, found: Gathered) -> None:
    if earlier._mapping is not None:
        found.add("mapping", earlier._mapping, _FROM_PYTHON)
    _add(filter(None, (earlier.accelerator, earlier.layers, earlier.cluster, earlier.requests)), found)
    for note in earlier.notes:
        found.remarks.note(note)
    for warning in earlier.warnings:
        found.remarks.warn(warning)
