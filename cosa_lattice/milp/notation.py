"""The plain notation of formulas in docstrings, and its LaTeX.

    sum over d of s[d, i]  <=  log fanout[i]    for each level i

Indices stand in square brackets, and `*` multiplies. A sum covers the product or bracket that follows it.
What follows `for each` is prose, in which a lone letter is a symbol.
"""

from __future__ import annotations

import inspect
import re

_FUNCTIONS = {"log": r"\log ", "log2": r"\log_2 ", "exp": r"\exp ", "min": r"\min ", "max": r"\max "}
_OPERATORS = {
    "<=": r"\le ",
    ">=": r"\ge ",
    "!=": r"\ne ",
    "*": r"\cdot ",
    "[": "_{",
    "]": "}",
    ";": r";\quad ",
}
_WORDS = {"in": r"\in ", "and": r"\;\text{and}\; ", "if": r"\;\text{if}\; ", "else": r"\;\text{else}\; "}
_TOKEN = re.compile(r"sum over (?P<range>.+?) of |[A-Za-z][A-Za-z0-9_]*|[<>!]=|[*\[\];]")
_ESCAPES = str.maketrans(
    {"_": r"\_", "%": r"\%", "#": r"\#", "&": r"\&", "≤": r"\le "} | dict.fromkeys("\\{}$^~<>", " ")
)


def formula_of(function: object) -> str:
    """The first indented block of a docstring, as one line. Empty if there is none."""
    block = re.search(r"\n\n((?: {4}.*(?:\n|$))+)", inspect.getdoc(function) or "")
    return " ".join(block[1].split()) if block else ""


def latex_of(formula: str) -> str:
    """A formula in LaTeX."""
    mathematics, _, prose = formula.partition(" for each ")
    text = _TOKEN.sub(_token, mathematics)
    return text + rf" \qquad {latex_prose(f'for each {prose}')}" if prose else text


def latex_prose(text: str) -> str:
    """Words in LaTeX, with each lone letter other than `a` set as a symbol."""
    parts = re.split(r"(?<![\w'])([A-Zb-z])(?![\w'])", text)
    return "".join(part if place % 2 else latex_text(part) for place, part in enumerate(parts) if part)


def latex_text(text: str) -> str:
    """Any text, as text in LaTeX."""
    # MathJax shows a backslash inside \text as it is, so escaped characters stand outside.
    parts = re.split(r"(\\le |\\.)", text.translate(_ESCAPES))
    return "".join(part if place % 2 else rf"\text{{{part}}}" for place, part in enumerate(parts) if part)


def _token(match: re.Match[str]) -> str:
    token = match[0]
    if match["range"]:
        return rf"\sum_{{{_TOKEN.sub(_token, match['range'])}}} "
    if known := (_FUNCTIONS | _OPERATORS | _WORDS).get(token):
        return known
    return token if len(token) == 1 else rf"{{\mathrm{{{token.translate(_ESCAPES)}}}}}"
