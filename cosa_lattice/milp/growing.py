"""A linear program that gains columns between solves, each of which starts from the last basis.

Rebuilding it through PuLP for every round of column generation would cost more than the solves do.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import highspy
import numpy as np
from numpy.typing import NDArray

from cosa_lattice.milp.changes import Range
from cosa_lattice.milp.transfer import SolverError, check
from cosa_lattice.stopping import Deadline

PRIMAL_SIMPLEX = 4


@dataclass(frozen=True)
class Vertex:
    """An optimum, with columns and rows in the order in which they were given."""

    objective: float
    values: NDArray[np.float64]
    duals: NDArray[np.float64]
    reduced_costs: NDArray[np.float64]
    iterations: int


class GrowingLp:
    """A maximisation over columns that are 0 or more, whose named rows stay within their limits."""

    def __init__(self, limits: Mapping[str, Range]) -> None:
        self.rows = {name: number for number, name in enumerate(limits)}
        self._highs = highs = highspy.Highs()
        for name, value in {"output_flag": False, "threads": 1, "simplex_strategy": PRIMAL_SIMPLEX}.items():
            check(highs.setOptionValue(name, value), f"set {name}")
        check(highs.changeObjectiveSense(highspy.ObjSense.kMaximize), "maximise")
        count, none = len(limits), np.zeros(0, dtype=np.int32)
        low = np.array([each.low for each in limits.values()], dtype=float)
        high = np.array([each.high for each in limits.values()], dtype=float)
        check(
            highs.addRows(count, low, high, 0, np.zeros(count, dtype=np.int32), none, np.zeros(0)), "add rows"
        )
        highspy.Highs.resetGlobalScheduler(True)

    def add(
        self, columns: Sequence[Mapping[str, float]], costs: Sequence[float] = (), most: Sequence[float] = ()
    ) -> None:
        """Adds columns, each as its coefficients by row name. By default they cost 0 and have no limit."""
        count = len(columns)
        starts = np.cumsum([0, *map(len, columns)], dtype=np.int32)
        rows = np.array([self.rows[name] for column in columns for name in column], dtype=np.int32)
        values = np.array([value for column in columns for value in column.values()], dtype=float)
        cost = np.array(costs, dtype=float) if costs else np.zeros(count)
        upper = np.array(most, dtype=float) if most else np.full(count, math.inf)
        status = self._highs.addCols(
            count, cost, np.zeros(count), upper, len(rows), starts[:-1], rows, values
        )
        check(status, "add columns")

    def remove(self, columns: Sequence[int]) -> None:
        """Removes the columns of these numbers. The later ones move up."""
        check(self._highs.deleteCols(len(columns), np.array(columns, dtype=np.int32)), "remove columns")

    def solve(self, deadline: Deadline) -> Vertex | None:
        """The optimum, or None if the deadline came first. Any other end is a `SolverError`."""
        highs = self._highs
        if deadline.passed:
            return None
        # HiGHS's clock runs on from one solve to the next.
        check(
            highs.setOptionValue("time_limit", highs.getRunTime() + deadline.remaining), "set the time limit"
        )
        for _ in range(2):
            highs.run()
            status = highs.getModelStatus()
            if status == highspy.HighsModelStatus.kTimeLimit:
                return None
            if status == highspy.HighsModelStatus.kOptimal:
                solution, info = highs.getSolution(), highs.getInfo()
                arrays = (
                    np.array(solution.col_value),
                    np.array(solution.row_dual),
                    np.array(solution.col_dual),
                )
                return Vertex(info.objective_function_value, *arrays, info.simplex_iteration_count)
            # A long chain of warm starts can leave a basis too ill-conditioned to finish from.
            highs.clearSolver()
        raise SolverError(f"HiGHS stopped without an answer: {highs.modelStatusToString(status)}")
