"""Opens files, folders and built-in names, and sorts what they hold by kind."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common import documents
from cosa_lattice.formats.common.fields import integer
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import did_you_mean, folded, shown
from cosa_lattice.formats.common.tree import Map, Seq, placed
from cosa_lattice.formats.loading import builtin
from cosa_lattice.formats.timeloop.keys import ROOT_KEYS, is_output

FORMAT = 1

_NATIVE_KEYS = ("accelerator", "layers", "constraints", "mapping", "nodes", "running", "requests")
_LABEL_KEYS = ("format", "name", "description", "total", "notes", "warnings")
_TABLE_SUFFIXES = (".csv", ".tsv")
_SUFFIXES = (*documents.YAML_SUFFIXES, *_TABLE_SUFFIXES, ".json", ".cfg", ".onnx")
_LAYER_LIST = "layers.yaml"


@dataclass(frozen=True)
class Part:
    """The value of a native key, or a library object that stands for one."""

    value: Any
    origin: Origin


@dataclass
class Gathered:
    """`parts` holds, under each native key, what every input gave for it, in the order given."""

    dims: Mapping[str, int]
    remarks: Remarks = field(default_factory=Remarks)
    parts: defaultdict[str, list[Part]] = field(default_factory=lambda: defaultdict(list))
    timeloop: list[Map] = field(default_factory=list)
    kubernetes: list[Map] = field(default_factory=list)
    occurrences: Counter[str] = field(default_factory=Counter)
    symbols: set[str] = field(default_factory=set)

    def add(self, key: str, value: Any, origin: Origin) -> None:
        self.parts[key].append(Part(value, origin))


def gather(source: str | os.PathLike[str], found: Gathered) -> None:
    path = _resolve(source, found.remarks)
    if path.is_dir():
        _folder(path, found)
    else:
        _file(path, found, in_folder=False)


def _resolve(source: str | os.PathLike[str], remarks: Remarks) -> Path:
    name = os.fspath(source)
    model = builtin.find(name) if isinstance(source, str) else None
    if not os.path.exists(name):
        if model:
            return model.path
        folder = os.path.dirname(name)
        options = [each.name for each in builtin.catalogue()]
        if os.path.isdir(folder or "."):
            options += [os.path.join(folder, each.name) for each in Path(folder).glob("*")]
        advice = did_you_mean(name, options) or " `cosa-lattice list` shows the built-in names."
        raise InputError(f"there is no such file, folder or built-in name.{advice}", Origin(name))
    if model and os.path.isdir(name):  # often the --out folder of an earlier run
        remarks.warn(f"{name} means the built-in {model.kind}; for the folder, write ./{name}")
        return model.path
    return Path(name)


def _folder(folder: Path, found: Gathered) -> None:
    if (folder / _LAYER_LIST).is_file():
        listed = documents.read_documents(folder / _LAYER_LIST)
        if listed and _is_layer_list(listed[0]):
            document(listed[0], found, in_folder=True)
            return
    paths = []
    for count, (parent, folders, names) in enumerate(os.walk(folder), 1):
        folders[:] = [name for name in folders if not name.startswith(".")]
        paths += [Path(parent, name) for name in names if _is_input(Path(parent, name))]
        limits.check(max(count, len(paths)), limits.FILES, "files or folders", Origin(str(folder)))
    if not paths:
        raise InputError(f"the folder holds no file that ends in {', '.join(_SUFFIXES)}", Origin(str(folder)))
    for path in sorted(paths, key=_natural_order):
        _file(path, found, in_folder=True)


def _is_input(path: Path) -> bool:
    wanted = path.suffix.lower() in _SUFFIXES or path.name.lower().endswith("topo.txt")
    return wanted and not path.name.startswith(".") and not is_output(path.name) and path.is_file()


def _natural_order(path: Path) -> list[int | str]:
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split("([0-9]+)", str(path)))]


def _file(path: Path, found: Gathered, in_folder: bool) -> None:
    suffix, origin = path.suffix.lower(), Origin(str(path))
    if suffix == ".onnx":
        from cosa_lattice.formats.onnx.model import read_model

        for layer in read_model(path, found.dims, found.symbols, found.remarks):
            found.add("layers", layer, origin)
    elif suffix == ".cfg":
        from cosa_lattice.formats.timeloop.reader import read_cfg

        document(read_cfg(path), found, in_folder)
    elif suffix in _TABLE_SUFFIXES:
        _table(documents.read_text(path, limits.TABLE_BYTES), origin, found, in_folder)
    elif suffix in (".xls", ".xlsx", ".ods"):
        raise InputError("a workbook is not read; save the sheet as CSV UTF-8", origin)
    elif suffix in _SUFFIXES:
        _documents(documents.read_documents(path), origin, found, in_folder)
    else:
        _by_content(documents.read_text(path), origin, found)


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


def document(parsed: Map | Seq, found: Gathered, in_folder: bool) -> None:
    if isinstance(parsed, Seq):
        _list(parsed, found, in_folder)
    elif "apiVersion" in parsed or ("items" in parsed and len(parsed) <= 3):
        found.kubernetes.append(parsed)
    elif "format" in parsed and any(key in parsed for key in ("objective", "method")):
        if not in_folder:
            advice = "give the mapping or the state that --out wrote beside it"
            raise InputError(f"this is a result, not an input; {advice}", parsed.origin)
    else:
        _keys(parsed, found, in_folder)


def _is_layer_list(document: Map | Seq) -> bool:
    return isinstance(document, Seq) and all(isinstance(item, str | int) for item in document)


def _list(document: Seq, found: Gathered, in_folder: bool) -> None:
    """A bare list is Timeloop's directives, or CoSA's list of the layer files beside it."""
    if document and all(_is_directive(item) for item in document):
        found.timeloop.append(Map({"mapping": document}, document.origin))
    elif document and _is_layer_list(document):
        limits.check(len(document), limits.LAYERS, "layers", document.origin)
        for name, origin in document.located():
            path = Path(origin.file).parent / f"{name}.yaml"
            if not os.path.isfile(path):
                raise InputError(f"the list names the layer {shown(name)}, and {path} does not exist", origin)
            if not found.occurrences[str(path)]:
                for layer in documents.read_documents(path):
                    if not isinstance(layer, Map) or "problem" not in layer:
                        raise InputError(f"{path} is listed as a layer, and has no problem key", origin)
                    _keys(layer, found, in_folder)
            found.occurrences[str(path)] += 1
    else:
        raise InputError(
            "a bare list is not read; put it under layers:, nodes: or requests:", document.origin
        )


def _is_directive(entry: Any) -> bool:
    return isinstance(entry, Map) and ("target" in entry or "type" in entry)


def _keys(document: Map, found: Gathered, in_folder: bool) -> None:
    _check_format(document)
    timeloop, unknown = document.only(()), []
    for key, value in document.items():
        if folded(key) in ("constraints", "mapping") and isinstance(value, Seq):
            _shared_key(folded(key), value, timeloop, found)
        elif key in ROOT_KEYS:
            timeloop[key] = value
        elif folded(key) in _NATIVE_KEYS:
            found.add(folded(key), value, document.at(key))
        elif folded(key) not in _LABEL_KEYS and not (key.startswith(("_", "x-")) or key.endswith("_ignore")):
            unknown.append(key)
    for key in unknown:
        advice = did_you_mean(key, (*_NATIVE_KEYS, *ROOT_KEYS))
        if not advice and (timeloop or (in_folder and len(unknown) == len(document))):
            found.remarks.warn(f"the key {shown(key)} is not read", document.at(key))
            continue
        advice = advice or f" The keys are {', '.join(_NATIVE_KEYS)}, and Timeloop's."
        raise InputError(f"unknown key {shown(key)}.{advice}", document.at(key))
    if timeloop:
        found.timeloop.append(timeloop)


def _shared_key(key: str, entries: Seq, timeloop: Map, found: Gathered) -> None:
    """Both forms have `constraints` and `mapping`. Native entries have `level`, Timeloop's `target`."""
    native, directives = Seq((), entries.origin), Seq((), entries.origin)
    for entry in entries:
        (directives if _is_directive(entry) else native).append(entry)
    if directives:
        timeloop[key] = directives
    if native:
        found.add(key, native, entries.origin)


def _check_format(document: Map) -> None:
    if "format" in document:
        with placed(document.at("format")):
            if integer(document["format"]) != FORMAT:
                raise InputError(
                    f"the file has format {document['format']}, and this version reads format {FORMAT}; "
                    "upgrade cosa-lattice"
                )
