"""Users' names as the text of a plot: short, and never typeset."""

from __future__ import annotations

from itertools import takewhile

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


def short_names(names: list[str]) -> list[str]:
    """Some names, shortened. Long ones first lose the ends that they all share, up to a slash."""
    if len(set(names)) > 1 and max(map(len, names)) > LONGEST_NAME:
        paths = [name.split("/") for name in names]
        head = _shared_parts([path[:-1] for path in paths])
        tail = _shared_parts([path[:head:-1] for path in paths])
        names = [
            "/".join(["…"] * bool(head) + path[head : -tail or None] + ["…"] * bool(tail)) for path in paths
        ]
    return [shortened(name) for name in names]


def _shared_parts(paths: list[list[str]]) -> int:
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))
