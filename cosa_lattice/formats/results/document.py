"""What all result documents share."""

from __future__ import annotations

import json
import math
from typing import Any

FORMAT = 1

Document = dict[str, Any]


def finite(value: float | None) -> float | None:
    """JSON has no infinity, and a bound that is infinite says nothing."""
    return value if value is not None and math.isfinite(value) else None


def json_text(document: Document) -> str:
    """Strict JSON, with a line for each key and for each record of a list, so that grep and diff work."""
    encode = json.JSONEncoder(allow_nan=False).encode

    def entry(key: str, value: Any) -> str:
        if isinstance(value, list) and value:
            return f" {encode(key)}: [\n  " + ",\n  ".join(map(encode, value)) + "\n ]"
        return f" {encode(key)}: {encode(value)}"

    return "{\n" + ",\n".join(entry(key, value) for key, value in document.items()) + "\n}\n"
