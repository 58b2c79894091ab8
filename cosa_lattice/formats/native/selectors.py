"""Selectors in a file: their plain form, or one line such as `pool=a|b; zone!=west`."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from cosa_lattice.allocation.batch.selector import EVERYTHING, Selector
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields, flag, integer, text
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList, errors_at

_TESTS = ("in", "not", "exists", "above", "below")
_TEST = re.compile(r"([^=!<>|,;]++)(==?|!=|<|>)([^=!<>,;]*+)")
# A comma parts two tests, as in kubectl, only if a second one follows: `pool=a,b` is refused.
_BETWEEN_TESTS = re.compile(r";|,(?=[^=!<>,;]++[=!<>])")
_ANY_VALUE = "*"


def label(value: Any) -> str:
    """A value as the value of a label, which may be empty."""
    return "" if value == "" else text(value)


def selector(value: Any) -> Selector:
    """A value as a selector: labels with their tests, a list of such alternatives, or a line of tests."""
    if not isinstance(value, LocatedList):
        return _line(value) if isinstance(value, str) else Selector(_tests(value))
    return Selector([_line(each).plain() if isinstance(each, str) else _tests(each) for each in value])


def _tests(value: Any) -> dict[str, Any]:
    if not isinstance(value, LocatedDict):
        raise InputError(f"give labels and their values, as in {{pool: [a, b]}}, not {excerpt(value)}")
    with errors_at(value.origin):
        return {text(name): _test(text(name), test, value.at(name)) for name, test in value.items()}


def _test(name: str, value: Any, origin: Origin) -> Any:
    given = value if isinstance(value, LocatedDict) else LocatedDict({"in": value}, origin)
    fields = Fields(given, f"the label {name}", origin, _TESTS)
    readers = zip(_TESTS, (_values, _values, flag, integer, integer), strict=True)
    if tests := {key: fields.read(key, convert) for key, convert in readers if key in fields}:
        return tests
    raise InputError(
        f"the label {name} takes a value, a list of values, or some of {', '.join(_TESTS)}", origin
    )


def _values(value: Any) -> list[str]:
    return [label(each) for each in (value if isinstance(value, list) else [value])]


@lru_cache(1024)
def _line(line: str) -> Selector:
    found = EVERYTHING
    for part in filter(None, map(str.strip, _BETWEEN_TESTS.split(line))):
        if not (test := _TEST.fullmatch(part)):
            raise InputError(f"{excerpt(part)} is no test of a label; write as in pool=a|b; zone!=west")
        found &= Selector({text(test[1]): _written_test(test[2], test[3].strip())})
    return found


def _written_test(operator: str, values: str) -> dict[str, Any]:
    if operator in ("<", ">"):
        return {"above" if operator == ">" else "below": integer(values)}
    if values == _ANY_VALUE:
        return {"exists": operator != "!="}
    return {"not" if operator == "!=" else "in": [label(each.strip()) for each in values.split("|")]}


def to_native(chosen: Selector) -> Any:
    """The value that `selector` reads back as `chosen`."""

    def written(tests: dict[str, Any]) -> dict[str, Any]:
        return {name: {"not": []} if test == {} else test for name, test in tests.items()}

    plain = chosen.plain()
    return [written(each) for each in plain] if isinstance(plain, list) else written(plain)
