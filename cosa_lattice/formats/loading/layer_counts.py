"""How often each layer file's layer occurs, by the lists and counts that CoSA and DOSA write beside it."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from pathlib import Path

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.fields import Fields
from cosa_lattice.formats.common.spelling import excerpt, first_few
from cosa_lattice.formats.common.tree import LocatedDict
from cosa_lattice.formats.loading.paths import LAYER_COUNTS, UNIQUE_LAYERS, layer_file
from cosa_lattice.formats.loading.sections import Sections

# DOSA calls a layer by these values, joined by underscores.
_DOSA_KEY = (*"RSPQCKN", "Wstride", "Hstride", "Wdilation", "Hdilation")


class LayerCounts:
    """The count of each of Timeloop's problems among the inputs.

    `unique_layers.yaml` gives way to any other list in its folder, and every list to `layer_count.yaml`.
    """

    def __init__(self, sections: Sections) -> None:
        self._remarks = sections.remarks
        self._counts: dict[Path, int] = {}
        self._folders: defaultdict[Path, dict[Path, LocatedDict]] = defaultdict(dict)
        self._included_again: set[int] = set()
        places: set[tuple[Path, int | None]] = set()
        for document in sections.timeloop:
            if "problem" in document:
                origin = document.at("problem")
                # A folder leads to an included file twice: by itself, and through the file that includes it.
                if (_file(document), origin.line) in places and sections.was_found(origin):
                    self._included_again.add(id(document))
                places.add((_file(document), origin.line))
                self._folders[_file(document).parent][_file(document)] = document
        self._follow_lists(sections)
        for table in sections.layer_counts:
            self._follow_table(table)

    def of(self, document: LocatedDict) -> int:
        """How often the layer of a document occurs; 0 if it is left out."""
        return 0 if id(document) in self._included_again else self._counts.get(_file(document), 1)

    def _follow_lists(self, sections: Sections) -> None:
        lists = [(_absolute(each.origin.file), each) for each in sections.layer_lists]
        complete = {path.parent for path, _ in lists if path.name != UNIQUE_LAYERS}
        self._counts |= Counter(
            _absolute(layer_file(name, names.origin))
            for path, names in lists
            if path.name != UNIQUE_LAYERS or path.parent not in complete
            for name in names
        )
        for path, names in lists:
            unlisted = [
                file
                for file, document in self._folders[path.parent].items()
                if file not in self._counts and sections.was_found(document.origin)
            ]
            self._counts |= dict.fromkeys(unlisted, 0)
            if unlisted:
                left_out = first_few([file.stem for file in unlisted])
                self._remarks.warn(f"these layers are not listed, and are left out: {left_out}", names.origin)

    def _follow_table(self, table: LocatedDict) -> None:
        layers = self._folders[_absolute(table.origin.file).parent]
        if not layers:
            raise InputError("this counts the layers of its folder; give the folder", table.origin)
        uncounted = {file: document for file, document in layers.items() if self._counts.setdefault(file, 1)}
        by_name = {file.stem: file for file in uncounted}
        by_sizes: defaultdict[str | None, list[Path]] = defaultdict(list)
        for file, document in uncounted.items():
            by_sizes[_dosa_key(document)].append(file)
        # Names go first, so that a key of sizes does not take a layer that has a count of its own.
        for key in sorted(table, key=lambda key: key in by_sizes):
            count, name = _entry(table, key)
            meant = by_sizes.get(key) or [by_name[each] for each in (key, name) if each in by_name][:1]
            if not (files := [file for file in meant if file in uncounted]):
                self._remarks.warn(f"{excerpt(key)} counts no layer that is read", table.at(key))
            elif count != sum(self._counts[file] for file in files):
                # DOSA's key leaves out G and any other dimension, so it suits the plainest layer best.
                named = min(files, key=lambda file: (file.stem != name, len(_shape(layers[file]))))
                files = [file for file in files if _shape(layers[file]) == _shape(layers[named])]
                self._counts |= dict.fromkeys(files, 0) | {named: count}
                self._remarks.note(f"{table.origin.file} says how often each layer occurs")
            for file in files:
                del uncounted[file]
        if names := [file.stem for file in uncounted]:
            self._remarks.warn(f"{LAYER_COUNTS} has no count for {first_few(names)}", table.origin)


def _absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(path))


def _file(document: LocatedDict) -> Path:
    return _absolute(document.at("problem").file)


def _instance(document: LocatedDict) -> LocatedDict:
    problem = Fields(document["problem"], "the problem", document.at("problem"))
    return problem.mapping("instance", problem.entries)


def _shape(document: LocatedDict) -> dict[str, object]:
    """All that tells one layer from another: its loop nest, and each value that is not 1."""
    values = {key: value for key, value in _instance(document).items() if value != 1}
    return values | {"shape": document["problem"].get("shape")}


def _dosa_key(document: LocatedDict) -> str | None:
    """What DOSA calls a layer; None if it is no convolution in DOSA's names."""
    values = _instance(document)
    return "_".join(str(values.get(key, 1)) for key in _DOSA_KEY) if values.keys() >= set("RSPQCK") else None


def _entry(table: LocatedDict, key: str) -> tuple[int, str]:
    """The count under a key, and the name of its layer. DOSA writes a number, or a count with a name."""
    if isinstance(table[key], LocatedDict):
        entry = Fields(table[key], key, table.at(key), ("count", "name"))
        count, name = entry.integer("count"), entry.text("name", key)
    else:
        count, name = Fields(table, LAYER_COUNTS, table.origin).integer(key), key
    if count < 1:
        raise InputError(f"{excerpt(key)} has the count {count}; give 1 or more", table.at(key))
    return count, name
