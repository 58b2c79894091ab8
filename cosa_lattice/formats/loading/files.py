"""Hands each file to the reader of its type."""

from __future__ import annotations

import os
import re
from pathlib import Path

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.slurm import documents as slurm
from cosa_lattice.formats.common import documents
from cosa_lattice.formats.common.files import file_digest, read_text
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList
from cosa_lattice.formats.loading.other_formats import OtherFormatError, refuse_by_content, refuse_by_name
from cosa_lattice.formats.loading.paths import SUFFIXES, TABLE_SUFFIXES, files_in, resolve
from cosa_lattice.formats.loading.root_keys import add_document, is_layer_list
from cosa_lattice.formats.loading.sections import Sections

_MOST_BYTES = {
    **dict.fromkeys(documents.YAML_SUFFIXES, limits.YAML_BYTES),
    **dict.fromkeys(TABLE_SUFFIXES, limits.TABLE_BYTES),
    ".cfg": limits.CFG_BYTES,
}
_YAML_LINE = re.compile(
    r"""^["']?[\w -]++["']?:(?:[ \t]*+$|[ \t]++[\[{&!#])"""  # a key that opens a list or a set of keys
    r"|^(?:- ++\{?|\[? *+\{) *+\w++: ",  # a list of sets of keys, or one in braces
    re.M,
)


def add_source(source: str | os.PathLike[str], sections: Sections) -> None:
    """Reads a file, a folder or a built-in name into `sections`."""
    path = resolve(source, sections.remarks)
    if (real := os.path.realpath(path)) in sections.read_inputs:
        sections.remarks.warn("it is named twice, and is read once", Origin(os.fspath(source)))
        return
    sections.read_inputs.add(real)
    if path.is_dir():
        _folder(path, sections)
    else:
        _file(path, sections, in_folder=False)


def _folder(folder: Path, sections: Sections) -> None:
    for path in files_in(folder, _lists_layers):
        if sections.find(path):
            try:
                _file(path, sections, in_folder=True)
            except OtherFormatError as error:
                sections.remarks.warn(f"{error.message} (the file is left out)", error.origin)
            except InputError as error:
                # A file may have gone since it was listed, as a plan's do while another run replaces them.
                if not (
                    isinstance(error.__context__, FileNotFoundError) and error.origin == Origin(str(path))
                ):
                    raise


def _lists_layers(path: Path) -> bool:
    """The first line rules out a native file of this name, which may be too long to parse twice."""
    text = read_text(path, limits.YAML_BYTES) if path.is_file() else ""
    if not re.match(r"(?:\s|#.*|---)*+[-\[]", text):
        return False
    parsed = documents.parse_yaml(text, str(path))
    return bool(parsed) and is_layer_list(parsed[0])


def _file(path: Path, sections: Sections, in_folder: bool) -> None:
    def cluster_parts() -> int:
        return len(sections.native.get("nodes", ())) + len(sections.kubernetes) + len(sections.slurm)

    # Hashed first, so that a state that is replaced while it is read counts as changed.
    digest, before = None if path.suffix.lower() == ".onnx" else file_digest(path), cluster_parts()
    _by_suffix(path, sections, in_folder)
    if digest and cluster_parts() > before:
        sections.versions[os.path.realpath(path)] = digest


def _by_suffix(path: Path, sections: Sections, in_folder: bool) -> None:
    suffix, origin = path.suffix.lower(), Origin(str(path))
    refuse_by_name(path)
    if suffix == ".onnx":
        from cosa_lattice.formats.onnx.model import read_model

        sections.add("layers", read_model(path, sections.dims, sections.symbols, sections.remarks), origin)
        return
    if suffix == ".json":
        from cosa_lattice.formats.cluster_dumps.kubernetes.stream import read_list

        if listed := read_list(path):
            sections.kubernetes.append(listed)
            return
    content = read_text(path, _MOST_BYTES.get(suffix, limits.TEXT_BYTES))
    if slurm.is_dump(content):
        sections.slurm += slurm.split(content, origin.file)
        return
    refuse_by_content(content, origin)
    if suffix == ".cfg":
        from cosa_lattice.formats.timeloop import libconfig

        add_document(libconfig.parse(path), sections, in_folder)
    elif suffix in TABLE_SUFFIXES:
        _table(content, origin, sections, in_folder)
    elif suffix in SUFFIXES:
        parse = documents.parse_json if suffix == ".json" else documents.parse_yaml
        _documents(parse(content, origin.file), origin, sections, in_folder)
    else:
        _by_content(content, origin, sections)


def _by_content(content: str, origin: Origin, sections: Sections) -> None:
    """Reads a file whose name does not say what it is, such as a pipe, by how its text starts."""
    from cosa_lattice.formats.cluster_dumps import nvidia_smi

    head = content[:4096]
    if re.match(r'\s*(?:\[\s*)?\{\s*"', head):
        _documents(documents.parse_json(content, origin.file), origin, sections, in_folder=False)
    elif nvidia_smi.is_matrix(head):
        sections.add("topologies", nvidia_smi.read_topology(content, origin.file, sections.remarks), origin)
    elif _YAML_LINE.search(head):
        _documents(documents.parse_yaml(content, origin.file), origin, sections, in_folder=False)
    else:
        _table(content, origin, sections, in_folder=False)


def _table(content: str, origin: Origin, sections: Sections, in_folder: bool) -> None:
    from cosa_lattice.formats.tables.reader import read_table

    if table := read_table(content, origin.file, sections.remarks, optional=in_folder):
        sections.add(*table, origin)


def _documents(
    parsed: list[LocatedDict | LocatedList], origin: Origin, sections: Sections, in_folder: bool
) -> None:
    if not parsed and not in_folder:
        raise InputError("the file is empty; give an accelerator, layers, nodes or requests", origin)
    if not parsed:
        sections.remarks.warn("the file is empty, and is left out", origin)
    for each in parsed:
        add_document(each, sections, in_folder)
