"""Schedules a network with fusion: first each layer alone, and then the search for a better plan."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial

from cosa_lattice import limits
from cosa_lattice.errors import InputError
from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.fusion.alone import solve_alone
from cosa_lattice.scheduling.fusion.evaluate import evaluate_plan
from cosa_lattice.scheduling.fusion.plan import FusedGroup
from cosa_lattice.scheduling.fusion.remarks import gap_notes, notes_on, notes_on_layers
from cosa_lattice.scheduling.fusion.results import FusedSchedule
from cosa_lattice.scheduling.fusion.search.at_price import Plans
from cosa_lattice.scheduling.fusion.search.network import NetworkSearch, Outcome
from cosa_lattice.scheduling.fusion.search.network_path import NetworkArcs, PathFinder
from cosa_lattice.scheduling.fusion.search.refinement import Refinement
from cosa_lattice.scheduling.fusion.search.setting import network_floor
from cosa_lattice.scheduling.fusion.search.spans import Spans
from cosa_lattice.scheduling.fusion.space.layers import LayerShape
from cosa_lattice.scheduling.fusion.space.tensors import FusionGraph
from cosa_lattice.scheduling.network import NewDispatcher, open_dispatcher
from cosa_lattice.scheduling.results import LayerSchedule, Schedule
from cosa_lattice.scheduling.search.contradiction import contradicts, report_contradiction
from cosa_lattice.scheduling.search.goal import Goal
from cosa_lattice.stopping import Deadline, IterationLimit, SearchLimit, stop_requested
from cosa_lattice.workers.dispatcher import Dispatcher

Progress = Callable[[int, int], None]
# The effort where there is no time limit.
_MOST_WORK = 3_000_000
_SOLVES_FOR_EACH_SHAPE = 60


class Fusion:
    """A network on a design, with all that its searches have learnt of its members."""

    def __init__(
        self,
        accelerator: Accelerator,
        graph: Graph,
        options: Options,
        online_softmax: bool,
        new_dispatcher: NewDispatcher = Dispatcher,
    ) -> None:
        if options.objective == "cosa":
            raise InputError("a search of the whole network needs a true cost: use edp, energy or latency")
        if options.pad or options.pareto or options.max_cycles or options.max_energy:
            raise InputError(
                "--pad, --pareto and budgets are for layers solved one by one; with --fuse or "
                "--whole-network, leave them out"
            )
        self._first_deadline, self._new_dispatcher = Deadline(options.time_limit), new_dispatcher
        limits.check(len(graph.nodes), limits.FUSED_LAYERS, "layers to fuse")
        self.options, self.graph = options, FusionGraph(accelerator, graph, online_softmax)
        self.spans = Spans(self.graph)
        self._shapes = [shape for shape in self.spans.layers if shape.space]
        self.alone: dict[LayerShape, LayerSchedule] = {}
        """The result of each shape's solve by itself."""
        self.search_notes: tuple[str, ...] = ()
        """What the latest search has to say of how it ended."""
        self._arcs: NetworkArcs | None = None

    def arcs(self, work: IterationLimit) -> NetworkArcs:
        """The groups that the network can be cut into."""
        leaks = any(part.leak_pj for part, _ in self.graph.buffer.accelerator.parts)
        self._arcs = self._arcs or NetworkArcs(self.spans, leaks or self.options.objective != "energy", work)
        return self._arcs

    def solve(self, jobs: int | None = None, progress: Progress | None = None) -> FusedSchedule:
        """The best plan, with its bound, or the best so far. The time limit runs from when this was made."""
        return self.solve_by(None, self._first_deadline, jobs, progress)[0]

    def solve_by(
        self,
        finder: PathFinder | None,
        deadline: Deadline,
        jobs: int | None = None,
        progress: Progress | None = None,
    ) -> tuple[FusedSchedule, Sequence[int]]:
        """The best plan on the paths that a `finder` allows, and the places of the search's best arcs."""
        report = progress or (lambda done, total: None)
        with open_dispatcher(len(self._shapes), jobs, self._new_dispatcher) as dispatcher:
            if not (self.alone and all(each.status == "optimal" for each in self.alone.values())):
                total = 2 * len(self._shapes)
                self.alone = solve_alone(
                    self.graph, self.options, dispatcher, deadline, lambda n: report(n, total)
                )
            outcome = Outcome(None, 0.0)
            if all(layer.mapping for layer in self.alone.values()):
                unfused = evaluate_plan(
                    self.graph, self._unfused_groups(), self.options.objective, alone=True
                )
                outcome = self._search(unfused, dispatcher, deadline, report, finder)
                result = self._result(unfused, outcome, may_be_unfused=finder is None)
            else:
                result = self._without_plan([self.alone[shape] for shape in self._shapes])
            result = replace(result, interrupted=stop_requested(), target_gap=self.options.target_gap)
        return result, outcome.best.path if outcome.best else ()

    def _unfused_groups(self) -> list[FusedGroup]:
        return [
            FusedGroup((node.name,), mapping=self.alone[shape].mapping if shape.space else None)
            for node, shape in zip(self.graph.nodes, self.graph.shapes, strict=True)
        ]

    def _search(
        self,
        unfused: Schedule,
        dispatcher: Dispatcher,
        deadline: Deadline,
        report: Progress,
        finder: PathFinder | None,
    ) -> Outcome:
        options, shapes = self.options, len(self._shapes)
        open_ended = options.time_limit is None and options.target_gap > 0
        work = IterationLimit(_MOST_WORK if open_ended else math.inf, deadline)
        most_solves = _SOLVES_FOR_EACH_SHAPE * (shapes + 4) if open_ended else math.inf
        refinement = Refinement(
            dispatcher,
            deadline,
            most_solves,
            lambda n: report(shapes + n, 2 * shapes + n),
            self.graph.buffer.leak_pj,
        )
        try:
            arcs = self.arcs(work)
        except SearchLimit:
            return Outcome(None, Goal(options.objective).value(network_floor(self.spans)), refinement.limit)
        plans = Plans(arcs, finder or arcs.shortest_path)
        plans.add_unfused({self.spans.layers[shape]: layer for shape, layer in self.alone.items()})
        search = NetworkSearch(plans, refinement, options.objective, options.target_gap, work)
        return search.run(Figures(unfused.energy_pj, unfused.cycles))

    def _result(self, unfused: FusedSchedule, outcome: Outcome, may_be_unfused: bool) -> FusedSchedule:
        goal, bound, notes = Goal(self.options.objective), outcome.bound, []
        plans = [outcome.best.groups] if outcome.best else []
        plans = [unfused.groups] * may_be_unfused + plans
        if not plans:
            return self._ruled_out(outcome)

        def rank(result: Schedule) -> tuple[float, int, float]:
            return goal.value(Figures(result.energy_pj, result.cycles)), result.cycles, result.energy_pj

        result = min(
            (evaluate_plan(self.graph, groups, self.options.objective) for groups in plans), key=rank
        )
        if contradicts(rank(result)[0], bound):
            notes, bound = [report_contradiction("the network", rank(result)[0], bound)], 0.0
        plain = Schedule(**{each.name: getattr(unfused, each.name) for each in fields(Schedule)})
        result = replace(result, bound=float(bound), unfused=plain, target_gap=self.options.target_gap)
        baseline = notes_on_layers(list(self.alone.values()))
        self.search_notes = (*notes, *gap_notes(result, outcome.cause))
        return replace(result, notes=(*notes_on(self.graph, result), *self.search_notes, *baseline))

    def _ruled_out(self, outcome: Outcome) -> FusedSchedule:
        proved = outcome.bound == math.inf
        reason = "No plan meets the model's rows." if proved else f"No plan was found: {outcome.cause}."
        failed = partial(replace, mapping=None, cost=None, objective_value=None, reason=reason)
        status = "infeasible" if proved else "time_limit"
        return self._without_plan([failed(self.alone[shape], status=status) for shape in self._shapes])

    def _without_plan(self, layers: Sequence[LayerSchedule]) -> FusedSchedule:
        return FusedSchedule(
            self.graph.buffer.accelerator,
            self.options.objective,
            # A layer's bound by itself is none on a fused plan.
            tuple(replace(layer, bound=None) for layer in layers),
            graph=self.graph.graph,
            groups=(),
            buffer=None,
            contents={},
        )
