"""The networks that every design of a grid runs, each with its weight."""

from __future__ import annotations

from dataclasses import dataclass

from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.scheduling.data.workload import Workload


@dataclass(frozen=True)
class WeightedNetwork:
    """A network at one setting of its sizes. Totals count it `weight` times.

    Attributes:
        name: What results call it.
        weight: How many of its runs the totals count, which may be a fraction.
        layers: Its products.
        graph: Those and its elementwise layers, with the tensors between them.
        tokens: For a language model, the tokens that one run takes in.
        inferences: The inferences of one run. `None` if `layers` are a part of a network.
    """

    name: str
    weight: float
    layers: tuple[Workload, ...]
    graph: Graph
    tokens: int | None = None
    inferences: int | None = 1
