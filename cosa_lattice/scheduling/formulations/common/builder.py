"""A PuLP problem with named variables and rows."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import pulp

Linear = Any
"""A number, a PuLP variable or a PuLP expression."""


def total(parts: Iterable[Linear]) -> Linear:
    return pulp.lpSum(list(parts))


def log(number: float) -> float:
    return math.log(number)


def is_one(value: Linear) -> bool:
    return isinstance(value, int) and value == 1


def distinct(switches: Iterable[Linear]) -> list[Linear]:
    return list({id(switch): switch for switch in switches}.values())


class Builder:
    """A name is a family followed by its indices, joined by dots: `capacity.GlobalBuffer.Inputs`."""

    def __init__(self, name: str) -> None:
        self.problem = pulp.LpProblem(name, pulp.LpMinimize)
        self._labels: dict[str, str] = {}
        self._uses: Counter[str] = Counter()

    def variable(
        self, family: str, *index: object, low: float | None = 0, high: float | None = None
    ) -> Linear:
        return self.problem.add_variable(self._name(family, index), low, high)

    def integer(self, family: str, *index: object, low: int = 0, high: int) -> Linear:
        return self.problem.add_variable(self._name(family, index), low, high, pulp.LpInteger)

    def binary(self, family: str, *index: object) -> Linear:
        return self.integer(family, *index, high=1)

    def one_of(self, count: int, family: str, *index: object) -> list[Linear]:
        """Binaries of which exactly one is set."""
        if count == 1:
            return [1]
        choices = [self.binary(family, *index, place) for place in range(count)]
        self.equal(total(choices), 1, f"one_{family}", *index)
        return choices

    def at_most(self, left: Linear, right: Linear, family: str, *index: object) -> None:
        self.problem.addConstraint(total([left]) <= right, self._name(family, index))

    def at_least(self, left: Linear, right: Linear, family: str, *index: object) -> None:
        self.problem.addConstraint(total([left]) >= right, self._name(family, index))

    def equal(self, left: Linear, right: Linear, family: str, *index: object) -> None:
        self.problem.addConstraint(total([left]) == right, self._name(family, index))

    def implies(self, switch: Linear, switches: list[Linear], family: str, *index: object) -> None:
        """If `switch` is on, so is one of `switches`."""
        if not any(map(is_one, switches)):
            self.at_most(switch, total(distinct(switches)), family, *index)

    def impossible(self, family: str, *index: object) -> None:
        self.at_least(self.binary("contradiction", *index), 2, family, *index)

    def _name(self, family: str, index: tuple[object, ...]) -> str:
        name = ".".join([family, *(self.label(str(part)) for part in index)])
        self._uses[name] += 1
        return name if self._uses[name] == 1 else f"{name}._{self._uses[name]}"

    def label(self, text: str) -> str:
        # A user's name that an LP file could misread gets a number instead.
        if text not in self._labels:
            plain = re.fullmatch("[A-Za-z0-9]{1,24}", text)
            self._labels[text] = text if plain else f"name_{len(self._labels)}"
        return self._labels[text]
