"""Replaces a file and its companions, so that those that can be seen are always of one run.

1. The lock file gets a journal: the files' paths, and a token that names their drafts.
2. Each file is written as a hidden draft, the main file first. A companion that is to go has none.
3. The old companions are renamed out of sight.
4. The main file's draft is renamed into place. This one step decides whether the change has happened.
5. `settle` brings out the new companions, or else the old ones again, and empties the journal.

After a kill, the next holder of the lock finds the journal, and settles it in the same way.
"""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cosa_lattice.writing.lock import holding


@dataclass(frozen=True)
class _File:
    """A file that is being replaced, with the hidden names of its new and its old content."""

    path: Path
    draft: Path
    old: Path


class Replacement:
    """The changes that the holder of one lock may make. Paths have no symbolic links."""

    def __init__(self, descriptor: int, folder: Path) -> None:
        self._descriptor, self._folder = descriptor, folder

    def replace(self, files: Sequence[tuple[Path, bytes | None]], durable: bool) -> None:
        """Takes steps 1 to 4 for the main file, which comes first, and its companions."""
        main, *companions = entries = self._begin([path for path, _ in files])
        for entry, (_, content) in zip(entries, files, strict=True):
            if content is not None:
                _write_draft(entry.draft, content, entry.path if entry.path.exists() else main.path, durable)
        if durable and companions:
            os.fsync(self._descriptor)
        for entry in companions:
            with suppress(FileNotFoundError):
                os.replace(entry.path, entry.old)
        os.replace(main.draft, main.path)

    def scratch(self, suffix: str) -> Path:
        """A path with this suffix in the lock's folder, whose file `settle` removes."""
        (entry,) = self._begin([self._folder / "scratch"], suffix)
        return entry.draft

    def settle(self) -> None:
        """Finishes or undoes the change that the journal describes. A kill in here does no harm either."""
        if entries := self._journal():
            main, *companions = entries
            happened = not main.draft.exists()
            for entry in companions:
                wanted, unwanted = (entry.draft, entry.old) if happened else (entry.old, entry.draft)
                if os.path.exists(wanted):
                    os.replace(wanted, entry.path)
                if os.path.exists(unwanted):
                    unwanted.unlink()
            if not happened:
                main.draft.unlink()
        os.ftruncate(self._descriptor, 0)

    def _begin(self, paths: Sequence[Path], suffix: str = "") -> list[_File]:
        token = os.urandom(8).hex()
        # Relative, so that the journal still holds in a copy of the folder.
        names = [os.path.relpath(path, self._folder) for path in paths]
        with open(self._descriptor, "wb", closefd=False) as journal:
            journal.seek(0)
            journal.write(json.dumps([token, suffix, names]).encode())
        return self._entries(token, suffix, names)

    def _journal(self) -> list[_File]:
        with open(self._descriptor, "rb", closefd=False) as journal:
            journal.seek(0)
            try:
                return self._entries(*json.loads(journal.read()))
            except (ValueError, TypeError):  # it is empty, or was cut short before any draft was made
                return []

    def _entries(self, token: str, suffix: str, names: Sequence[str]) -> list[_File]:
        paths = (self._folder / name for name in names)
        return [
            _File(path, *(path.with_name(f".{token}-{index}{kind}.part{suffix}") for kind in ("", "-old")))
            for index, path in enumerate(paths)
        ]


@contextmanager
def replacing(lock: Path, wait: bool = True) -> Iterator[Replacement]:
    """Holds a lock, and settles both what a killed run left and what is done inside."""
    with holding(lock, wait) as descriptor:
        replacement = Replacement(descriptor, lock.parent)
        replacement.settle()
        try:
            yield replacement
        finally:
            replacement.settle()


def _write_draft(path: Path, content: bytes, like: Path, durable: bool) -> None:
    with path.open("xb") as draft:
        with suppress(FileNotFoundError):
            _copy_permissions(like, path)
        draft.write(content)
        draft.flush()
        if durable:
            os.fsync(draft.fileno())


def _copy_permissions(old: Path, new: Path) -> None:
    """Gives `new` the group, owner, mode and access lists of `old`, as far as this user may."""
    status = old.stat()
    if sys.platform != "win32":
        with suppress(OSError):
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    with suppress(OSError):
        shutil.copystat(old, new)
