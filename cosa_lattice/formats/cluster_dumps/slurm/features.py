"""A job's --constraint, which Slurm reads from left to right: `a|b&c` is `(a|b)&c`."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from cosa_lattice.allocation.batch.selector import EVERYTHING, Selector
from cosa_lattice.errors import InputError
from cosa_lattice.formats.cluster_dumps.slurm.labels import FEATURE, YES
from cosa_lattice.formats.common.spelling import excerpt

_TOKEN = re.compile(r"[&,|()\[\]]|\*[0-9]{1,9}|[^&,|()\[\]*\s]+|\S")
_MOST_ALTERNATIVES, _DEEPEST = 256, 8

_Alternatives = list[frozenset[str]]
"""Sets of features, of which a node must have one whole."""
_ANY: _Alternatives = [frozenset()]


@dataclass
class Constraint:
    """What a constraint asks of a job's nodes.

    Attributes:
        each: What every node must pass.
        one_of: From `[a|b]`, by name: all its nodes must pass the same one of these.
        counts: From `a*2`: each test, and how many nodes must pass it.
    """

    each: Selector = EVERYTHING
    one_of: dict[str, Selector] = field(default_factory=dict)
    counts: list[tuple[Selector, int]] = field(default_factory=list)


def parse_constraint(text: str) -> Constraint:
    """The constraint that a text spells."""
    parser = _Parser(text)
    if text:
        parser.constraint.each = _selector(parser.sequence("", 0))
    return parser.constraint


def _selector(alternatives: _Alternatives) -> Selector:
    return Selector([{FEATURE + name: YES for name in sorted(each)} for each in alternatives])


class _Parser:
    def __init__(self, text: str) -> None:
        self.constraint = Constraint()
        self._error = InputError(f"the constraint {excerpt(text)} cannot be read")
        self._tokens = ["", *reversed(_TOKEN.findall(text))]

    def sequence(self, end: str, depth: int) -> _Alternatives:
        """The operands up to the token `end`, joined from left to right."""
        joined = self._operand(depth)
        operands, operators = [joined], set()
        while (token := self._next()) != end:
            if token not in ("&", ",", "|"):
                raise self._error
            operands.append(self._operand(depth))
            operators.add(token)
            pairs = (one | two for one in joined for two in operands[-1])
            joined = list(dict.fromkeys(joined + operands[-1] if token == "|" else pairs))
            if len(joined) > _MOST_ALTERNATIVES:
                raise self._error
        if end == "]" and operators == {"|"}:
            for each in operands:
                name = "|".join("&".join(sorted(features)) for features in each)
                self.constraint.one_of[name] = _selector(each)
        return joined

    def _next(self) -> str:
        if not self._tokens:
            raise self._error
        return self._tokens.pop()

    def _operand(self, depth: int) -> _Alternatives:
        token = self._next()
        if token in ("(", "[") and depth < _DEEPEST:
            found = self.sequence(")" if token == "(" else "]", depth + 1)
        elif token and token[0] not in "&,|()[]*":
            found = [frozenset([token])]
        else:
            raise self._error
        if self._tokens[-1][1:].isdecimal() and self._tokens[-1][0] == "*":
            self.constraint.counts.append((_selector(found), int(self._next()[1:])))
            return _ANY
        return found
