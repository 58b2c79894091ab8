"""What a fused result says of its assumptions, and of a search that ended early."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from cosa_lattice.scheduling.fusion.plan import FusedGroup
from cosa_lattice.scheduling.fusion.results import FusedSchedule
from cosa_lattice.scheduling.fusion.space.tensors import FusionGraph
from cosa_lattice.scheduling.results import PADDING_ADVICE, LayerSchedule


def notes_on(graph: FusionGraph, result: FusedSchedule) -> Iterator[str]:
    """What could not be fused, and what was assumed."""
    if not any(edge.source in graph.places for node in graph.nodes for edge in node.edges):
        yield "No layer reads another's output, so no tensor stays between layers."
    elif result.buffer is None:
        yield "Nothing can be fused: no level on chip has one instance and may keep a layer's input."
    elif not graph.buffer.takes_outputs:
        yield f"The constraints keep outputs out of {result.buffer}, so no layer can hand one on there."
    if result.buffer and (readers := list(_read_through_dram(graph))):
        yield (
            f"{_some(readers)}: an input goes through DRAM, as it is a concatenation or is larger than the "
            "tensor that it comes from."
        )
    if graph.online_softmax:
        used = any(_is_online(graph, group) for group in nested(result.groups))
        yield "An online softmax was assumed, " + (
            "and the plan needs it." if used else "but the plan needs none."
        )


def gap_notes(result: FusedSchedule, cause: str | None) -> Iterator[str]:
    """The note of a result that is not proved. `cause` is why its search ended early, as a clause."""
    if result.complete and result.network.status != "optimal":
        yield f"The search of the whole network ended with a gap: {cause or 'solves of its layers did'}."


def notes_on_layers(alone: Sequence[LayerSchedule]) -> Iterator[str]:
    """What the solves of the layers by themselves mean for a fused result."""
    if unproved := sum(layer.status != "optimal" for layer in alone):
        yield (
            f"By themselves, {unproved} of the {len(alone)} shapes were not solved to the gap, so this plan "
            "and `unfused` may both be far above their optima."
        )
    for layer in alone:
        for note in (note for note in layer.notes if note.startswith(PADDING_ADVICE)):
            yield f"{layer.name}: by itself, {note} Fusion does not pad, so round that size up in the input."


def _read_through_dram(graph: FusionGraph) -> Iterator[str]:
    for node in graph.nodes:
        for tensor in node.layer.inputs:
            edges = [edge for edge in node.edges if edge.tensor == tensor.name]
            from_layers = any(edge.source in graph.places for edge in edges)
            if from_layers and (len(edges) > 1 or graph.exceeds_source(node, edges[0])):
                yield node.name


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3:,} more" if len(names) > 3 else "")


def nested(groups: Iterable[FusedGroup]) -> Iterator[FusedGroup]:
    """Some groups, each followed by those within it."""
    for group in groups:
        yield group
        yield from nested(group.groups)


def _is_online(graph: FusionGraph, group: FusedGroup) -> bool:
    shapes = [graph.shapes[graph.places[name]] for name in group.layers]
    return any(
        dimension in shape.normalised
        for loop in group.loops
        for dimension, shape in zip(loop.dimensions, shapes, strict=True)
    )
