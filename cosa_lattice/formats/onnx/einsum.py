"""Reads the equation of an `Einsum` node."""

from __future__ import annotations

import re
from dataclasses import dataclass

from cosa_lattice.errors import InputError
from cosa_lattice.formats.onnx.nodes import Node

_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


@dataclass(frozen=True)
class Equation:
    """An einsum's indices.

    Attributes:
        sizes: The size of each index.
        inputs: Each input's indices, once each and without those along which it is broadcast.
        output: The output's indices.
        terms: The index of every axis of each input.
    """

    sizes: dict[str, int]
    inputs: list[list[str]]
    output: list[str]
    terms: list[list[str]]


def read_equation(node: Node) -> Equation:
    """The node's equation, with the sizes that its inputs give."""
    text = "".join(node.get("equation").decode().split())
    terms, arrow, result = text.partition("->")
    shapes = [node.shape(index) for index in range(len(node.inputs))]
    axes = [
        list(zip(_indices(term, len(shape)), shape, strict=True))
        for term, shape in zip(terms.split(","), shapes, strict=True)
    ]
    sizes: dict[str, int] = {}
    for index, size in (axis for term in axes for axis in term):
        if sizes.setdefault(index, size) == 1:
            sizes[index] = size
        elif size not in (1, sizes[index]):
            raise InputError(f"its index {index} is both {sizes[index]} and {size} long")
    letters = [index for index in sizes if len(index) == 1]
    if not arrow:
        result = "..." + "".join(sorted(index for index in letters if terms.count(index) == 1))
    output = _indices(result, len(result.replace("...", "")) + len(sizes) - len(letters))
    if not sizes.keys() >= set(output):
        raise InputError("its output has an index that no input has")
    inputs = [list(dict.fromkeys(index for index, size in term if size == sizes[index])) for term in axes]
    return Equation(sizes, inputs, output, [[index for index, _ in term] for term in axes])


def _indices(term: str, rank: int) -> list[str]:
    """The axes under an ellipsis are numbered from the right, as they broadcast."""
    if not (match := _TERM.fullmatch(term)):
        raise InputError("its equation is malformed")
    before, ellipsis, after = match.groups()
    hidden = rank - len(before) - len(after) if ellipsis else 0
    return [*before, *(f"b{axis}" for axis in reversed(range(hidden))), *after]
