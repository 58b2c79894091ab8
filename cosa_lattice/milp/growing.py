"""A linear program that gains columns between solves, each of which starts from the last basis.

Rebuilding it through PuLP for every round of column generation would cost more than the solves do.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import highspy
import numpy as np
from numpy.typing import NDArray

from cosa_lattice.milp.transfer import check
from cosa_lattice.stopping import Deadline

PRIMAL_SIMPLEX = 4


@dataclass(frozen=True)
class Vertex:
    objective: float
    values: NDArray[np.float64]
    duals: NDArray[np.float64]
    reduced_costs: NDArray[np.float64]
    iterations: int


class GrowingLp:
    """Maximises over columns that are 0 or more, with every row at most its limit."""

    def __init__(self, limits: Sequence[float]) -> None:
        self._highs = highs = highspy.Highs()
        for name, value in {"output_flag": False, "threads": 1, "simplex_strategy": PRIMAL_SIMPLEX}.items():
            check(highs.setOptionValue(name, value), f"set {name}")
        check(highs.changeObjectiveSense(highspy.ObjSense.kMaximize), "maximise")
        rows, none = len(limits), np.zeros(0, dtype=np.int32)
        lower, upper = np.full(rows, -math.inf), np.array(limits, dtype=float)
        check(
            highs.addRows(rows, lower, upper, 0, np.zeros(rows, dtype=np.int32), none, np.zeros(0)),
            "add rows",
        )
        highspy.Highs.resetGlobalScheduler(True)

    def add(
        self, columns: Sequence[Mapping[int, float]], costs: Sequence[float] = (), most: Sequence[float] = ()
    ) -> None:
        """Each column maps rows to coefficients. By default it costs nothing and has no upper limit."""
        count = len(columns)
        starts = np.cumsum([0, *map(len, columns)], dtype=np.int32)
        rows = np.fromiter(itertools.chain.from_iterable(columns), dtype=np.int32)
        values = np.fromiter((value for column in columns for value in column.values()), dtype=float)
        cost = np.array(costs, dtype=float) if costs else np.zeros(count)
        upper = np.array(most, dtype=float) if most else np.full(count, math.inf)
        status = self._highs.addCols(
            count, cost, np.zeros(count), upper, len(rows), starts[:-1], rows, values
        )
        check(status, "add columns")

    def remove(self, columns: Sequence[int]) -> None:
        check(self._highs.deleteCols(len(columns), np.array(columns, dtype=np.int32)), "remove columns")

    def solve(self, deadline: Deadline) -> Vertex | None:
        """None if it stopped short of the optimum."""
        highs = self._highs
        if deadline.passed:
            return None
        # HiGHS's clock runs on from one solve to the next.
        check(
            highs.setOptionValue("time_limit", highs.getRunTime() + deadline.remaining), "set the time limit"
        )
        highs.run()
        if highs.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            return None
        solution, info = highs.getSolution(), highs.getInfo()
        arrays = np.array(solution.col_value), np.array(solution.row_dual), np.array(solution.col_dual)
        return Vertex(info.objective_function_value, *arrays, info.simplex_iteration_count)
