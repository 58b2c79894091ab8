"""Rows with new binaries that cut off what is not convex: a fraction of a count, or one whole mapping."""

from __future__ import annotations

from collections.abc import Iterable
from math import log
from typing import NamedTuple

import pulp

from cosa_lattice.milp.formulation import Linear, NamedProblem, Rows
from cosa_lattice.scheduling.formulations.true_cost.variables.sums import WholeNumber


def count_is_whole(working: NamedProblem, number: WholeNumber, count: int) -> Rows:
    """A count of cycles or accesses does not lie between two whole numbers.

        log least + y * log (m / least)  <=  count  <=  log (m - 1) + M * y
            for each count and number m that a mapping rounds up to, with a binary y

    Source: the cost model rounds cycles and accesses up.
    """
    index, log_value = (*number.index, count), working.own(number.log_value)
    reached, below = working.binary(f"whole_{number.family}", *index), log(count - 1)
    yield (*index, "below"), log_value <= below + (log(number.high) - below) * reached
    yield (*index, "above"), log_value >= log(number.low) + log(count / number.low) * reached


class Setting(NamedTuple):
    """An integer variable from 0 to `most`, and its `value` in a solution.

    Unless it `may_fall_alone`, another of the variables rises whenever it falls.
    """

    variable: Linear
    value: int
    most: int
    may_fall_alone: bool = True


def solution_differs(working: NamedProblem, binaries: Iterable[Setting], integers: Iterable[Setting]) -> Rows:
    """Some variable of the mapping has another value than in one solution: a no-good cut.

        sum over y of differs[y]  >=  1    for each mapping that no other row tells from its true cost

    Source: the mapping has been costed, so the search has no more use for it.
    """
    changes = [1 - each.variable if each.value else each.variable for each in binaries]
    for variable, value, most, may_fall_alone in integers:
        if value < most:
            changes.append(rises := working.binary("rises", "mapping"))
            yield ("rises",), variable >= (value + 1) * rises
        if value and may_fall_alone:
            changes.append(falls := working.binary("falls", "mapping"))
            yield ("falls",), variable <= most - (most - value + 1) * falls
    yield (), pulp.lpSum(changes) >= 1
