"""A linear program that gains columns between solves, each of which starts from the last basis.

Rebuilding it through PuLP for every round of column generation would cost more than the solves do.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import highspy
import numpy as np
from numpy.typing import NDArray

from cosa_lattice.milp.changes import Range
from cosa_lattice.milp.transfer import SolverError, check
from cosa_lattice.stopping import Deadline

DUAL_SIMPLEX, PRIMAL_SIMPLEX = 1, 4
Numbers = NDArray[Any]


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
        self._limits_changed = False
        for name, value in {"output_flag": False, "threads": 1, "presolve": "off"}.items():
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
        starts = np.cumsum([0, *map(len, columns)])[:-1]
        rows = np.array([self.rows[name] for column in columns for name in column])
        values = np.array([value for column in columns for value in column.values()])
        self.add_sparse(starts, rows, values, costs, most)

    def add_sparse(
        self,
        starts: Numbers,
        rows: Numbers,
        values: Numbers,
        costs: Sequence[float] = (),
        most: Sequence[float] = (),
    ) -> None:
        """The same, where each column's row numbers and coefficients start at its place in `starts`."""
        count = len(starts)
        cost = np.array(costs, dtype=float) if costs else np.zeros(count)
        upper = np.array(most, dtype=float) if most else np.full(count, math.inf)
        matrix = starts.astype(np.int32), rows.astype(np.int32), values.astype(float)
        check(self._highs.addCols(count, cost, np.zeros(count), upper, len(rows), *matrix), "add columns")

    def limit_row(self, row: int, limits: Range) -> None:
        """Gives the row of this number new limits."""
        check(self._highs.changeRowBounds(row, limits.low, limits.high), "change a row's limits")
        self._limits_changed = True

    def limit_columns(self, columns: Numbers, most: Numbers) -> None:
        """Gives the columns of these numbers new upper limits."""
        count, numbers = len(columns), columns.astype(np.int32)
        check(
            self._highs.changeColsBounds(count, numbers, np.zeros(count), most.astype(float)), "limit columns"
        )
        self._limits_changed = True

    def start_from(self, other: GrowingLp) -> None:
        """Takes the basis of a program that has the same rows and columns, but other costs."""
        check(self._highs.setBasis(other._highs.getBasis()), "take a basis")

    def basic(self) -> Numbers:
        """The numbers of the columns that are in the last basis."""
        status, variables = self._highs.getBasicVariables()
        check(status, "give the basis")
        return np.asarray(variables[variables >= 0])

    def remove(self, columns: Numbers) -> None:
        """Removes the columns of these numbers. The later ones move up."""
        check(self._highs.deleteCols(len(columns), columns.astype(np.int32)), "remove columns")

    def solve(self, deadline: Deadline) -> Vertex | None:
        """The optimum, or None if the deadline came first. Any other end is a `SolverError`."""
        highs = self._highs
        if deadline.passed:
            return None
        # HiGHS's clock runs on from one solve to the next.
        check(
            highs.setOptionValue("time_limit", highs.getRunTime() + deadline.remaining), "set the time limit"
        )
        # New columns leave the last basis feasible, and new limits leave its dual so.
        strategy, self._limits_changed = DUAL_SIMPLEX if self._limits_changed else PRIMAL_SIMPLEX, False
        check(highs.setOptionValue("simplex_strategy", strategy), "choose the simplex method")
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
