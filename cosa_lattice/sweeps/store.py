"""Solves on disk, one file each. A file is replaced whole and never changed, so runs need no lock."""

from __future__ import annotations

import json
from pathlib import Path

from cosa_lattice.sweeps.keys import FORMAT, digest
from cosa_lattice.sweeps.record import SolveRecord
from cosa_lattice.writing.files import write_whole


class Store:
    """The solves of a sweep's folder, by key. With no folder it holds nothing.

    `damaged` counts the entries that were there and could not be used.
    """

    def __init__(self, folder: Path | None, objective: str) -> None:
        self._folder = folder and folder / "solves"
        self._objective = objective
        self.damaged = 0

    def get(self, key: str) -> SolveRecord | None:
        """The solve stored under a key, or `None` if there is no sound one."""
        if self._folder is None:
            return None
        try:
            entry = json.loads(_path(self._folder, key).read_bytes())
            if (entry["format"], entry["key"], entry["checksum"]) == (FORMAT, key, digest(entry["solve"])):
                return SolveRecord(**entry["solve"])
        except FileNotFoundError:
            return None
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            pass
        self.damaged += 1
        return None

    def put(self, key: str, record: SolveRecord) -> None:
        """Stores a solve under a key, if it is final."""
        if self._folder is None or not record.final:
            return
        stored = {name: value for name, value in vars(record).items() if name != "final"}
        # `format` and `objective` mark a result, which is passed over where its folder is given as input.
        entry = {"format": FORMAT, "objective": self._objective, "key": key, "checksum": digest(stored)}
        write_whole(_path(self._folder, key), json.dumps({**entry, "solve": stored}) + "\n", durable=False)


def _path(folder: Path, key: str) -> Path:
    return folder / f"{key[:2]}/{key}.json"
