"""Writes a PuLP problem as an LP or MPS file."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import highspy
import pulp

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.milp.transfer import load
from cosa_lattice.writing.files import scratch_file, write_whole

_LAST_LINE = {".lp": b"end", ".mps": b"ENDATA"}


def export(problem: pulp.LpProblem, path: Path) -> None:
    """Writes an LP or MPS file, whole or not at all. PuLP's own writers drop the objective's constant."""
    suffix = path.suffix.lower()
    if suffix not in _LAST_LINE:
        raise InputError("a model is exported to a file that ends in .lp or .mps", Origin(str(path)))
    highs = load(problem, for_export=True).highs
    # HiGHS reports no failed write. A disk that stays full costs the last line, and one that is full for a
    # moment leaves a hole, which a second copy shows.
    text = _written(highs, path)
    if text.rstrip().rpartition(b"\n")[2] != _LAST_LINE[suffix] or _written(highs, path) != text:
        message = "cannot be written: it was cut short, as by a full disk or a limit on the size of files"
        raise InputError(message, Origin(str(path)))
    write_whole(path, _spell_out_sections(text) if suffix == ".lp" else text)


def _written(highs: Any, path: Path) -> bytes:
    with scratch_file(path) as scratch:
        scratch.touch()  # for the system's own reason, if it cannot be made
        if highs.writeModel(str(scratch)) == highspy.HighsStatus.kError:
            raise InputError("cannot be written: HiGHS failed to write the model", Origin(str(path)))
        return scratch.read_bytes()


def _spell_out_sections(text: bytes) -> bytes:
    """CBC takes HiGHS's short section words for variables, and would solve the relaxation."""
    words = {b"bin": b"binary", b"gen": b"general"}
    # PuLP has no semi-continuous variables, so that section is always empty.
    return b"".join(words.get(line, line) + b"\n" for line in text.splitlines() if line != b"semi")
