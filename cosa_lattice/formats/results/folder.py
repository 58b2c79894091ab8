"""Where results go: tries the paths before a solve."""

from __future__ import annotations

import tempfile
from pathlib import Path

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.result import PathLike
from cosa_lattice.writing.files import recover


def prepare_folder(folder: Path) -> None:
    """Makes the folder and tries it, so that no solve is spent on results that cannot be saved.

    It also finishes or undoes what a killed run left there.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        message = f"cannot be used as a folder for output: {cause}; name a folder that you can write to"
        raise InputError(message, Origin(str(folder))) from None
    recover(folder)


def prepare_file(path: Path) -> None:
    """Makes a file's folder, and refuses a path that cannot be written."""
    prepare_folder(path.parent)
    try:
        if path.is_dir():
            raise InputError("is a folder; name a file", Origin(str(path)))
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", Origin(str(path))) from None


def model_file(path: PathLike) -> Path:
    """A path to export a model to, tried before any model is built."""
    path = Path(path)
    if path.suffix.lower() not in (".lp", ".mps"):
        raise InputError("a model is exported to a file that ends in .lp or .mps", Origin(str(path)))
    prepare_file(path)
    return path
