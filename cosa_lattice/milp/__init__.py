"""Mixed-integer programs in general: stating them in PuLP, solving them with HiGHS, and showing them."""

from cosa_lattice.milp.model_file import export
from cosa_lattice.milp.solver import Outcome, solve
from cosa_lattice.milp.transfer import SolverError

__all__ = ["Outcome", "SolverError", "export", "solve"]
