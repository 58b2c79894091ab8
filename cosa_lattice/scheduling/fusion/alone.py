"""Solves each shape of a network by itself, which gives the unfused plan that fusion starts from."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.shapes import Shape
from cosa_lattice.scheduling.fusion.search.solves import adapted, climbed
from cosa_lattice.scheduling.fusion.space.layers import LayerShape
from cosa_lattice.scheduling.fusion.space.tensors import FusionGraph
from cosa_lattice.scheduling.network import LayerSolve, layer_result
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.scheduling.search.goal import Goal
from cosa_lattice.stopping import Deadline
from cosa_lattice.workers.call_result import CallResult
from cosa_lattice.workers.dispatcher import Dispatcher

# Under a time limit, a few solves that end are worth more than many that are cut short.
_LEAST_SECONDS = 2.0
_MOST_STARTS = 8
# The parts of the time that the solves may take, and of what they leave that the climbs may.
_SOLVES_PART, _CLIMBS_PART = 0.6, 0.8


def solve_alone(
    graph: FusionGraph,
    options: Options,
    dispatcher: Dispatcher,
    deadline: Deadline,
    report: Callable[[int], None],
) -> dict[LayerShape, LayerSchedule]:
    """A result for each shape that multiplies. `report` is told how many are done.

    Those with the most MACs go first. One that the deadline or Ctrl-C cuts short borrows another's mapping.
    """
    design, names = graph.buffer.accelerator, _named(graph)
    results: dict[LayerShape, LayerSchedule] = {}

    def take(shape: LayerShape, outcome: CallResult[LayerSchedule]) -> None:
        results[shape] = layer_result(design, options, names[shape], outcome)
        report(len(results))

    waiting = sorted(names, key=lambda shape: -names[shape].workload.count * shape.layer.macs)
    solving = deadline.part(_SOLVES_PART)
    for done, shape in enumerate(waiting):
        seconds = min(solving.remaining, max(_LEAST_SECONDS, 2 * solving.remaining / (len(waiting) - done)))
        share = None if options.time_limit is None else seconds
        dispatcher.submit(LayerSolve(design, names[shape].workload, options, share), partial(take, shape))
    dispatcher.finish()
    for shape in (shape for shape in waiting if results[shape].status == "time_limit"):
        without_search = LayerSolve(design, names[shape].workload, options, seconds=0)
        take(shape, CallResult(without_search()))
    climbing = deadline.part(_CLIMBS_PART)
    return {shape: _with_borrowed_mapping(shape, results, options, climbing) for shape in waiting}


def _named(graph: FusionGraph) -> dict[LayerShape, Shape]:
    places: dict[LayerShape, list[int]] = {}
    for place, shape in enumerate(graph.shapes):
        if shape.space:
            places.setdefault(shape, []).append(place)
    return {
        shape: Shape(
            replace(shape.layer, count=sum(graph.nodes[place].layer.count for place in own)),
            tuple(graph.nodes[place].name for place in own),
        )
        for shape, own in places.items()
    }


def _with_borrowed_mapping(
    shape: LayerShape, results: Mapping[LayerShape, LayerSchedule], options: Options, deadline: Deadline
) -> LayerSchedule:
    """A result that is not proved, with the best that the mappings of similar layers make of it."""
    result, goal = results[shape], Goal(options.objective)
    if result.status != "feasible" or shape.space is None:
        return result
    alike = [
        other
        for other in results
        if results[other].status == "optimal" and other.layer.sizes.keys() == shape.layer.sizes.keys()
    ]
    alike.sort(key=lambda other: shape.distance(other.layer.sizes))
    starts = [results[other].mapping for other in (shape, *alike[:_MOST_STARTS])]
    if (found := adapted(shape.space, goal, list(filter(None, starts)))) is None:
        return result
    found = climbed(shape.space, goal, found, deadline)
    return replace(result, mapping=found.mapping, cost=found.cost, objective_value=goal.value(found.cost))
