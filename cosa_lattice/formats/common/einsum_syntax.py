"""A layer as the text of an einsum, read and written."""

from __future__ import annotations

import re
from collections.abc import Mapping

from cosa_lattice import limits
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.scheduling.data.workload import Axis, Tensor, Workload

_NAME = r"[^\W\d]\w*+"
_TENSOR = re.compile(rf"\s*+({_NAME})\s*+\[([^\[\]]*+)\]\s*+")
_TERM = re.compile(rf"(?:([0-9]{{1,12}})\s*+\*?\s*+)?({_NAME})|({_NAME})\s*+\*\s*+([0-9]{{1,12}})")
_EXAMPLE = "O[k,p] += W[k,c,r] * I[c, 2*p + r]"


def einsum(name: str, expression: str, sizes: Mapping[str, int], count: int = 1) -> Workload:
    """The layer that an expression such as `O[k,p] += W[k,c,r] * I[c, 2*p + r]` describes."""
    limits.check(len(expression), limits.EXPRESSION_CHARACTERS, "characters in an einsum")
    sides = re.split(r"\+?=", expression)
    if len(sides) != 2:
        raise InputError(f"the einsum {excerpt(expression)} needs one +=, as in {_EXAMPLE}")
    inputs = tuple(_tensor(factor) for factor in re.split(r"(?<=\])\s*+\*", sides[1]))
    return Workload(name, dict(sizes), inputs, _tensor(sides[0]), count)


def _tensor(text: str) -> Tensor:
    match = _TENSOR.fullmatch(text)
    if match is None:
        raise InputError(f"{excerpt(text.strip())} is no tensor; write an einsum as {_EXAMPLE}")
    return Tensor(match[1], tuple(map(_axis, match[2].split(","))) if match[2].strip() else ())


def _axis(text: str) -> Axis:
    terms = []
    for term in text.split("+"):
        match = _TERM.fullmatch(term.strip())
        if match is None:
            raise InputError(
                f"{excerpt(text.strip())} is no index; write a sum of dimensions, such as 2*p + r"
            )
        terms.append((match[2] or match[3], int(match[1] or match[4] or 1)))
    return tuple(terms)


def einsum_text(layer: Workload) -> str:
    """The expression that `einsum` reads back."""

    def written(tensor: Tensor) -> str:
        axes = (
            " + ".join(name if step == 1 else f"{step}*{name}" for name, step in axis) for axis in tensor.axes
        )
        return f"{tensor.name}[{', '.join(axes)}]"

    return f"{written(layer.output)} += {' * '.join(map(written, layer.inputs))}"
