"""Reads whole files."""

from __future__ import annotations

import hashlib
import io
import os
from pathlib import Path

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin


def read_bytes(path: Path, most: int) -> bytes:
    """The bytes of a file or a pipe. A file of more than `most` is refused unread."""
    origin = Origin(str(path))
    what = "bytes of YAML (JSON and CSV may be larger)" if most == limits.YAML_BYTES else "bytes in one file"
    try:
        size = path.stat().st_size
        limits.check(size, most, what, origin)
        with path.open("rb") as file:
            data = file.read() if size else file.read(most + 1)  # a pipe has no size
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", origin) from None
    limits.check(len(data), most, what, origin)
    return data


def read_text(path: Path, most: int = limits.TEXT_BYTES) -> str:
    """The file's UTF-8 text, with no byte-order mark and with `\\n` for every line end."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path, most)), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        origin = Origin(str(path), error.object.count(b"\n", 0, error.start) + 1)
        advice = 'save the file as UTF-8: "CSV UTF-8" in Excel, `Out-File -Encoding utf8` in PowerShell'
        raise InputError(f"this is not UTF-8 text; {advice}", origin) from None


def file_digest(path: Path) -> str | None:
    """The hash of a file's bytes. None if there is no such file, or it is a pipe or too large to read."""
    try:
        if not os.path.isfile(path) or path.stat().st_size > limits.TEXT_BYTES:
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", Origin(str(path))) from None
