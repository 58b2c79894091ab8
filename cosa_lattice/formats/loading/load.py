"""Merges any mix of files, folders, built-in names and library objects into one validated problem."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable
from collections.abc import Mapping as Table
from typing import TYPE_CHECKING, Any

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.inputs import Inputs
from cosa_lattice.formats.common.spelling import did_you_mean
from cosa_lattice.formats.common.tree import as_located
from cosa_lattice.formats.loading import files, root_keys
from cosa_lattice.formats.loading.sections import Sections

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
    sections = Sections(dims or {})
    for source in inputs:
        _add(source, sections)
    for name in sections.dims.keys() - sections.symbols:
        advice = (
            did_you_mean(name, sections.symbols)
            or f" They have {', '.join(sorted(sections.symbols)) or 'none'}."
        )
        raise InputError(f"--dim sets {name}, and the inputs have no such symbolic size.{advice}")
    problem: dict[str, Any] = {}
    if sections.timeloop or sections.native.keys() & {"accelerator", "layers", "constraints", "mapping"}:
        from cosa_lattice.formats.loading import merge_scheduling as scheduling

        network = scheduling.layers(sections)
        workloads = scheduling.picked(network, layers)
        accelerator = scheduling.accelerator(sections, network)
        problem |= {"layers": workloads, "accelerator": accelerator}
        try:
            problem["_mapping"] = scheduling.mapping(sections, accelerator, workloads)
        except InputError as error:
            problem["_mapping"] = error
    if sections.kubernetes or sections.native.keys() & {"nodes", "topologies", "running", "requests"}:
        from cosa_lattice.formats.loading.merge_allocation import cluster_and_requests

        problem["cluster"], problem["requests"] = cluster_and_requests(sections)
    return Inputs(**problem, notes=sections.remarks.notes, warnings=sections.remarks.warnings)


def _add(source: object, sections: Sections) -> None:
    if isinstance(source, str | os.PathLike):
        files.add_source(source, sections)
    elif isinstance(source, Inputs):
        _add_again(source, sections)
    elif isinstance(source, Table):
        root_keys.add_document(as_located(source, _FROM_PYTHON), sections, in_folder=False)
    elif key := _key_of(source):
        sections.add(key, source, _FROM_PYTHON)
    elif isinstance(source, Iterable) and not isinstance(source, bytes):
        for each in source:
            _add(each, sections)
    else:
        raise InputError(f"a {type(source).__name__} is no input; give a path, a built-in name or a model")


def _key_of(source: object) -> str | None:
    """Goes by class name, so that scheduling never pays for importing allocation, nor the reverse."""
    ours = (kind.__name__ for kind in type(source).__mro__ if kind.__module__.startswith("cosa_lattice."))
    return next((_KEY_OF_CLASS[name] for name in ours if name in _KEY_OF_CLASS), None)


def _add_again(earlier: Inputs, sections: Sections) -> None:
    if earlier._mapping is not None:
        sections.add("mapping", earlier._mapping, _FROM_PYTHON)
    _add(filter(None, (earlier.accelerator, earlier.layers, earlier.cluster, earlier.requests)), sections)
    for note in earlier.notes:
        sections.remarks.note(note)
    for warning in earlier.warnings:
        sections.remarks.warn(warning)
