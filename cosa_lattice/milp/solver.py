"""Runs HiGHS. Status and bound come from HiGHS itself, because PuLP misreports both at a limit."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import highspy
import numpy as np
import pulp

from cosa_lattice.milp.transfer import Loaded, SolverError, UnboundedError, check, load, objective_of
from cosa_lattice.status import Status
from cosa_lattice.stopping import Deadline, interrupts_deferred, stop_requested

_MODEL = highspy.HighsModelStatus
_STOPPED_EARLY = (
    _MODEL.kTimeLimit,
    _MODEL.kInterrupt,
    _MODEL.kSolutionLimit,
    _MODEL.kIterationLimit,
    _MODEL.kObjectiveTarget,
)


@dataclass(frozen=True)
class Outcome:
    """What HiGHS found and proved. `values` is by variable name."""

    status: Status
    objective: float | None = None
    bound: float | None = None
    values: Mapping[str, float] = field(default_factory=dict)

    @property
    def found(self) -> bool:
        """Whether there is a solution."""
        return self.objective is not None


def solve(
    problem: pulp.LpProblem,
    deadline: Deadline | None = None,
    *,
    gap: float = 0.0,
    absolute_gap: float = 1e-6,
    start: Mapping[str, float] | None = None,
    fixed: Mapping[str, float] | None = None,
    relax: bool = False,
    options: Mapping[str, bool | int | float | str] | None = None,
) -> Outcome:
    """Solves `problem` and leaves the solution in its variables.

    `start` may be partial. The variables named in `fixed` are held at those values. `relax` drops
    integrality. `options` go to HiGHS under its own names.
    """
    deadline = deadline or Deadline()
    loaded = load(problem, relax=relax)
    if not loaded.variables:
        return _without_variables(problem, loaded)
    if deadline.passed:
        return Outcome("time_limit")
    highs = loaded.highs
    settings = {
        "threads": 1,
        "mip_rel_gap": gap,
        "mip_abs_gap": absolute_gap,
        "time_limit": deadline.remaining,
    }
    for name, value in {**settings, **(options or {})}.items():
        check(highs.setOptionValue(name, value), f"set {name} to {value}")
    if start and loaded.has_integers:
        columns, values = _by_column(loaded, start)
        check(highs.setSolution(len(columns), columns, values), "take the start")
    if fixed:
        columns, values = _by_column(loaded, fixed)
        check(highs.changeColsBounds(len(columns), columns, values, values), "fix variables")
    _run(loaded)
    if highs.getModelStatus() in (_MODEL.kUnbounded, _MODEL.kUnboundedOrInfeasible):
        return _unbounded_or_infeasible(loaded)
    return _read_outcome(loaded)


def _without_variables(problem: pulp.LpProblem, loaded: Loaded) -> Outcome:
    if not all(row.valid(1e-9) for row in loaded.constraints):
        return Outcome("infeasible")
    constant = float(objective_of(problem).constant)
    return Outcome("optimal", constant, constant)


def _by_column(loaded: Loaded, by_name: Mapping[str, float]) -> tuple[np.ndarray, np.ndarray]:
    columns = [index for index, variable in enumerate(loaded.variables) if variable.name in by_name]
    values = [by_name[loaded.variables[index].name] for index in columns]
    return np.array(columns, dtype=np.int32), np.array(values, dtype=float)


def _unbounded_or_infeasible(loaded: Loaded) -> Outcome:
    """HiGHS's presolve may not know which. Without its objective the problem cannot be unbounded."""
    count = len(loaded.variables)
    loaded.highs.changeColsCost(count, np.arange(count, dtype=np.int32), np.zeros(count))
    _run(loaded)
    outcome = _read_outcome(loaded)
    if outcome.found:
        raise UnboundedError
    return Outcome(outcome.status)


def interrupt_if_asked(event: Any) -> None:
    """The callback that ends a run of HiGHS at Ctrl-C."""
    if stop_requested():
        event.interrupt()


def _run(loaded: Loaded) -> None:
    highs = loaded.highs
    # Python handles a signal only while it runs, so the callback is also what lets Ctrl-C in.
    for callback in (
        [highs.cbMipInterrupt] if loaded.has_integers else [highs.cbSimplexInterrupt, highs.cbIpmInterrupt]
    ):
        callback.subscribe(interrupt_if_asked)
    # HiGHS refuses to run if anything else in this process left its thread pool at another size.
    highspy.Highs.resetGlobalScheduler(True)
    with interrupts_deferred():
        status = highs.run()
    if status == highspy.HighsStatus.kError:
        raise SolverError(f"HiGHS failed: {highs.modelStatusToString(highs.getModelStatus())}")


def _read_outcome(loaded: Loaded) -> Outcome:
    highs = loaded.highs
    state, info = highs.getModelStatus(), highs.getInfo()
    if state == _MODEL.kInfeasible:
        return Outcome("infeasible")
    proved = state == _MODEL.kOptimal
    if not proved and state not in _STOPPED_EARLY:
        raise SolverError(f"HiGHS stopped without an answer: {highs.modelStatusToString(state)}")
    unit = loaded.objective_unit
    objective = info.objective_function_value * unit
    if loaded.has_integers:
        bound = info.mip_dual_bound * unit if math.isfinite(info.mip_dual_bound) else None
    else:
        bound = objective if proved else None
    if info.primal_solution_status != highspy.SolutionStatus.kSolutionStatusFeasible:
        return Outcome("time_limit", bound=bound)

    solution = highs.getSolution()
    values = {}
    for variable, value in zip(loaded.variables, solution.col_value, strict=True):
        variable.varValue = values[variable.name] = value
    return Outcome("optimal" if proved else "feasible", objective, bound, values)
