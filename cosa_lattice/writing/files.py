"""Writes a file, or several that belong together, whole or not at all."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.writing.lock import SUFFIX, lock_path
from cosa_lattice.writing.replacement import replacing

Contents = Mapping[Path, str | bytes | None]
"""What each file is to hold. A companion with None is removed, if it is there."""

_DRAFTS_OF_0_1_0 = "." + "[0-9a-f]" * 16 + ".part"


def write_whole(path: Path, content: str | bytes, durable: bool = True) -> None:
    """Replaces `path` in one step, so that a reader or a kill never meets half a file.

    A symbolic link is followed, and the file keeps its mode. With `durable` it outlasts a power cut too.
    """
    write_together(path, lambda: {path: content}, durable)


def write_together(main: Path, contents: Callable[[], Contents], durable: bool = True) -> tuple[Path, ...]:
    """Replaces `main` and its companions as `write_whole` does, and returns their paths.

    No companion is ever seen beside the `main` of another run, and a new one takes its mode. `contents`
    gives all the files. It is called while no one else can replace `main`, so it may look at the old one,
    and refuse by raising.
    """
    replaced = False
    try:
        main.parent.mkdir(parents=True, exist_ok=True)
        with replacing(_lock_of(main)) as replacement:
            given = contents()
            if files := _ordinary_files(given, main):
                replacement.replace(files, durable)
            replaced = True
    except OSError as error:
        late = "it was replaced, but the next run that writes here must finish the files beside it"
        problem = late if replaced else "cannot be written"
        raise InputError(f"{problem}: {error.strerror}", Origin(str(main))) from None
    if durable:
        _sync(_real(main).parent)
    return tuple(path for path, content in given.items() if content is not None)


def _ordinary_files(given: Contents, main: Path) -> list[tuple[Path, bytes | None]]:
    """The real path and the bytes of each file, `main` first. A device or a pipe is written to at once."""
    files: list[tuple[Path, bytes | None]] = []
    for path, content in sorted(given.items(), key=lambda each: each[0] != main):
        data = content.encode() if isinstance(content, str) else content
        with _reporting_failure(path):
            if data is None:
                if path.is_file():  # of a link, only the link goes
                    files.append((_real(path.parent) / path.name, None))
            elif _is_special(path):
                path.write_bytes(data)
            else:
                files.append((_real(path), data))
    return files


@contextmanager
def scratch_file(beside: Path) -> Iterator[Path]:
    """A path for a library to write to, on the disk of `beside` and with its suffix in lower case.

    The file is removed afterwards, or after a kill by the next run that writes `beside`.
    """
    with _reporting_failure(beside):
        beside.parent.mkdir(parents=True, exist_ok=True)
        with replacing(_lock_of(beside)) as replacement:
            yield replacement.scratch(beside.suffix.lower())


def recover(folder: Path, below: str = "") -> None:
    """Finishes or undoes the writes that killed runs left in a folder, or in those that `below` matches."""
    for lock in Path(os.path.realpath(folder)).glob(f"{below}.*{SUFFIX}"):
        with suppress(OSError), replacing(lock, wait=False):
            pass
    for draft in folder.glob(below + _DRAFTS_OF_0_1_0):
        with suppress(OSError):
            draft.unlink()


@contextmanager
def _reporting_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", Origin(str(path))) from None


def _real(path: Path) -> Path:
    real = Path(os.path.realpath(path))
    if real.is_symlink():
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
    return real


def _is_special(path: Path) -> bool:
    """Whether it is a device, a pipe or a folder, which no file may take the place of."""
    return path.exists() and not path.is_file()


def _lock_of(path: Path) -> Path:
    return lock_path(_real(path.parent) / path.name if _is_special(path) else _real(path))


def _sync(folder: Path) -> None:
    with suppress(OSError):  # not every system can sync a folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
