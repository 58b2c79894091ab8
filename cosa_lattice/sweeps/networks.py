"""The networks that every design of a grid runs, each with its weight."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

from cosa_lattice.errors import InputError
from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.scheduling.data.workload import Workload


@dataclass(frozen=True)
class WeightedNetwork:
    """A network at one setting of its sizes. Totals count it `weight` times.

    Attributes:
        name: What results call it.
        weight: How many of its runs the totals count, which may be a fraction.
        layers: Its products.
        tokens: For a language model, the tokens that one run takes in.
        inferences: The inferences of one run. `None` if `layers` are a part of a network.
    """

    name: str
    weight: float
    layers: tuple[Workload, ...]
    _graph: Graph | InputError
    tokens: int | None = None
    inferences: int | None = 1

    @property
    def graph(self) -> Graph:
        """Its products and its elementwise layers, with the tensors between them.

        Edges that cannot be read raise their `InputError` here, so that they stop only those who need them.
        """
        if isinstance(self._graph, InputError):
            raise self._graph
        return self._graph

    @property
    def exact_weight(self) -> Fraction:
        """`weight` as the decimal that was typed, for cycles that are rounded up: 1.1 times 100 is 110."""
        return Fraction(str(self.weight))
