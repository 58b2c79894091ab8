"""The rows that round a count of cycles or accesses up, where a mapping has shown that it matters."""

from __future__ import annotations

from math import log

from cosa_lattice.milp.formulation import NamedProblem, Rows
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
