"""Where results go: tries the paths before a solve, and writes a folder's files after it."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path

from cosa_lattice.errors import InputError, InputWarning, Origin
from cosa_lattice.formats.common.files import write_whole
from cosa_lattice.result import PathLike


def prepare_folder(folder: Path) -> None:
    """Makes the folder and tries it, so that no solve is spent on results that cannot be saved."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        message = f"cannot be used as a folder for output: {cause}; name a folder that you can write to"
        raise InputError(message, Origin(str(folder))) from None


def prepare_file(path: Path) -> None:
    """Makes a file's folder, and refuses a path that cannot be written."""
    prepare_folder(path.parent)
    try:
        if path.is_dir():
            raise InputError("is a folder; name a file", Origin(str(path)))
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", Origin(str(path))) from None


def write_files(folder: Path, files: Iterable[tuple[str, str | None]]) -> tuple[Path, ...]:
    """Writes each (name, text) whole. With no text, a file of that name is kept, and warned of."""
    written = []
    for name, text in files:
        if text is not None:
            write_whole(folder / name, text)
            written.append(folder / name)
        elif (folder / name).is_file():
            message = f"{folder / name} is from an earlier run; this run has no result for it"
            warnings.warn(message, InputWarning, stacklevel=3)
    return tuple(written)


def model_file(path: PathLike) -> Path:
    """A path to export a model to, tried before any model is built."""
    path = Path(path)
    if path.suffix.lower() not in (".lp", ".mps"):
        raise InputError("a model is exported to a file that ends in .lp or .mps", Origin(str(path)))
    prepare_file(path)
    return path
