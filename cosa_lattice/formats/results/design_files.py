"""The names of the files of a chosen design, and which files of those names may be replaced."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.file_names import unique_names
from cosa_lattice.formats.native.keys import BEST_FILE

RESULT_FILE, FRONT_FILE = "design.json", "front.csv"
FRONT_COLUMNS = (
    *("area_mm2", "value", "bound", "gap", "cycles", "energy_pj", "edp"),
    *("latency_seconds", "power_watts", "limited_by"),
)
_RESULT_START = re.compile(r'\s*\{\s*"format": \d+,\s*"objective":')


def schedule_files(networks: Sequence[str]) -> list[str]:
    """The name of each network's schedule."""
    if len(networks) == 1:
        return ["best-design.schedule.json"]
    return [f"best-design.{name}.schedule.json" for name in unique_names(networks)]


def stamped(text: str) -> str:
    """YAML beneath a comment with its checksum, which tells a later run whether it was edited."""
    checksum = hashlib.sha256(text.encode()).hexdigest()[:16]
    return f"# Written by `cosa-lattice design`, checksum {checksum}\n{text}"


def check_folder(folder: Path, inputs: Iterable[object]) -> None:
    """Refuses a folder in which a choice would replace one of its own inputs, or a user's file."""
    named = {os.path.realpath(each) for each in inputs if isinstance(each, str | os.PathLike)}
    if os.path.realpath(folder / BEST_FILE) in named:
        raise _refusal(folder / BEST_FILE, "it is an input of this run")
    replaceable_files(folder)


def replaceable_files(folder: Path) -> list[Path]:
    """The files that an earlier choice may have left in a folder. A user's own of such a name is refused."""
    best, result, front = (_text(folder / name) for name in (BEST_FILE, RESULT_FILE, FRONT_FILE))
    if best and best != stamped(best.partition("\n")[2]):
        raise _refusal(folder / BEST_FILE, "it was edited, or `design` did not write it")
    if result and not _RESULT_START.match(result):
        raise _refusal(folder / RESULT_FILE, "it is no result of `design`")
    if front and not all(column in front for column in FRONT_COLUMNS):
        raise _refusal(folder / FRONT_FILE, "it is no result of `design`")
    return [folder / BEST_FILE, *folder.glob("best-design.*schedule.json")]


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8", "replace") if path.is_file() else ""
    except OSError as error:
        raise _refusal(path, error.strerror or "it cannot be read") from None


def _refusal(path: Path, cause: str) -> InputError:
    return InputError(f"is not replaced: {cause}; rename it, or name another folder", Origin(str(path)))
