"""Sorts a parsed document by its root keys: native, Timeloop's, Hugging Face's, kubectl's or Slurm's."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.slurm import documents as slurm
from cosa_lattice.formats.common import documents
from cosa_lattice.formats.common.spelling import did_you_mean, excerpt, normal_key
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList
from cosa_lattice.formats.loading.paths import LAYER_COUNTS, layer_file
from cosa_lattice.formats.loading.sections import Sections
from cosa_lattice.formats.native.keys import NATIVE_KEYS, check_format, is_ignored
from cosa_lattice.formats.timeloop.keys import ROOT_KEYS


def add_document(parsed: LocatedDict | LocatedList, sections: Sections, in_folder: bool) -> None:
    """Adds what a document holds to `sections`. A result that was found `in_folder` is skipped."""
    if isinstance(parsed, LocatedList):
        _list(parsed, sections, in_folder)
    elif Path(parsed.origin.file).name == LAYER_COUNTS and not parsed.keys() & {*ROOT_KEYS, *NATIVE_KEYS}:
        sections.layer_counts.append(parsed)
    elif is_model_config(parsed):
        from cosa_lattice.formats.huggingface.model import read_config

        network = read_config(parsed, sections.dims, sections.symbols, sections.remarks)
        sections.add("layers", network, parsed.origin)
    elif _is_from_kubectl(parsed):
        sections.kubernetes.append(parsed)
    elif slurm.is_parsed_dump(parsed):
        sections.slurm.append(slurm.Document(parsed, parsed.origin))
    elif "format" in parsed and any(key in parsed for key in ("objective", "method")):
        if not in_folder:
            sections.results.append(parsed)
    else:
        _keys(parsed, sections, in_folder)


def is_model_config(document: LocatedDict) -> bool:
    """Whether a document is Hugging Face's `config.json`. One that lacks its `model_type` is told so."""
    return not document.keys().isdisjoint(("model_type", "architectures", "num_attention_heads")) and not any(
        isinstance(value, dict | list) and (key in ROOT_KEYS or normal_key(key) in NATIVE_KEYS)
        for key, value in document.items()
    )


def _is_from_kubectl(document: LocatedDict) -> bool:
    if "apiVersion" in document:
        return True
    return "items" in document and not any(
        key in ROOT_KEYS or normal_key(key) in NATIVE_KEYS for key in document
    )


def is_layer_list(document: LocatedDict | LocatedList) -> bool:
    """Whether a document is a list of the names of layer files, as CoSA's `layers.yaml` is."""
    return isinstance(document, LocatedList) and all(isinstance(item, str | int) for item in document)


def _list(document: LocatedList, sections: Sections, in_folder: bool) -> None:
    """A bare list is Timeloop's directives, or CoSA's list of the layer files beside it."""
    if document and all(_is_directive(item) for item in document):
        sections.timeloop.append(LocatedDict({"mapping": document}, document.origin))
    elif document and is_layer_list(document):
        limits.check(len(document), limits.LAYERS, "layers", document.origin)
        sections.layer_lists.append(document)
        for name, origin in document.located():
            _listed_layer(name, origin, sections, in_folder)
    else:
        raise InputError(
            "a bare list is not read; put it under layers:, nodes: or requests:", document.origin
        )


def _listed_layer(name: str | int, origin: Origin, sections: Sections, in_folder: bool) -> None:
    path = layer_file(name, origin)
    if not os.path.isfile(path):
        raise InputError(f"the list names the layer {excerpt(name)}, and {path} does not exist", origin)
    if sections.find(path):
        for layer in documents.read_documents(path):
            if not isinstance(layer, LocatedDict) or "problem" not in layer:
                raise InputError(f"{path} is listed as a layer, and has no problem key", origin)
            _keys(layer, sections, in_folder)


def _is_directive(entry: Any) -> bool:
    return isinstance(entry, LocatedDict) and ("target" in entry or "type" in entry)


def _keys(document: LocatedDict, sections: Sections, in_folder: bool) -> None:
    check_format(document)
    timeloop, unknown = document.only(()), []
    network = LocatedDict((), document.origin)
    for key, value in document.items():
        if normal_key(key) in ("constraints", "mapping") and isinstance(value, LocatedList):
            _shared_key(normal_key(key), value, timeloop, sections)
        elif key in ROOT_KEYS:
            timeloop[key] = value
        elif normal_key(key) in ("layers", "graph"):
            _network_key(key, document, network, sections)
        elif normal_key(key) in NATIVE_KEYS:
            sections.add(normal_key(key), value, document.at(key), stored="format" in document)
        elif not is_ignored(key):
            unknown.append(key)
    for key in unknown:
        advice = did_you_mean(key, (*NATIVE_KEYS, *ROOT_KEYS))
        if not advice and (timeloop or (in_folder and len(unknown) == len(document))):
            sections.remarks.warn(f"the key {excerpt(key)} is not read", document.at(key))
            continue
        advice = advice or f" The keys are {', '.join(NATIVE_KEYS)}, and Timeloop's."
        raise InputError(f"unknown key {excerpt(key)}.{advice}", document.at(key))
    if timeloop:
        sections.timeloop.append(timeloop)


def _network_key(key: str, document: LocatedDict, network: LocatedDict, sections: Sections) -> None:
    """A document's `layers` and `graph` are read together, as one `network`."""
    if normal_key(key) in network:
        network = LocatedDict((), document.origin)
    if not network:
        sections.add("layers", network, document.at(key))
    network[normal_key(key)], network.origins[normal_key(key)] = document[key], document.at(key)


def _shared_key(key: str, entries: LocatedList, timeloop: LocatedDict, sections: Sections) -> None:
    """Both forms have `constraints` and `mapping`. Native entries have `level`, Timeloop's `target`."""
    native, directives = LocatedList((), entries.origin), LocatedList((), entries.origin)
    for entry in entries:
        (directives if _is_directive(entry) else native).append(entry)
    if directives:
        timeloop[key] = directives
    if native:
        sections.add(key, native, entries.origin)
