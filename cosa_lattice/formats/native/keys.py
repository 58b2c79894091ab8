"""The native form's root keys and its format version."""

from __future__ import annotations

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.fields import integer
from cosa_lattice.formats.common.spelling import normal_key
from cosa_lattice.formats.common.tree import LocatedDict, errors_at

FORMAT = 1

ALLOCATION_KEYS = ("nodes", "running", "requests", "queues", "budgets", "reservations", "from_dump")
NATIVE_KEYS = ("accelerator", "layers", "graph", "constraints", "mapping", *ALLOCATION_KEYS)
BEST_FILE = "best-design.yaml"
"""What `design` calls the file of its answer."""
LIVE_KEY = "live"
"""Marks a state that was continued in place."""
_IGNORED_KEYS = ("format", "name", "description", "total", "notes", "warnings", LIVE_KEY)


def is_ignored(key: str) -> bool:
    """Whether a root key only describes the file, or only holds YAML anchors."""
    return normal_key(key) in _IGNORED_KEYS or key.startswith(("_", "x-")) or key.endswith("_ignore")


def check_format(document: LocatedDict) -> None:
    """Refuses a document of another format version."""
    if "format" in document:
        with errors_at(document.at("format")):
            if integer(document["format"]) != FORMAT:
                raise InputError(
                    f"the file has format {document['format']}, and this version reads format {FORMAT}; "
                    "upgrade cosa-lattice"
                )
