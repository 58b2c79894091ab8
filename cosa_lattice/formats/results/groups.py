"""The groups of a fused plan with their figures, and as JSON."""

from __future__ import annotations

from collections.abc import Iterator
from collections.abc import Mapping as Table
from dataclasses import dataclass

from cosa_lattice.formats.results.document import Document
from cosa_lattice.scheduling.cost.model import Cost
from cosa_lattice.scheduling.data.graph import GraphNode
from cosa_lattice.scheduling.fusion.plan import FusedGroup
from cosa_lattice.scheduling.fusion.results import FusedLayer, FusedSchedule
from cosa_lattice.scheduling.results import Schedule


@dataclass(frozen=True)
class CostedNode:
    """One node of a graph under a plan. `cost` and `dram_words` are for one of its `count` occurrences."""

    node: GraphNode
    layer: FusedLayer
    cost: Cost
    dram_words: int

    @property
    def count(self) -> int:
        """How often it runs."""
        return self.node.layer.count


def costed_nodes(schedule: FusedSchedule, plan: Schedule | None = None) -> dict[str, CostedNode]:
    """The nodes of a schedule by name and in order, as its own layers or those of another `plan` run them."""
    found: dict[str, tuple[FusedLayer, Cost, int]] = {}
    for layer in (plan or schedule).layers:
        assert isinstance(layer, FusedLayer) and layer.cost
        found |= dict.fromkeys(layer.names, (layer, layer.cost, layer.dram_words or 0))
    return {node.name: CostedNode(node, *found[node.name]) for node in schedule.graph.nodes}


def on_chip(schedule: FusedSchedule, group: FusedGroup) -> dict[str, int]:
    """Each tensor that is held at some time while a group runs, with the most bits that it takes."""
    most: dict[str, int] = {}
    for name in group.layers:
        for tensor, bits in schedule.contents[name].items():
            most[tensor] = max(bits, most.get(tensor, 0))
    return most


def group_documents(schedule: FusedSchedule) -> list[Document]:
    """The entries of `groups`."""
    nodes = costed_nodes(schedule) if schedule.groups else {}
    return list(_documents(schedule, schedule.groups, nodes))


def _documents(
    schedule: FusedSchedule, groups: tuple[FusedGroup, ...], nodes: Table[str, CostedNode]
) -> Iterator[Document]:
    for group in groups:
        own, bits = [nodes[name] for name in group.layers], on_chip(schedule, group)
        yield {
            "layers": list(group.layers),
            "loops": [
                {"trips": loop.trips, "dimensions": dict(zip(group.layers, loop.dimensions, strict=True))}
                for loop in group.loops
            ],
            "holds": [
                {
                    "tensor": hold.tensor,
                    "depth": hold.depth,
                    "loaded": hold.loaded,
                    "sliding": hold.sliding,
                    "bits": bits[hold.tensor],
                }
                for hold in group.holds
            ],
            "on_chip": bits,
            "cycles": sum(each.count * each.cost.cycles for each in own),
            "energy_pj": float(sum(each.count * each.cost.energy_pj for each in own)),
            "leakage_pj": float(sum(each.count * each.cost.leakage_pj for each in own)),
            "dram_words": sum(each.count * each.dram_words for each in own),
            "groups": list(_documents(schedule, group.groups, nodes)),
        }
