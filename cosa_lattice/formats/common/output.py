"""Plain data as CSV or YAML text, in which users' names stay text."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def safe_cell(value: object) -> object:
    """A value as a CSV cell: text that a spreadsheet would run as a formula gets an apostrophe."""
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table as CSV, with no cell that a spreadsheet would run."""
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


def json_text(document: Mapping[str, Any]) -> str:
    """Strict JSON, with a line for each key and for each record of a list, so that grep and diff work."""
    encode = json.JSONEncoder(allow_nan=False, check_circular=False).encode

    def entry(key: str, value: Any) -> str:
        if isinstance(value, list | tuple) and value:
            return f" {encode(key)}: [\n  " + ",\n  ".join(map(encode, value)) + "\n ]"
        return f" {encode(key)}: {encode(value)}"

    return "{\n" + ",\n".join(entry(key, value) for key, value in document.items()) + "\n}\n"
