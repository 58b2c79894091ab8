"""Hands each file to the reader of its type."""

from __future__ import annotations

import os
import re
from pathlib import Path

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common import documents
from cosa_lattice.formats.common.files import read_text
from cosa_lattice.formats.common.tree import Map, Seq
from cosa_lattice.formats.loading.paths import SUFFIXES, TABLE_SUFFIXES, is_input, natural_order, resolve
from cosa_lattice.formats.loading.root_keys import (
    document,
    is_layer_list,
)
from cosa_lattice.formats.loading.sections import Gathered

_LAYER_LIST = "layers.yaml"


def gather(source: str | os.PathLike[str], found: Gathered) -> None:
    path = resolve(source, found.remarks)
    if path.is_dir():
        _folder(path, found)
    else:
        _file(path, found, in_folder=False)


def _folder(folder: Path, found: Gathered) -> None:
    if (folder / _LAYER_LIST).is_file():
        listed = documents.read_documents(folder / _LAYER_LIST)
        if listed and is_layer_list(listed[0]):
            document(listed[0], found, in_folder=True)
            return
    paths = []
    for count, (parent, folders, names) in enumerate(os.walk(folder), 1):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths += [Path(parent, name) for name in names if is_input(Path(parent, name))]
        limits.check(max(count, len(paths)), limits.FILES, "files or folders", Origin(str(folder)))
    if not paths:
        raise InputError(f"the folder holds no file that ends in {', '.join(SUFFIXES)}", Origin(str(folder)))
    for path in sorted(paths, key=natural_order):
        _file(path, found, in_folder=True)


def _file(path: Path, found: Gathered, in_folder: bool) -> None:
    suffix, origin = path.suffix.lower(), Origin(str(path))
    if suffix == ".onnx":
        from cosa_lattice.formats.onnx.model import read_model

        for layer in read_model(path, found.dims, found.symbols, found.remarks):
            found.add("layers", layer, origin)
    elif suffix == ".cfg":
        from cosa_lattice.formats.timeloop.reader import read_cfg

        document(read_cfg(path), found, in_folder)
    elif suffix in TABLE_SUFFIXES:
        _table(read_text(path, limits.TABLE_BYTES), origin, found, in_folder)
    elif suffix in (".xls", ".xlsx", ".ods"):
        raise InputError("a workbook is not read; save the sheet as CSV UTF-8", origin)
    elif suffix in SUFFIXES:
        _documents(documents.read_documents(path), origin, found, in_folder)
    else:
        _by_content(read_text(path), origin, found)


def _by_content(content: str, origin: Origin, found: Gathered) -> None:
    """A file whose name does not say what it is, such as a pipe."""
    from cosa_lattice.formats.cluster_dumps import nvidia_smi

    head = content[:4096]
    if re.match(r'\s*\{\s*"', head):
        _documents(documents.parse_json(content, origin.file), origin, found, in_folder=False)
    elif nvidia_smi.is_matrix(head):
        found.add("topologies", nvidia_smi.read_topology(content, origin.file, found.remarks), origin)
    elif re.search(r"^[\w -]+:(?:\s*$| [\[{&])", head, re.M):
        _documents(documents.parse_yaml(content, origin.file), origin, found, in_folder=False)
    else:
        _table(content, origin, found, in_folder=False)


def _table(content: str, origin: Origin, found: Gathered, in_folder: bool) -> None:
    from cosa_lattice.formats.tables.reader import read_table

    if table := read_table(content, origin.file, found.remarks, optional=in_folder):
        found.add(*table, origin)


def _documents(parsed: list[Map | Seq], origin: Origin, found: Gathered, in_folder: bool) -> None:
    if not parsed and not in_folder:
        raise InputError("the file is empty; give an accelerator, layers, nodes or requests", origin)
    for each in parsed:
        document(each, found, in_folder)
