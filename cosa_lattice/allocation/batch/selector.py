"""Selectors: tests of the labels of a node, or of a piece of work."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cosa_lattice.allocation.node.arguments import by_name, wrong_value
from cosa_lattice.errors import InputError

_TESTS = ("in", "not", "exists", "above", "below")
_WHOLE = re.compile(r"[-+]?[0-9]{1,19}")


@dataclass(frozen=True)
class Condition:
    """All that is asked of one label. Only `none_of` and `exists=False` pass where the label is absent."""

    label: str
    one_of: frozenset[str] | None = None
    none_of: frozenset[str] = frozenset()
    exists: bool | None = None
    above: int | None = None
    below: int | None = None

    def holds(self, value: str | None) -> bool:
        """Whether a label's value passes. None stands for an absent label."""
        compared = self.above is not None or self.below is not None
        if value is None:
            return self.one_of is None and not self.exists and not compared
        if self.exists is False or value in self.none_of or (compared and not _WHOLE.fullmatch(value)):
            return False
        return (
            (self.one_of is None or value in self.one_of)
            and (self.above is None or int(value) > self.above)
            and (self.below is None or int(value) < self.below)
        )

    def both(self, other: Condition) -> Condition:
        """The condition that passes what this one and another of the same label both pass."""
        if {self.exists, other.exists} == {True, False}:
            return Condition(self.label, frozenset())
        listed = [each.one_of for each in (self, other) if each.one_of is not None]
        return Condition(
            self.label,
            frozenset.intersection(*listed) if listed else None,
            self.none_of | other.none_of,
            other.exists if self.exists is None else self.exists,
            max((each.above for each in (self, other) if each.above is not None), default=None),
            min((each.below for each in (self, other) if each.below is not None), default=None),
        )

    def plain(self) -> Any:
        """The form in which a file gives it."""
        one_of = None if self.one_of is None else sorted(self.one_of)
        values = one_of, sorted(self.none_of) or None, self.exists, self.above, self.below
        tests = {name: value for name, value in zip(_TESTS, values, strict=True) if value is not None}
        return tests["in"] if list(tests) == ["in"] else tests

    def words(self) -> Iterator[str]:
        """Each of its tests, as a message says it."""
        if self.one_of is not None:
            yield f"{self.label}={_listed(self.one_of)}"
        if self.none_of:
            yield f"{self.label}!={_listed(self.none_of)}"
        if self.exists is not None:
            yield f"a label {self.label}" if self.exists else f"no label {self.label}"
        if self.above is not None:
            yield f"{self.label}>{self.above}"
        if self.below is not None:
            yield f"{self.label}<{self.below}"


def _listed(values: frozenset[str]) -> str:
    return ("|".join(sorted(values)[:4]) or "nothing") + ("|..." if len(values) > 4 else "")


@dataclass(frozen=True, init=False)
class Selector:
    """A test of labels. Wherever one is taken, its plain form is taken too.

    Args:
        tests: A dictionary, all of whose labels must pass; or a list of them, of which one must. A label is
            given a value, a list of values, or a dictionary with any of `in`, `not`, `exists`, `above` and
            `below`, as in `{"pool": ["a", "b"], "zone": {"not": "west"}}`. By default everything passes.
    """

    _alternatives: tuple[tuple[Any, ...], ...]
    """For each alternative, its `Condition` on each label."""

    def __init__(self, tests: object = None) -> None:
        if isinstance(tests, Selector):
            alternatives = tests._alternatives
        else:
            alternatives = tuple(map(_conditions, tests if isinstance(tests, list | tuple) else [tests]))
        object.__setattr__(self, "_alternatives", ((),) if () in alternatives else alternatives)

    def matches(self, labels: Mapping[str, str]) -> bool:
        """Whether some labels pass.

        Args:
            labels: Each label's value.
        """
        return any(all(each.holds(labels.get(each.label)) for each in one) for one in self._alternatives)

    def plain(self) -> Any:
        """The dictionary, or the list of them, that gives this selector."""
        forms = [{each.label: each.plain() for each in one} for one in self._alternatives]
        return forms[0] if len(forms) == 1 else forms

    def __and__(self, other: Selector) -> Selector:
        pairs = ((*one, *two) for one in self._alternatives for two in other._alternatives)
        joined = Selector()
        object.__setattr__(joined, "_alternatives", tuple(dict.fromkeys(map(_merged, pairs))))
        return joined

    def __bool__(self) -> bool:
        return self._alternatives != ((),)

    def __str__(self) -> str:
        texts = (", ".join(words for each in one for words in each.words()) for one in self._alternatives)
        return " or ".join(text or "any labels" for text in texts) or "labels that nothing has"

    def __repr__(self) -> str:
        return f"Selector({self.plain()!r})"


class LabelIndex:
    """The labels of many things, indexed so that a selector need not try them all."""

    def __init__(self, labels: Sequence[Mapping[str, str]]) -> None:
        self._labels = labels
        self._by_label: dict[str, dict[str, list[int]]] = {}

    def matching(self, selector: Selector) -> list[int]:
        """The places of the things that pass, in order."""
        places = {place for conditions in selector._alternatives for place in self._candidates(conditions)}
        return [place for place in sorted(places) if selector.matches(self._labels[place])]

    def _candidates(self, conditions: Sequence[Condition]) -> Sequence[int]:
        lists: list[Sequence[int]] = [range(len(self._labels))]
        for each in conditions:
            if each.one_of is not None or each.exists:
                places = self._places(each.label)
                values = places if each.one_of is None else each.one_of
                lists.append([place for value in values for place in places.get(value, ())])
        return min(lists, key=len)

    def _places(self, label: str) -> dict[str, list[int]]:
        if label not in self._by_label:
            places = self._by_label[label] = {}
            for place, labels in enumerate(self._labels):
                if label in labels:
                    places.setdefault(labels[label], []).append(place)
        return self._by_label[label]


def conditions_of(selector: Selector) -> Iterator[Condition]:
    """The conditions of all a selector's alternatives."""
    return (each for one in selector._alternatives for each in one)


def _conditions(tests: object) -> tuple[Condition, ...]:
    return _merged(
        tuple(_condition(label, test) for label, test in by_name(tests, "a selector", None).items())
    )


def _merged(conditions: tuple[Condition, ...]) -> tuple[Condition, ...]:
    by_label: dict[str, Condition] = {}
    for each in conditions:
        by_label[each.label] = by_label[each.label].both(each) if each.label in by_label else each
    return tuple(by_label[label] for label in sorted(by_label))


def _condition(label: str, test: object) -> Condition:
    given: Mapping[object, Any] = test if isinstance(test, Mapping) else {"in": test}
    tests = {str(key).lower(): each for key, each in given.items()}
    if not tests or tests.keys() - set(_TESTS):
        raise InputError(f"the label {label} takes a value, a list of values, or some of {', '.join(_TESTS)}")
    for name, kind in (("exists", bool), ("above", int), ("below", int)):
        if name in tests and type(tests[name]) is not kind:
            wanted = "true or false" if kind is bool else "a whole number"
            raise wrong_value(f"`{name}` of the label {label}", wanted, tests[name])
    one_of = _values(label, tests["in"]) if "in" in tests else None
    none_of = _values(label, tests.get("not", ()))
    return Condition(label, one_of, none_of, tests.get("exists"), tests.get("above"), tests.get("below"))


def _values(label: str, given: object) -> frozenset[str]:
    values = given if isinstance(given, list | tuple | set | frozenset) else [given]
    for value in values:
        if not isinstance(value, str | int | float):
            raise wrong_value(f"a value of the label {label}", "text", value)
    return frozenset(str(value).lower() if isinstance(value, bool) else str(value) for value in values)


EVERYTHING = Selector()
NOTHING = Selector([])
