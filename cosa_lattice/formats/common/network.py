"""What a reader makes of one network."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.named_edges import Place, with_named_edges
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.scheduling.data.graph import Elementwise, Graph
from cosa_lattice.scheduling.data.workload import Workload


@dataclass(frozen=True)
class Network:
    """A network's products, each with its count, and its graph, which has the elementwise layers too.

    An error in place of the graph stops only those who need the graph.
    """

    layers: tuple[Workload, ...]
    graph: Graph | InputError

    @classmethod
    def of_graph(cls, graph: Graph) -> Network:
        """A graph with its products in the order in which they first run, and equal ones counted as one."""
        counts: Counter[Hashable] = Counter()
        distinct: dict[Hashable, Workload] = {}
        for layer in products(node.layer for node in graph.nodes):
            distinct.setdefault((layer.name, layer.shape), layer)
            counts[layer.name, layer.shape] += layer.count
        return cls(tuple(replace(layer, count=counts[key]) for key, layer in distinct.items()), graph)

    @classmethod
    def of_layers(cls, layers: tuple[Workload, ...]) -> Network:
        """Layers with the edges that the names of their tensors give."""
        graph = Graph.unconnected(layers)
        places = {node.name: Place() for node in graph.nodes}
        return cls(products(layers), with_named_edges(graph, places, Remarks()))

    @property
    def is_plain(self) -> bool:
        """Whether its layers alone give its graph."""
        if isinstance(self.graph, InputError) or len(self.graph.nodes) != len(self.layers):
            return False
        return self == Network.of_layers(self.layers)


def products(layers: Iterable[Workload]) -> tuple[Workload, ...]:
    """The layers that multiply."""
    return tuple(layer for layer in layers if not isinstance(layer, Elementwise))
