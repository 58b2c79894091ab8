"""What the inputs of one call hold, sorted by root key and not yet merged."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cosa_lattice.errors import Origin
from cosa_lattice.formats.cluster_dumps.slurm.documents import Document
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList


@dataclass(frozen=True)
class Section:
    """The value of a native key, or a library object that stands for one.

    It is `stored` if its file has a format version, as the files that this package writes do.
    """

    value: Any
    origin: Origin
    stored: bool = False


@dataclass
class Sections:
    """Everything that the inputs of one call hold, before it is merged into one problem.

    Attributes:
        dims: The sizes that the user set for language models, and for the symbolic axes of ONNX models.
        remarks: The readers' notes and warnings.
        native: Under each native root key, what every input gave for it, in the order given.
        timeloop: The documents with Timeloop's root keys.
        kubernetes: The outputs of kubectl.
        slurm: The outputs of scontrol, sinfo, squeue and sacct.
        results: Stored results, which are inputs only to `evaluate`.
        named_files: The absolute paths of the inputs that the user named.
        found_files: Those of the files that folders and lists of layer files led to.
        read_inputs: The real paths of the named inputs that have been read.
        layer_lists: The lists of layer files.
        layer_counts: DOSA's tables of how often each layer occurs.
        symbols: The names of the sizes that the models take.
        versions: By real path, the hash of each file that gave nodes or a dump.
        device_resources: The resources of Kubernetes that the user calls devices.
        bits: The widths that the user set, by kind.
        technology: The technology that the user set.
        clock_hz: The clock that the user set.
        has_part: Whether an input has only some of a network's layers, which were picked earlier.
        for_replay: Whether the inputs are a replay's, for which a folder's outputs of sacct count.
    """

    dims: Mapping[str, int]
    remarks: Remarks = field(default_factory=Remarks)
    native: defaultdict[str, list[Section]] = field(default_factory=lambda: defaultdict(list))
    timeloop: list[LocatedDict] = field(default_factory=list)
    kubernetes: list[LocatedDict] = field(default_factory=list)
    slurm: list[Document] = field(default_factory=list)
    results: list[LocatedDict] = field(default_factory=list)
    named_files: set[str] = field(default_factory=set)
    found_files: set[str] = field(default_factory=set)
    read_inputs: set[str] = field(default_factory=set)
    layer_lists: list[LocatedList] = field(default_factory=list)
    layer_counts: list[LocatedDict] = field(default_factory=list)
    symbols: set[str] = field(default_factory=set)
    versions: dict[str, str] = field(default_factory=dict)
    device_resources: tuple[str, ...] = ()
    bits: Mapping[str, float] = field(default_factory=dict)
    technology: str | None = None
    clock_hz: float | None = None
    has_part: bool = False
    for_replay: bool = False

    def add(self, key: str, value: Any, origin: Origin, stored: bool = False) -> None:
        """Adds a value of a native root key."""
        self.native[key].append(Section(value, origin, stored))

    def find(self, path: Path) -> bool:
        """Records that a folder or a list led to a file, and says whether the file is still to be read."""
        file = os.path.abspath(path)
        if file in self.named_files or file in self.found_files:
            return False
        self.found_files.add(file)
        return True

    def was_found(self, origin: Origin) -> bool:
        """Whether a folder or a list led to a file that the user did not name."""
        return os.path.abspath(origin.file) in self.found_files
