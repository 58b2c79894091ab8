"""What a reader makes of one network."""

from __future__ import annotations

from dataclasses import dataclass

from cosa_lattice.errors import InputError
from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.scheduling.data.workload import Workload


@dataclass(frozen=True)
class Network:
    """A network's products, each with its count, and its graph, which has the elementwise layers too.

    An error in place of the graph stops only those who need the graph.
    """

    layers: tuple[Workload, ...]
    graph: Graph | InputError
