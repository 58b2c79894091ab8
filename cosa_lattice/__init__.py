"""Accelerator scheduling and device allocation as mixed-integer programs, with proved bounds."""

from importlib import import_module

# Not imported from `typing`, which is slow: until this module is loaded, Ctrl-C gives a traceback.
TYPE_CHECKING = False

__version__ = "0.1.0"

# The public names. Each is imported when first used, so that the command line pays only for what it runs.
_NAMES_BY_MODULE = {
    "allocation.batch.affinity": "Affinity Gang Spread",
    "allocation.batch.cluster": "Cluster Work",
    "allocation.batch.queues": "DisruptionBudget Queue",
    "allocation.batch.request": "Request",
    "allocation.batch.reservation": "Reservation",
    "allocation.batch.selector": "Selector",
    "allocation.formulations.descriptions": "NodeConfiguration NodeHolding",
    "allocation.model": "AllocationModel",
    "allocation.node.mig": "Geometry Profile",
    "allocation.node.node": "Node Placement",
    "allocation.node.terms": "Array BaseTerm Clique Group Share Singleton Slice Term",
    "allocation.node.topology": "Topology chain from_links full mesh ring torus",
    "allocation.replay.log": "Run",
    "allocation.replay.results": (
        "CapacitySearch JobOutcome NodesNeeded RecordedWaits Replay ReplaySettings ReplaySummary SeedFigures "
        "Timeline Trial Waits"
    ),
    "allocation.results": (
        "ClassTotal Decision LoadPoint Move Plan RankedClass Ranking Study StudyRow Summary"
    ),
    "api.allocation": "allocate formulate_allocation rank study",
    "api.designs": "design",
    "api.design_model": "formulate_design",
    "api.fusion": "formulate_fusion",
    "api.inputs": "load",
    "api.replay": "replay",
    "api.scheduling": "evaluate formulate_schedule schedule",
    "api.sweeps": "sweep",
    "designs.results": "Design DesignPoint DesignStep NetworkTotals",
    "designs.one_layer.model": "DesignModel",
    "errors": "InputError InputWarning Origin SolverWarning",
    "formats.common.inputs": "Inputs",
    "milp.equations": "Equations equations",
    "milp.formulas": "Formulas",
    "reports.plots.buffer_contents": "plot_buffer_contents",
    "reports.plots.buffers": "plot_buffers",
    "reports.plots.changes": "plot_changes",
    "reports.plots.design": "plot_design",
    "reports.plots.dram_traffic": "plot_dram_traffic",
    "reports.plots.energy": "plot_energy",
    "reports.plots.failures": "plot_failures",
    "reports.plots.groups": "plot_groups",
    "reports.plots.hasse": "plot_hasse",
    "reports.plots.nodes": "plot_nodes",
    "reports.plots.pareto": "plot_pareto",
    "reports.plots.replay_capacity": "plot_capacity",
    "reports.plots.replay_timeline": "plot_queue plot_utilisation",
    "reports.plots.replay_waits": "plot_waits",
    "reports.plots.roofline": "plot_roofline",
    "reports.plots.sweep": "plot_sweep",
    "scheduling.editing.models": "CosaModel ScheduleModel TrueCostModel",
    "scheduling.cost.model": "Cost LevelCost TensorCost",
    "scheduling.cost.network_bound": "NetworkBound",
    "scheduling.data.accelerator": "Accelerator Level Mac Macro VectorUnit",
    "scheduling.data.constraints": (
        "CapacityShare Constraint Factor Keep KeepOnly LoopOrder MinUtilisation Split"
    ),
    "scheduling.data.graph": "Edge Elementwise Graph GraphNode Link",
    "scheduling.data.mapping": "LevelMapping Loop Mapping",
    "scheduling.data.workload": "Tensor Workload",
    "scheduling.fusion.model": "FusionModel GroupCandidate",
    "scheduling.fusion.plan": "FusedGroup HeldTensor SharedLoop",
    "scheduling.fusion.results": "FusedLayer FusedSchedule",
    "scheduling.results": "LayerSchedule Schedule",
    "sweeps.grid": "Grid VariedKey",
    "sweeps.results": "Point Sweep",
}

if TYPE_CHECKING:  # the same names, for type checkers and editors
    from cosa_lattice.allocation.batch.affinity import Affinity as Affinity
    from cosa_lattice.allocation.batch.affinity import Gang as Gang
    from cosa_lattice.allocation.batch.affinity import Spread as Spread
    from cosa_lattice.allocation.batch.cluster import Cluster as Cluster
    from cosa_lattice.allocation.batch.cluster import Work as Work
    from cosa_lattice.allocation.batch.queues import DisruptionBudget as DisruptionBudget
    from cosa_lattice.allocation.batch.queues import Queue as Queue
    from cosa_lattice.allocation.batch.request import Request as Request
    from cosa_lattice.allocation.batch.reservation import Reservation as Reservation
    from cosa_lattice.allocation.batch.selector import Selector as Selector
    from cosa_lattice.allocation.formulations.descriptions import NodeConfiguration as NodeConfiguration
    from cosa_lattice.allocation.formulations.descriptions import NodeHolding as NodeHolding
    from cosa_lattice.allocation.model import AllocationModel as AllocationModel
    from cosa_lattice.allocation.node.mig import Geometry as Geometry
    from cosa_lattice.allocation.node.mig import Profile as Profile
    from cosa_lattice.allocation.node.node import Node as Node
    from cosa_lattice.allocation.node.node import Placement as Placement
    from cosa_lattice.allocation.node.terms import Array as Array
    from cosa_lattice.allocation.node.terms import BaseTerm as BaseTerm
    from cosa_lattice.allocation.node.terms import Clique as Clique
    from cosa_lattice.allocation.node.terms import Group as Group
    from cosa_lattice.allocation.node.terms import Share as Share
    from cosa_lattice.allocation.node.terms import Singleton as Singleton
    from cosa_lattice.allocation.node.terms import Slice as Slice
    from cosa_lattice.allocation.node.terms import Term as Term
    from cosa_lattice.allocation.node.topology import Topology as Topology
    from cosa_lattice.allocation.node.topology import chain as chain
    from cosa_lattice.allocation.node.topology import from_links as from_links
    from cosa_lattice.allocation.node.topology import full as full
    from cosa_lattice.allocation.node.topology import mesh as mesh
    from cosa_lattice.allocation.node.topology import ring as ring
    from cosa_lattice.allocation.node.topology import torus as torus
    from cosa_lattice.allocation.replay.log import Run as Run
    from cosa_lattice.allocation.replay.results import CapacitySearch as CapacitySearch
    from cosa_lattice.allocation.replay.results import JobOutcome as JobOutcome
    from cosa_lattice.allocation.replay.results import NodesNeeded as NodesNeeded
    from cosa_lattice.allocation.replay.results import RecordedWaits as RecordedWaits
    from cosa_lattice.allocation.replay.results import Replay as Replay
    from cosa_lattice.allocation.replay.results import ReplaySettings as ReplaySettings
    from cosa_lattice.allocation.replay.results import ReplaySummary as ReplaySummary
    from cosa_lattice.allocation.replay.results import SeedFigures as SeedFigures
    from cosa_lattice.allocation.replay.results import Timeline as Timeline
    from cosa_lattice.allocation.replay.results import Trial as Trial
    from cosa_lattice.allocation.replay.results import Waits as Waits
    from cosa_lattice.allocation.results import ClassTotal as ClassTotal
    from cosa_lattice.allocation.results import Decision as Decision
    from cosa_lattice.allocation.results import LoadPoint as LoadPoint
    from cosa_lattice.allocation.results import Move as Move
    from cosa_lattice.allocation.results import Plan as Plan
    from cosa_lattice.allocation.results import RankedClass as RankedClass
    from cosa_lattice.allocation.results import Ranking as Ranking
    from cosa_lattice.allocation.results import Study as Study
    from cosa_lattice.allocation.results import StudyRow as StudyRow
    from cosa_lattice.allocation.results import Summary as Summary
    from cosa_lattice.api.allocation import allocate as allocate
    from cosa_lattice.api.allocation import formulate_allocation as formulate_allocation
    from cosa_lattice.api.allocation import rank as rank
    from cosa_lattice.api.allocation import study as study
    from cosa_lattice.api.design_model import formulate_design as formulate_design
    from cosa_lattice.api.designs import design as design
    from cosa_lattice.api.fusion import formulate_fusion as formulate_fusion
    from cosa_lattice.api.inputs import load as load
    from cosa_lattice.api.replay import replay as replay
    from cosa_lattice.api.scheduling import evaluate as evaluate
    from cosa_lattice.api.scheduling import formulate_schedule as formulate_schedule
    from cosa_lattice.api.scheduling import schedule as schedule
    from cosa_lattice.api.sweeps import sweep as sweep
    from cosa_lattice.designs.one_layer.model import DesignModel as DesignModel
    from cosa_lattice.designs.results import Design as Design
    from cosa_lattice.designs.results import DesignPoint as DesignPoint
    from cosa_lattice.designs.results import DesignStep as DesignStep
    from cosa_lattice.designs.results import NetworkTotals as NetworkTotals
    from cosa_lattice.errors import InputError as InputError
    from cosa_lattice.errors import InputWarning as InputWarning
    from cosa_lattice.errors import Origin as Origin
    from cosa_lattice.errors import SolverWarning as SolverWarning
    from cosa_lattice.formats.common.inputs import Inputs as Inputs
    from cosa_lattice.milp.equations import Equations as Equations
    from cosa_lattice.milp.equations import equations as equations
    from cosa_lattice.milp.formulas import Formulas as Formulas
    from cosa_lattice.reports.plots.buffer_contents import plot_buffer_contents as plot_buffer_contents
    from cosa_lattice.reports.plots.buffers import plot_buffers as plot_buffers
    from cosa_lattice.reports.plots.changes import plot_changes as plot_changes
    from cosa_lattice.reports.plots.design import plot_design as plot_design
    from cosa_lattice.reports.plots.dram_traffic import plot_dram_traffic as plot_dram_traffic
    from cosa_lattice.reports.plots.energy import plot_energy as plot_energy
    from cosa_lattice.reports.plots.failures import plot_failures as plot_failures
    from cosa_lattice.reports.plots.groups import plot_groups as plot_groups
    from cosa_lattice.reports.plots.hasse import plot_hasse as plot_hasse
    from cosa_lattice.reports.plots.nodes import plot_nodes as plot_nodes
    from cosa_lattice.reports.plots.pareto import plot_pareto as plot_pareto
    from cosa_lattice.reports.plots.replay_capacity import plot_capacity as plot_capacity
    from cosa_lattice.reports.plots.replay_timeline import plot_queue as plot_queue
    from cosa_lattice.reports.plots.replay_timeline import plot_utilisation as plot_utilisation
    from cosa_lattice.reports.plots.replay_waits import plot_waits as plot_waits
    from cosa_lattice.reports.plots.roofline import plot_roofline as plot_roofline
    from cosa_lattice.reports.plots.sweep import plot_sweep as plot_sweep
    from cosa_lattice.scheduling.cost.model import Cost as Cost
    from cosa_lattice.scheduling.cost.model import LevelCost as LevelCost
    from cosa_lattice.scheduling.cost.model import TensorCost as TensorCost
    from cosa_lattice.scheduling.cost.network_bound import NetworkBound as NetworkBound
    from cosa_lattice.scheduling.data.accelerator import Accelerator as Accelerator
    from cosa_lattice.scheduling.data.accelerator import Level as Level
    from cosa_lattice.scheduling.data.accelerator import Mac as Mac
    from cosa_lattice.scheduling.data.accelerator import Macro as Macro
    from cosa_lattice.scheduling.data.accelerator import VectorUnit as VectorUnit
    from cosa_lattice.scheduling.data.constraints import CapacityShare as CapacityShare
    from cosa_lattice.scheduling.data.constraints import Constraint as Constraint
    from cosa_lattice.scheduling.data.constraints import Factor as Factor
    from cosa_lattice.scheduling.data.constraints import Keep as Keep
    from cosa_lattice.scheduling.data.constraints import KeepOnly as KeepOnly
    from cosa_lattice.scheduling.data.constraints import LoopOrder as LoopOrder
    from cosa_lattice.scheduling.data.constraints import MinUtilisation as MinUtilisation
    from cosa_lattice.scheduling.data.constraints import Split as Split
    from cosa_lattice.scheduling.data.graph import Edge as Edge
    from cosa_lattice.scheduling.data.graph import Elementwise as Elementwise
    from cosa_lattice.scheduling.data.graph import Graph as Graph
    from cosa_lattice.scheduling.data.graph import GraphNode as GraphNode
    from cosa_lattice.scheduling.data.graph import Link as Link
    from cosa_lattice.scheduling.data.mapping import LevelMapping as LevelMapping
    from cosa_lattice.scheduling.data.mapping import Loop as Loop
    from cosa_lattice.scheduling.data.mapping import Mapping as Mapping
    from cosa_lattice.scheduling.data.workload import Tensor as Tensor
    from cosa_lattice.scheduling.data.workload import Workload as Workload
    from cosa_lattice.scheduling.editing.models import CosaModel as CosaModel
    from cosa_lattice.scheduling.editing.models import ScheduleModel as ScheduleModel
    from cosa_lattice.scheduling.editing.models import TrueCostModel as TrueCostModel
    from cosa_lattice.scheduling.fusion.model import FusionModel as FusionModel
    from cosa_lattice.scheduling.fusion.model import GroupCandidate as GroupCandidate
    from cosa_lattice.scheduling.fusion.plan import FusedGroup as FusedGroup
    from cosa_lattice.scheduling.fusion.plan import HeldTensor as HeldTensor
    from cosa_lattice.scheduling.fusion.plan import SharedLoop as SharedLoop
    from cosa_lattice.scheduling.fusion.results import FusedLayer as FusedLayer
    from cosa_lattice.scheduling.fusion.results import FusedSchedule as FusedSchedule
    from cosa_lattice.scheduling.results import LayerSchedule as LayerSchedule
    from cosa_lattice.scheduling.results import Schedule as Schedule
    from cosa_lattice.sweeps.grid import Grid as Grid
    from cosa_lattice.sweeps.grid import VariedKey as VariedKey
    from cosa_lattice.sweeps.results import Point as Point
    from cosa_lattice.sweeps.results import Sweep as Sweep
else:
    _MODULE_OF = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}
    __all__ = sorted(_MODULE_OF)

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
