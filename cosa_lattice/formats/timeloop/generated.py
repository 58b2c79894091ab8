"""Lets the files that Timeloop or an export wrote give way to those that they were made from."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import first_few
from cosa_lattice.formats.common.tree import LocatedDict
from cosa_lattice.formats.timeloop.area import area_table
from cosa_lattice.formats.timeloop.fields import sections_under
from cosa_lattice.formats.timeloop.keys import (
    ARCHITECTURE_KEYS,
    AREA_KEYS,
    CONSTRAINT_KEYS,
    DUMP_FILE,
    DUMP_KEY,
    EARLIER_DESIGN_KEY,
    EXTRA_KEY,
)


class _Rank(IntEnum):
    """How directly the user gave a document. Of two that hold the same part, the higher may win."""

    DUMP = 0
    OUTPUT = 1  # found in a folder, and written by Timeloop's mapper or by an export
    FOUND = 2
    NAMED = 3


class _Part(NamedTuple):
    """A part of a problem.

    Attributes:
        what: What a note calls it.
        keys: The root keys that hold it.
        companions: The root keys that are left out with it.
        native: The native root key that holds it.
        safe_from: The rank from which it never gives way.
    """

    what: str
    keys: tuple[str, ...]
    companions: tuple[str, ...]
    native: str | None
    safe_from: _Rank


_PARTS = (
    _Part(
        "architecture",
        ARCHITECTURE_KEYS,
        (*CONSTRAINT_KEYS, "variables", "ERT", *AREA_KEYS),
        "accelerator",
        _Rank.FOUND,
    ),
    _Part("problem", ("problem",), (), "layers", _Rank.FOUND),
    _Part("mapping", ("mapping",), (), "mapping", _Rank.NAMED),
    _Part("ERT", ("ERT",), (), None, _Rank.NAMED),
    _Part("ART", AREA_KEYS, (), None, _Rank.NAMED),
)


def without_superseded(
    documents: Sequence[LocatedDict],
    native: Collection[str],
    was_found: Callable[[Origin], bool],
    remarks: Remarks,
) -> list[LocatedDict]:
    """The documents, without each part that a more direct input supplies too.

    `native` are the native root keys that the inputs have. `was_found` says whether a folder led to a file.
    """
    exports = {_stem(each) for each in documents if EXTRA_KEY in each}
    ranks = [_rank(each, was_found(each.origin), exports) for each in documents]
    kept = list(documents)
    for part in _PARTS:
        holders = [place for place, each in enumerate(kept) if any(map(each.get, part.keys))]
        best = _Rank.NAMED if part.native in native else max((ranks[place] for place in holders), default=0)
        if superseded := [place for place in holders if ranks[place] < min(best, part.safe_from)]:
            files = first_few([kept[place].origin.file for place in superseded])
            remarks.note(f"the {part.what} in {files} is left out, because another input gives one")
        for place in superseded:
            kept[place] = _without(kept[place], (*part.keys, *part.companions))
            if _is_dump(kept[place]) and (earlier := documents[place].get("architecture")):
                kept[place][EARLIER_DESIGN_KEY] = earlier
    kept = _with_usable_areas(kept, was_found, remarks)
    _report_folders([each for each in kept if was_found(each.origin)], remarks)
    return _without_repeated_runs(kept, remarks)


def _is_dump(document: LocatedDict) -> bool:
    return bool(document.get(DUMP_KEY)) or Path(document.origin.file).name == DUMP_FILE


def _stem(document: LocatedDict) -> str:
    """What the two exported files of a layer have in common."""
    return document.origin.file.removesuffix(".timeloop.yaml").removesuffix(".mapping.yaml")


def _rank(document: LocatedDict, found: bool, exports: Collection[str]) -> _Rank:
    if _is_dump(document):
        return _Rank.DUMP
    if not found:
        return _Rank.NAMED
    file = document.origin.file
    is_export = _stem(document) != file and _stem(document) in exports
    return _Rank.OUTPUT if is_export or Path(file).name == "timeloop-mapper.map.yaml" else _Rank.FOUND


def _without(document: LocatedDict, keys: Collection[str]) -> LocatedDict:
    return document.only(key for key in document if key not in keys)


def _with_usable_areas(
    documents: Sequence[LocatedDict], was_found: Callable[[Origin], bool], remarks: Remarks
) -> list[LocatedDict]:
    """Of the ARTs in folders, those beside the ERT count. No cost needs one, so a fault only warns."""
    found = [each for each in documents if was_found(each.origin) and any(map(each.get, AREA_KEYS))]
    folders = {_folder(each) for each in documents if each.get("ERT")}
    usable = [each for each in found if _folder(each) in folders] or found
    try:
        tables = [area_table(*each) for each in sections_under(usable, *AREA_KEYS)]
        if any(table != tables[0] for table in tables):
            files = first_few([each.origin.file for each in usable])
            raise InputError(f"the ARTs of {files} differ; name the file of one beside the folder")
    except InputError as error:
        remarks.warn(f"no areas are taken from the folder: {error.message}", error.origin)
        usable = []
    left_out = {id(each) for each in found} - {id(each) for each in usable}
    return [_without(each, AREA_KEYS) if id(each) in left_out else each for each in documents]


def _folder(document: LocatedDict) -> Path:
    return Path(document.origin.file).resolve().parent


def _without_repeated_runs(documents: Sequence[LocatedDict], remarks: Remarks) -> list[LocatedDict]:
    """Each run of Timeloop leaves a dump, so a layer that was run twice stands in two."""
    kept: list[LocatedDict] = []
    runs: dict[str, LocatedDict] = {}
    for document in documents:
        if _is_dump(document) and "problem" in document:
            first = runs.setdefault(repr(document["problem"]), document)
            if first is not document:
                problem = f"this run of Timeloop has the same problem as {first.origin.file}"
                remarks.warn(f"{problem}, which is counted once", document.at("problem"))
                document = _without(document, ("problem",))
        kept.append(document)
    return kept


def _report_folders(found: Sequence[LocatedDict], remarks: Remarks) -> None:
    """A folder may hold the tables of an earlier design, or constraints that are meant as alternatives."""
    own = [each for each in found if EXTRA_KEY not in each]
    for figures, keys in (("energies", ("ERT",)), ("areas", AREA_KEYS)):
        if table := next(sections_under(own, *keys), None):
            remarks.note(f"the {figures} come from {table[1].file}")
    for key in CONSTRAINT_KEYS:
        holders = [each.origin for each in found if each.get(key)]
        if len(holders) > 1:
            files = first_few([origin.file for origin in holders])
            problem = f"{files} each have `{key}`, and all of them apply together"
            remarks.warn(f"{problem}; if they are alternatives, give the files one by one", holders[0])
