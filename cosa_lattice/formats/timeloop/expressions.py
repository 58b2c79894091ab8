"""Arithmetic in attributes, such as `width: 8 * datawidth`. The text is parsed and never executed."""

from __future__ import annotations

import ast
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.spelling import did_you_mean, excerpt, normal_key

_LONGEST = 200
_MOST_NAMES = 200
_LARGEST = 2.0**63

_OPERATORS: dict[type[ast.AST], Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
}
_FUNCTIONS: dict[str, Callable[..., float]] = {
    "ceil": math.ceil,
    "floor": math.floor,
    "round": round,
    "log2": math.log2,
    "sqrt": math.sqrt,
    "min": min,
    "max": max,
}


def arithmetic(text: str, names: Mapping[str, Any]) -> float:
    """The value of `text`. `names` has keys in normal form, and its values may be expressions in turn."""
    try:
        return _Calculator(names).value(text)
    except (SyntaxError, ArithmeticError, TypeError, ValueError, RecursionError) as error:
        if isinstance(error, InputError):
            raise
        functions = ", ".join(_FUNCTIONS)
        raise InputError(f"give a number, or arithmetic with {functions}; not {excerpt(text)}") from None


class _Calculator:
    """Evaluates an expression's syntax tree, with only the operators and functions listed above."""

    def __init__(self, names: Mapping[str, Any]) -> None:
        self._names = names
        self._looked_up = 0

    def value(self, given: Any) -> float:
        """The value of a number or an expression."""
        if isinstance(given, str) and len(given) <= _LONGEST:
            given = self._node(ast.parse(given.strip(), mode="eval").body)
        if type(given) not in (int, float) or not abs(given) < _LARGEST:
            raise ValueError
        return float(given)

    def _node(self, node: ast.AST) -> float:
        match node:
            case ast.Constant(value=int() | float() as constant):
                return self.value(constant)
            case ast.Name(id=name):
                return self._named(name)
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -self._node(operand)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](self._node(left), self._node(right))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in _FUNCTIONS:
                return float(_FUNCTIONS[name](*map(self._node, arguments)))
        raise ValueError

    def _named(self, name: str) -> float:
        self._looked_up += 1
        if self._looked_up > _MOST_NAMES:
            raise InputError(f"{name} is defined by itself, or through too many names; give a number")
        if normal_key(name) not in self._names:
            advice = did_you_mean(name, self._names) or " Give a number, or define it under `variables`."
            raise InputError(f"{name} is no attribute or variable.{advice}")
        return self.value(self._names[normal_key(name)])
