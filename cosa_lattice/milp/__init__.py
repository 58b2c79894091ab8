"""Hands a PuLP problem to HiGHS, and reports what HiGHS proved. Knows neither of our two problems."""

from cosa_lattice.milp.solver import Outcome, SolverError, solve
from cosa_lattice.milp.transfer import export

__all__ = ["Outcome", "SolverError", "export", "solve"]
