"""Reads the start of a long YAML or JSON file first, so that a fault there is refused at once."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from cosa_lattice import limits
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList

_START = 2**15
_CUTS_TRIED = 6
# Where an entry of a list may end, and what then closes the document.
_CUTS = ((r"(?=\n *- )", ""), (r"(?<=\})(?=\s*,)", "]}"), (r"(?<=\})(?=\s*,)", "]"))


def check_start(text: str, parse: Callable[[str], list[LocatedDict | LocatedList]]) -> None:
    for start in _closed_starts(text[:_START]):
        documents = None
        with suppress(InputError):  # cut in the wrong place; reading the whole file will tell
            documents = parse(start)
        if documents:
            if isinstance(documents[0], LocatedDict):
                _check_entries(documents[0])
            return


def _closed_starts(start: str) -> Iterator[str]:
    for cut, closing in _CUTS:
        ends = [match.start() for match in re.finditer(cut, start)]
        yield from (start[:end] + closing for end in reversed(ends[-_CUTS_TRIED:]))


def _whole_entries(document: LocatedDict, key: str) -> LocatedList:
    """The cut may have gone through the last entry."""
    entries = document.get(key)
    whole = LocatedList((), document.at(key))
    if isinstance(entries, LocatedList):
        whole += entries[:-1]
        whole.origins = entries.origins
    return whole


def _check_entries(document: LocatedDict) -> None:
    if "apiVersion" in document or document.keys() & {"objective", "method"}:  # not the native form
        return
    design = document.get("accelerator")
    if isinstance(design, LocatedDict) and len(_whole_entries(design, "levels")) > limits.LEVELS:
        raise limits.past(limits.LEVELS, "levels", design.at("levels"))
    if layers := _whole_entries(document, "layers"):
        from cosa_lattice.formats.native import layer

        layer.read(layers, Remarks())
    if document.keys() & {"nodes", "requests"}:
        from cosa_lattice.formats.native import node, request
        from cosa_lattice.formats.native.copies import within_limit

        nodes, requests = (_whole_entries(document, key).located() for key in ("nodes", "requests"))
        within_limit((node.read(entry, origin, Remarks()) for entry, origin in nodes), "nodes")
        within_limit((request.read(entry, origin) for entry, origin in requests), "requests")
