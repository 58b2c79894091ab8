"""Accelerator scheduling and device allocation as mixed-integer programs, with proved bounds."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

__all__ = [
    "Accelerator",
    "Cluster",
    "InputError",
    "InputWarning",
    "LayerSchedule",
    "Level",
    "Mac",
    "Node",
    "Plan",
    "Ranking",
    "Request",
    "Schedule",
    "Study",
    "Sweep",
    "Tensor",
    "Term",
    "Workload",
    "allocate",
    "equations",
    "evaluate",
    "formulate_allocation",
    "formulate_schedule",
    "load",
    "plot_buffers",
    "plot_energy",
    "plot_failures",
    "plot_hasse",
    "plot_nodes",
    "plot_pareto",
    "plot_roofline",
    "plot_sweep",
    "rank",
    "schedule",
    "study",
    "sweep",
]

# Each name is imported when first used, so that the command line pays only for what it runs.
_NAMES_BY_MODULE = {
    "allocation.batch.cluster": ("Cluster",),
    "allocation.node.node": ("Node",),
    "allocation.batch.request": ("Request",),
    "allocation.node.terms": ("Term",),
    "api.allocation": ("allocate", "formulate_allocation", "rank", "study"),
    "allocation.results": ("Plan", "Ranking", "Study"),
    "api.inputs": ("load",),
    "api.scheduling": ("evaluate", "formulate_schedule", "schedule"),
    "scheduling.results": ("LayerSchedule", "Schedule"),
    "api.sweeps": ("sweep",),
    "sweeps.results": ("Sweep",),
    "errors": ("InputError", "InputWarning"),
    "milp.equations": ("equations",),
    "reports.plots.buffers": ("plot_buffers",),
    "reports.plots.energy": ("plot_energy",),
    "reports.plots.failures": ("plot_failures",),
    "reports.plots.hasse": ("plot_hasse",),
    "reports.plots.nodes": ("plot_nodes",),
    "reports.plots.pareto": ("plot_pareto",),
    "reports.plots.roofline": ("plot_roofline",),
    "reports.plots.sweep": ("plot_sweep",),
    "scheduling.data.accelerator": ("Accelerator", "Level", "Mac"),
    "scheduling.data.workload": ("Tensor", "Workload"),
}

if TYPE_CHECKING:
    from cosa_lattice.allocation.batch.cluster import Cluster
    from cosa_lattice.allocation.batch.request import Request
    from cosa_lattice.allocation.node.node import Node
    from cosa_lattice.allocation.node.terms import Term
    from cosa_lattice.allocation.results import Plan, Ranking, Study
    from cosa_lattice.api.allocation import allocate, formulate_allocation, rank, study
    from cosa_lattice.api.inputs import load
    from cosa_lattice.api.scheduling import evaluate, formulate_schedule, schedule
    from cosa_lattice.api.sweeps import sweep
    from cosa_lattice.errors import InputError, InputWarning
    from cosa_lattice.milp.equations import equations
    from cosa_lattice.reports.plots.buffers import plot_buffers
    from cosa_lattice.reports.plots.energy import plot_energy
    from cosa_lattice.reports.plots.failures import plot_failures
    from cosa_lattice.reports.plots.hasse import plot_hasse
    from cosa_lattice.reports.plots.nodes import plot_nodes
    from cosa_lattice.reports.plots.pareto import plot_pareto
    from cosa_lattice.reports.plots.roofline import plot_roofline
    from cosa_lattice.reports.plots.sweep import plot_sweep
    from cosa_lattice.scheduling.data.accelerator import Accelerator, Level, Mac
    from cosa_lattice.scheduling.data.workload import Tensor, Workload
    from cosa_lattice.scheduling.results import LayerSchedule, Schedule
    from cosa_lattice.sweeps.results import Sweep
else:

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
