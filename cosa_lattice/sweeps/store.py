"""Solves on disk, one file each. A file is replaced whole, so runs may share a folder."""

from __future__ import annotations

import json
from itertools import islice
from pathlib import Path

from cosa_lattice.sweeps import keys
from cosa_lattice.sweeps.keys import FORMAT, digest
from cosa_lattice.sweeps.record import SolveRecord
from cosa_lattice.writing.files import recover, write_whole

SOLVES_FOLDER = "solves"
# Entries lie in the order of their hashes, so the first are a fair sample.
_SAMPLE = 256


class Store:
    """The solves of a folder, by key. With no folder it holds nothing.

    Attributes:
        damaged: The number of entries that were there and could not be used.
        exists: Whether any run has stored solves there before.
        has_earlier_revisions: Whether a sample of the entries has one of an earlier revision.
    """

    def __init__(self, folder: Path | None, objective: str) -> None:
        self._folder = folder and folder / SOLVES_FOLDER
        self._objective = objective
        self.damaged = 0
        self.exists = bool(self._folder and self._folder.is_dir())
        self.has_earlier_revisions = False
        if self._folder:
            recover(self._folder, below="*/")
            sample = islice(self._folder.glob("*/*.json"), _SAMPLE)
            self.has_earlier_revisions = any(map(_is_of_an_earlier_revision, sample))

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
        entry = {"format": FORMAT, "objective": self._objective, "revision": keys.REVISION, "key": key}
        entry |= {"checksum": digest(stored), "solve": stored}
        # What a power cut damages fails its checksum, and is solved again.
        write_whole(_path(self._folder, key), json.dumps(entry) + "\n", durable=False)


def _is_of_an_earlier_revision(path: Path) -> bool:
    try:
        return bool(json.loads(path.read_bytes()).get("revision", 1) < keys.REVISION)
    except (OSError, ValueError, AttributeError, TypeError, RecursionError):
        return False


def _path(folder: Path, key: str) -> Path:
    return folder / f"{key[:2]}/{key}.json"
