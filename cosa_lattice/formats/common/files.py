"""Reads and writes whole files."""

from __future__ import annotations

import io
import os
from contextlib import suppress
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


def write_whole(path: Path, content: str | bytes) -> None:
    """Replaces `path` in one step, so that a reader or a crash never meets half a file."""
    draft = path.parent / f".{os.urandom(8).hex()}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content.encode() if isinstance(content, str) else content)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", Origin(str(path))) from None
    finally:
        with suppress(OSError):
            draft.unlink()
