"""A problem's linear relaxation, held in HiGHS so that each solve starts from the one before."""

from __future__ import annotations

import math
from dataclasses import dataclass

import highspy
import numpy as np
import pulp

from cosa_lattice.milp.changes import Range
from cosa_lattice.milp.solver import interrupt_if_asked
from cosa_lattice.milp.transfer import NEGLIGIBLE, SolverError, UnboundedError, check, load
from cosa_lattice.stopping import SearchLimit

_MODEL = highspy.HighsModelStatus
_TOLERANCE = 1e-9
# A verdict of infeasible by less than this may be rounding. It holds only if no other attempt finds a point.
_NEAR_MISS = 1e-6
# With fewer weights a solve is too short to be worth a callback at each pivot.
_MANY_WEIGHTS = 30_000


@dataclass(frozen=True)
class Bounds:
    """Bounds on the integer variables."""

    low: np.ndarray
    high: np.ndarray

    def split(self, place: int, value: float) -> tuple[Bounds, Bounds]:
        """The parts below and above a fractional value of one variable."""
        low, high = self.low.copy(), self.high.copy()
        high[place], low[place] = math.floor(value), math.ceil(value)
        return Bounds(self.low, high), Bounds(low, self.high)


@dataclass(frozen=True)
class LpSolution:
    """An optimum of the relaxation. `integers` and `reduced_costs` are in the order of `Bounds`."""

    objective: float
    values: list[float]
    integers: np.ndarray
    reduced_costs: np.ndarray


class Relaxation:
    """A problem without its integrality. `root` holds the integer variables' own bounds."""

    def __init__(self, problem: pulp.LpProblem) -> None:
        loaded = load(problem, relax=True)
        assert loaded.objective_unit == 1, "cutoffs are in the objective's units, so divide it by `unit_of`"
        self._problem, self._highs, self._rows = problem, loaded.highs, len(loaded.constraints)
        self.columns: dict[str, int] = {}
        self.integer_names: list[str] = []
        self._integers = np.empty(0, dtype=np.int32)
        self.root = Bounds(np.empty(0), np.empty(0))
        self._register(loaded.variables)
        options = {"presolve": "off", "threads": 1}
        tolerances = dict.fromkeys(("primal_feasibility_tolerance", "dual_feasibility_tolerance"), _TOLERANCE)
        for name, value in (options | tolerances).items():
            check(self._highs.setOptionValue(name, value), f"set {name}")
        if self._highs.getNumNz() > _MANY_WEIGHTS:
            self._highs.cbSimplexInterrupt.subscribe(interrupt_if_asked)
        highspy.Highs.resetGlobalScheduler(True)

    def _register(self, variables: list[pulp.LpVariable]) -> None:
        for variable in variables:
            self.columns[variable.name] = len(self.columns)
        integers = [variable for variable in variables if variable.cat != pulp.LpContinuous]
        self.integer_names += [variable.name for variable in integers]
        self._integers = np.array([self.columns[name] for name in self.integer_names], dtype=np.int32)
        limits = np.array([Range.of(each.lowBound, each.upBound) for each in integers]).reshape(-1, 2)
        low, high = np.ceil(limits[:, 0] - _TOLERANCE), np.floor(limits[:, 1] + _TOLERANCE)
        self.root = Bounds(np.append(self.root.low, low), np.append(self.root.high, high))

    def catch_up(self) -> bool:
        """Takes over the rows, with their variables, that the problem has gained. Returns whether it had."""
        if self._problem.numConstraints() == self._rows:
            return False
        for row in self._problem.constraints()[self._rows :]:
            terms = [(variable, weight) for variable, weight in row.items() if abs(weight) > NEGLIGIBLE]
            if new := [variable for variable, _ in terms if variable.name not in self.columns]:
                for variable in new:
                    check(
                        self._highs.addVar(*Range.of(variable.lowBound, variable.upBound)), "add a variable"
                    )
                self._register(new)
            columns = np.array([self.columns[variable.name] for variable, _ in terms], dtype=np.int32)
            weights = np.array([weight for _, weight in terms], dtype=float)
            check(
                self._highs.addRow(*Range.of(row.getLb(), row.getUb()), len(terms), columns, weights),
                "add a row",
            )
            self._rows += 1
        return True

    def complete(self, bounds: Bounds) -> Bounds:
        """`bounds`, with those of the variables that were added since they were made."""
        known = len(bounds.low)
        if known == len(self.root.low):
            return bounds
        return Bounds(
            np.append(bounds.low, self.root.low[known:]), np.append(bounds.high, self.root.high[known:])
        )

    def solve(self, bounds: Bounds, cutoff: float, seconds: float) -> LpSolution | None:
        """The optimum within `bounds`, if it is below `cutoff`.

        Raises `SearchLimit` after `seconds`, or at Ctrl-C.
        """
        highs = self._highs
        highs.changeColsBounds(len(self._integers), self._integers, bounds.low, bounds.high)
        highs.setOptionValue("objective_bound", cutoff)
        # HiGHS's clock runs on from one solve to the next.
        highs.setOptionValue("time_limit", highs.getRunTime() + seconds)
        is_barely_infeasible = False
        for attempt in (self._warm, self._cold, self._unscaled, self._presolved, self._without_cutoff):
            attempt()
            state = highs.getModelStatus()
            if state == _MODEL.kInfeasible and highs.getInfo().max_primal_infeasibility < _NEAR_MISS:
                is_barely_infeasible = True
            elif state in (_MODEL.kInfeasible, _MODEL.kObjectiveBound):
                return None
            if state == _MODEL.kOptimal:
                objective = highs.getObjectiveValue()
                return self._point(objective, bounds) if objective < cutoff else None
            if state in (_MODEL.kTimeLimit, _MODEL.kInterrupt):
                raise SearchLimit
            if state == _MODEL.kUnbounded:
                raise UnboundedError
        highs.clearSolver()
        if is_barely_infeasible:
            return None
        raise SolverError(f"HiGHS stopped without an answer: {highs.modelStatusToString(state)}")

    def _warm(self) -> None:
        self._highs.run()

    def _cold(self) -> None:
        # A long chain of warm starts can leave a basis too ill-conditioned to finish from.
        self._highs.clearSolver()
        self._highs.run()

    def _unscaled(self) -> None:
        # A verdict on HiGHS's scaled copy can miss the tolerance once it is scaled back.
        self._cold_with("simplex_scale_strategy", 0)

    def _presolved(self) -> None:
        # Presolve can prove a node infeasible where the simplex ends with no verdict.
        self._cold_with("presolve", "on")

    def _without_cutoff(self) -> None:
        # The dual simplex can end with no verdict under a cutoff, though the optimum is well below it.
        self._cold_with("objective_bound", np.inf)

    def _cold_with(self, option: str, value: float | str) -> None:
        _, usual = self._highs.getOptionValue(option)
        self._highs.setOptionValue(option, value)
        self._cold()
        self._highs.setOptionValue(option, usual)

    def _point(self, objective: float, bounds: Bounds) -> LpSolution:
        solution = self._highs.getSolution()
        values = solution.col_value
        # A value that is outside its bounds by HiGHS's tolerance must not pass for a fraction.
        integers = np.clip(np.array(values)[self._integers], bounds.low, bounds.high)
        return LpSolution(objective, values, integers, np.array(solution.col_dual)[self._integers])
