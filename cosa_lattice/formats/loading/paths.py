"""Finds the files that a name stands for: a built-in, a file, or those of a folder."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.cluster_dumps.kubernetes import file_names as kubernetes_files
from cosa_lattice.formats.cluster_dumps.slurm import documents as slurm
from cosa_lattice.formats.common import documents
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import did_you_mean
from cosa_lattice.formats.loading import builtin
from cosa_lattice.formats.timeloop.keys import is_output

TABLE_SUFFIXES = (".csv", ".tsv")
SUFFIXES = (*documents.YAML_SUFFIXES, *TABLE_SUFFIXES, ".json", ".cfg", ".onnx")
# CoSA and DOSA write these beside the layer files of a network.
ALL_LAYERS, UNIQUE_LAYERS, LAYER_COUNTS = "layers.yaml", "unique_layers.yaml", "layer_count.yaml"
_MODEL_CONFIG = "config.json"
_MODEL_TYPE = re.compile(r'"model_type"\s*:')
_SCHEDULING_KEY = re.compile(
    r'"(?:accelerator|layers|constraints|mapping|arch|architecture|problem)"\s*:\s*[\[{]', re.IGNORECASE
)
_HEAD_BYTES = 2**22


def resolve(source: str | os.PathLike[str], remarks: Remarks) -> Path:
    """The file or folder that a name means. A file wins over a built-in, and a built-in over a folder."""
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


def layer_file(name: object, listed_at: Origin) -> Path:
    """The file that a name in a list of layer files stands for."""
    return Path(listed_at.file).parent / f"{name}.yaml"


def files_in(folder: Path, lists_layers: Callable[[Path], bool]) -> list[Path]:
    """The input files in a folder and below it, in natural order.

    Where `lists_layers` holds for a folder's `layers.yaml`, that list and its counts stand for the folder.
    Hugging Face's `config.json` stands for the model's other files, beside it and below it.
    """
    paths: list[Path] = []
    in_models: set[Path] = set()
    for count, (parent, folders, names) in enumerate(os.walk(folder), 1):
        folders[:] = [name for name in folders if not name.startswith(".")]
        if ALL_LAYERS in names and lists_layers(Path(parent, ALL_LAYERS)):
            folders[:], names = [], [name for name in names if name in (ALL_LAYERS, LAYER_COUNTS)]
        if Path(parent).parent in in_models or _holds(Path(parent, _MODEL_CONFIG), _MODEL_TYPE):
            own = [] if Path(parent).parent in in_models else [_MODEL_CONFIG]
            names = [name for name in names if name in own or not _is_models_file(Path(parent, name))]
            in_models.add(Path(parent))
        paths += [Path(parent, name) for name in names if _is_input(Path(parent, name))]
        limits.check(max(count, len(paths)), limits.FILES, "files or folders", Origin(str(folder)))
    if not paths:
        raise InputError(f"the folder holds no file that ends in {', '.join(SUFFIXES)}", Origin(str(folder)))
    return sorted(paths, key=_natural_order)


def _is_models_file(path: Path) -> bool:
    """Whether a file in a model's folder is an export of the model, or its tokenizer's or its trainer's."""
    suffix = path.suffix.lower()
    return suffix == ".onnx" or (suffix == ".json" and not _holds(path, _SCHEDULING_KEY))


def _holds(path: Path, pattern: re.Pattern[str]) -> bool:
    """Whether a file's start has a match. Its zero bytes are dropped, so that UTF-16 matches too."""
    if not path.is_file():
        return False
    with suppress(OSError), path.open("rb") as file:
        return bool(pattern.search(file.read(_HEAD_BYTES).replace(b"\0", b"").decode("latin-1")))
    return False


def _is_input(path: Path) -> bool:
    wanted = path.suffix.lower() in SUFFIXES or path.name.lower().endswith("topo.txt")
    is_written = is_output(path.name) or path.name in kubernetes_files.NAMES
    if path.name.startswith(".") or is_written or not path.is_file():
        return False
    return wanted or slurm.is_dump_file(path)


def _natural_order(path: Path) -> list[int | str]:
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split("([0-9]+)", str(path)))]
