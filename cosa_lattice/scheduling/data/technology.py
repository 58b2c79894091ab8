"""The built-in tables of energy, area and leakage for each process."""

from __future__ import annotations

import re
import reprlib

from cosa_lattice.errors import InputError

TECHNOLOGIES = ("22nm", "32nm", "45nm", "65nm", "90nm")


def technology_name(value: object) -> str:
    """The name in `TECHNOLOGIES` that `22nm`, `22 nm`, `22NM` or 22 spells."""
    match = re.fullmatch(r"\s*([0-9]+)(?:\.0*)?\s*(?:nm)?\s*", str(value), re.IGNORECASE)
    if not match or f"{match[1]}nm" not in TECHNOLOGIES:
        raise InputError(
            f"there are no tables for the technology {reprlib.repr(value)}; "
            f"choose from {', '.join(TECHNOLOGIES)}, or give the parts figures of their own"
        )
    return f"{match[1]}nm"
