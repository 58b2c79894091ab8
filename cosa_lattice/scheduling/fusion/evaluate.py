"""The cost of a fused plan, layer by layer, or why it is illegal. No solver runs."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace

from cosa_lattice.scheduling.cost.legality import away_from_home, disobeyed, faults
from cosa_lattice.scheduling.cost.model import Cost, cost_of
from cosa_lattice.scheduling.cost.unmapped import unmapped_cost
from cosa_lattice.scheduling.cost.vector import vector_operations
from cosa_lattice.scheduling.data.graph import GraphNode
from cosa_lattice.scheduling.data.options import Objective
from cosa_lattice.scheduling.data.widths import exact
from cosa_lattice.scheduling.fusion.check import IllegalPlan, Placement, placements
from cosa_lattice.scheduling.fusion.costs import with_energy
from cosa_lattice.scheduling.fusion.plan import FusedGroup
from cosa_lattice.scheduling.fusion.results import FusedLayer, FusedSchedule
from cosa_lattice.scheduling.fusion.space.buffer import load_of
from cosa_lattice.scheduling.fusion.space.layers import LayerShape
from cosa_lattice.scheduling.fusion.space.tensors import FusionGraph


def evaluate_plan(
    graph: FusionGraph, groups: Sequence[FusedGroup], objective: Objective, alone: bool = False
) -> FusedSchedule:
    """The cost of a plan. Raises `IllegalPlan` if it cannot run.

    With `alone`, what passes between layers counts as compulsory, as it does without fusion.
    """
    buffer, placed = graph.buffer, placements(graph, groups)
    alike: dict[Hashable, list[int]] = {}
    compulsory = _compulsory(graph, alone)
    for place, each in enumerate(placed):
        key = graph.shapes[place], each.tile, each.pinned, each.mapping, *each.transfers, compulsory[place]
        alike.setdefault((*key, sum(each.held.values())), []).append(place)
    layers = []
    for places in alike.values():
        nodes, shape, own = (
            [graph.nodes[place] for place in places],
            graph.shapes[places[0]],
            placed[places[0]],
        )
        layers.append(
            FusedLayer(
                replace(nodes[0].layer, name=nodes[0].name, count=sum(node.layer.count for node in nodes)),
                "feasible",
                own.mapping if shape.space else None,
                _cost(nodes[0], shape, own),
                names=tuple(node.name for node in nodes),
                accelerator=buffer.accelerator,
                objective=objective,
                tile=shape.sizes(own.tile),
                pinned=tuple(tensor.name for tensor in shape.layer.tensors if tensor.name in own.pinned),
                compulsory=compulsory[places[0]],
            )
        )
    return FusedSchedule(
        buffer.accelerator,
        objective,
        tuple(layers),
        graph=graph.graph,
        groups=tuple(groups),
        buffer=None if buffer.index is None else buffer.accelerator.levels[buffer.index].name,
        contents={node.name: dict(each.held) for node, each in zip(graph.nodes, placed, strict=True)},
        online_softmax=graph.online_softmax,
    )


def _cost(node: GraphNode, shape: LayerShape, placed: Placement) -> Cost:
    """The cost of a node's mapping with its transfers. The buffer's use includes all that is held there."""
    name, buffer, design = node.name, shape.buffer, shape.buffer.accelerator
    load = load_of(placed.transfers, vector_operations(node.layer, node._added))
    held = sum(placed.held.values())
    if shape.space is None:
        cost = unmapped_cost(design, buffer.member(load))
    else:
        space, mapping = shape.mapspace(placed.tile, placed.pinned, buffer.bits - held, load), placed.mapping
        if mapping is None:
            raise IllegalPlan(f"{name} has no mapping")
        problems = faults(space, mapping) or [
            *(
                f"{tensor.name} is not at the level where the plan has it"
                for tensor in away_from_home(space, mapping)
            ),
            *(f"it does not obey this constraint: {rule}" for rule in disobeyed(space, mapping)),
        ]
        if problems:
            raise IllegalPlan(f"in the mapping of {name}, {'; '.join(problems)}")
        cost = cost_of(design, space.workload, mapping, space.widths, space.member)
    cost = with_energy(buffer, cost, placed.transfers, load.operations)
    if buffer.index is None:
        return cost
    level = cost.levels[buffer.index]
    used = held + math.ceil(shape.own_bits(placed.tile, placed.pinned, cost))
    level = replace(level, used_bits=used, fullness=None if level.fullness is None else used / buffer.bits)
    return replace(cost, levels=(*cost.levels[: buffer.index], level, *cost.levels[buffer.index + 1 :]))


def _compulsory(graph: FusionGraph, alone: bool) -> list[tuple[int, int]]:
    """For each node, the words and bits that must move at the outermost level. An input counts once."""
    read = {edge.source for node in graph.nodes for edge in node.edges}
    unread, totals = set(graph.graph.inputs), []
    for node, shape in zip(graph.nodes, graph.shapes, strict=True):
        moved = []
        for tensor in shape.layer.tensors:
            words, is_output = shape.touched(tensor, shape.whole), tensor is shape.layer.output
            edges = [edge for edge in node.edges if edge.tensor == tensor.name]
            sources = [edge.source for edge in edges]
            inputs = [min(words, math.prod(graph.graph.inputs[name])) for name in sources if name in unread]
            unread -= {*sources}
            if is_output:
                own = words * (alone or node.stored or node.name not in read)
                own += words * len(sources) if alone else sum(inputs)
            else:
                is_own = not edges or (len(edges) == 1 and graph.exceeds_source(node, edges[0]))
                own = words if alone or is_own else min(words, sum(inputs))
            if not (shape.space and shape.space.home(tensor)):
                moved.append((own, own * exact(shape.bits(tensor, 0))))
        totals.append((sum(words for words, _ in moved), math.ceil(sum(bits for _, bits in moved))))
    return totals
