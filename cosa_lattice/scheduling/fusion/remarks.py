"""What a fused result says of its assumptions, and of a search that ended early."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from cosa_lattice.scheduling.fusion.plan import FusedGroup
from cosa_lattice.scheduling.fusion.results import FusedSchedule
from cosa_lattice.scheduling.fusion.space.tensors import FusionGraph


def notes_on(graph: FusionGraph, result: FusedSchedule) -> Iterator[str]:
    """What could not be fused, and what was assumed."""
    if not any(edge.source in graph.places for node in graph.nodes for edge in node.edges):
        yield "No layer reads another's output, so no tensor stays between layers. `reads` makes an edge."
    elif result.buffer is None:
        yield "Nothing can be fused: no level on chip has one instance and may keep a layer's input."
    elif not graph.buffer.takes_outputs:
        yield f"The constraints keep outputs out of {result.buffer}, so no layer can hand one on there."
    if graph.online_softmax:
        used = any(_is_online(graph, group) for group in nested(result.groups))
        yield "An online softmax was assumed, " + (
            "and the plan needs it." if used else "but the plan needs none."
        )


def gap_notes(result: FusedSchedule, cause: str | None) -> Iterator[str]:
    """The note of a result that is not proved. `cause` is why its search ended early, as a clause."""
    if result.complete and result.network.status != "optimal":
        yield f"The search of the whole network ended with a gap: {cause or 'solves of its layers did'}."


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
