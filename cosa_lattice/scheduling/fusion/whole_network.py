"""Chooses the mappings of unfused layers for the network's own EDP, by the search that fusion uses."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from cosa_lattice.scheduling.cost.model import cost_of
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.graph import Edge, Graph, NodeKind, shape_of
from cosa_lattice.scheduling.data.mapping import Mapping
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.shapes import distinct_shapes
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.fusion.elementwise import counted_kinds, elementwise_layers
from cosa_lattice.scheduling.fusion.solve import Fusion, Progress
from cosa_lattice.scheduling.network import NewDispatcher
from cosa_lattice.scheduling.results import LayerSchedule, Schedule
from cosa_lattice.scheduling.search.goal import Goal
from cosa_lattice.workers.dispatcher import Dispatcher


def schedule_whole_network(
    accelerator: Accelerator,
    layers: Iterable[Workload],
    options: Options,
    jobs: int | None = None,
    progress: Progress | None = None,
    graph: Graph | None = None,
    new_dispatcher: NewDispatcher = Dispatcher,
) -> Schedule:
    """A mapping for each shape, with total energy times total cycles proved within the gap.

    With a vector unit, the elementwise layers of the `graph` are part of those totals.
    """
    shapes, graph = distinct_shapes(layers), graph or Graph()
    kinds = [NodeKind(shape.workload, 0, shape.names) for shape in shapes] + counted_kinds(accelerator, graph)
    fusion = Fusion(accelerator, _unconnected(kinds), options, False, new_dispatcher)
    plan = fusion.solve(jobs, progress)
    results = [
        replace(fusion.alone[own], names=shape.names)
        for shape, own in zip(shapes, fusion.graph.shapes, strict=False)
    ]
    if plan.groups:
        results = [
            _with_mapping(layer, group.mapping, options)
            for layer, group in zip(results, plan.groups, strict=False)
        ]
    return Schedule(
        accelerator,
        options.objective,
        (*results, *elementwise_layers(accelerator, graph, options)),
        notes=fusion.search_notes,
        interrupted=plan.interrupted,
        target_gap=options.target_gap,
        bound=plan.bound,
    )


def _unconnected(kinds: Sequence[NodeKind]) -> Graph:
    """A node for each kind. What is added to its output is an input that nothing else reads."""
    nodes, inputs = list(Graph.unconnected(kind.layer for kind in kinds).nodes), dict[str, tuple[int, ...]]()
    taken = {node.name for node in nodes}
    for place, (layer, added, _) in enumerate(kinds):
        for _ in range(added):
            name = nodes[place].name
            while name in taken or name in inputs:
                name += "'"
            inputs[name] = shape_of(layer, layer.output)
            nodes[place] = replace(nodes[place], edges=(*nodes[place].edges, Edge(name, layer.output.name)))
    return Graph(tuple(nodes), inputs)


def _with_mapping(layer: LayerSchedule, mapping: Mapping | None, options: Options) -> LayerSchedule:
    """A layer's result with another mapping, which is judged against the layer's own bound."""
    if mapping is None or mapping == layer.mapping:
        return layer
    cost = cost_of(layer.accelerator, layer.workload, mapping)
    value = Goal(options.objective).value(cost)
    proved = value <= (layer.bound or 0) * (1 + options.target_gap)
    note = "Its mapping is chosen for the whole network, at some cost to the layer."
    return replace(
        layer,
        status="optimal" if proved else "feasible",
        mapping=mapping,
        cost=cost,
        objective_value=value,
        notes=(*layer.notes, note) if not proved and layer.status == "optimal" else layer.notes,
    )
