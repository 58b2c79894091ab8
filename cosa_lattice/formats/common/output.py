"""Writing files whole, and keeping users' names as text in file names, CSV cells and YAML."""

from __future__ import annotations

import csv
import io
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from cosa_lattice.errors import InputError, Origin

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

_LONGEST_NAME = 80
_WINDOWS_DEVICE = re.compile(r"(?:con|prn|aux|nul|com[0-9]|lpt[0-9])(?:\.|$)", re.I)


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace `path` in one step, so that a reader or a crash never meets half a file."""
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


def safe_name(text: str) -> str:
    """A file name, with no suffix, that stays in its folder on any system."""
    name = re.sub(r"[^A-Za-z0-9_.-]+", "_", text)[:_LONGEST_NAME].strip(".-") or "unnamed"
    return f"_{name}" if _WINDOWS_DEVICE.match(name) else name


def unique_names(texts: Iterable[str]) -> list[str]:
    """A safe name for each text, no two alike even where letter case is ignored."""
    names: list[str] = []
    uses: dict[str, int] = {}
    for text in texts:
        name = stem = safe_name(text)
        while name.lower() in uses:
            uses[stem.lower()] += 1
            name = f"{stem}-{uses[stem.lower()]}"
        uses[name.lower()] = 1
        names.append(name)
    return names


def safe_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(safe_cell, header))
    writer.writerows(map(safe_cell, row) for row in rows)
    return text.getvalue()


def yaml_text(data: Any) -> str:
    """Plain data as YAML, in its own order, with the innermost lists and keys on one line."""
    import yaml

    class Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
        def ignore_aliases(self, data: Any) -> bool:
            return True

        def represent_str(self, text: str) -> Any:
            # PyYAML would leave 1e3 and 09 bare, which YAML 1.2 reads as numbers.
            style = '"' if text[:1] in "+-.0123456789" and " " not in text else None
            return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    Dumper.add_representer(str, Dumper.represent_str)
    return str(
        yaml.dump(
            data, Dumper=Dumper, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110
        )
    )
