"""Users' names as the text of a plot: short, and never typeset."""

from __future__ import annotations

from cosa_lattice.reports.blocks import visible

LONGEST_NAME = 32


def shortened(text: str, most: int = LONGEST_NAME) -> str:
    """The text, cut to `most` characters in the middle, since names such as ONNX's differ at the ends."""
    text = visible(text)
    head = (most - 1) // 2
    return text if len(text) <= most else f"{text[:head]}…{text[head + 1 - most :]}"


def literal(text: str) -> str:
    """The text, escaped so that matplotlib does not typeset what lies between dollar signs."""
    return text.replace("$", r"\$")


def short_name(text: str, most: int = LONGEST_NAME) -> str:
    """A user's name, shortened and escaped."""
    return literal(shortened(text, most))
