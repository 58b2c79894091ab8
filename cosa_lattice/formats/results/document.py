"""What all result documents share."""

from __future__ import annotations

import math
from typing import Any

FORMAT = 1

Document = dict[str, Any]


def finite(value: float | None) -> float | None:
    """A value, or None if it is infinite: JSON has no infinity, and such a bound says nothing."""
    return value if value is not None and math.isfinite(value) else None
