"""The networks that a design runs, as the parts that are solved one at a time."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from cosa_lattice.designs.options import DesignOptions
from cosa_lattice.designs.table import Hardware
from cosa_lattice.errors import InputError
from cosa_lattice.scheduling.cost.roofline import Figures
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.scheduling.data.shapes import distinct_shapes
from cosa_lattice.scheduling.data.workload import Workload
from cosa_lattice.scheduling.fusion.elementwise import elementwise_layers
from cosa_lattice.scheduling.mapspace.padding import padded_space
from cosa_lattice.scheduling.mapspace.space import Mapspace
from cosa_lattice.scheduling.results import LayerSchedule
from cosa_lattice.sweeps.keys import unnamed_layer
from cosa_lattice.sweeps.networks import WeightedNetwork


@dataclass(frozen=True, eq=False)
class Part:
    """What one solve schedules: a shape of layer, or with fusion a whole network."""

    name: str
    problem: Workload | Graph


class Work:
    """The networks at one setting of their sizes.

    Attributes:
        parts: Their distinct parts.
        runs: By network and part, how often one run of the network has it.
        counts: How often the totals count each part.
        amount: The tokens or inferences of the totals where values are for one of those, and otherwise 1.
    """

    def __init__(self, networks: Sequence[WeightedNetwork], options: DesignOptions) -> None:
        self.networks, self.fused, self._pad = networks, options.fuse, options.pad
        self.shapes = [distinct_shapes(network.layers) for network in networks]
        if options.fuse:
            self.parts = [Part(network.name, network.graph) for network in networks]
            self.runs = np.eye(len(networks))
        else:
            shapes = distinct_shapes(shape.workload for own in self.shapes for shape in own)
            self.parts = [Part(shape.names[0], unnamed_layer(shape.workload)) for shape in shapes]
            self.place_of = {shape.workload.shape: place for place, shape in enumerate(shapes)}
            self.runs = np.zeros((len(networks), len(shapes)))
            for row, own in zip(self.runs, self.shapes, strict=True):
                row[[self.place_of[each.workload.shape] for each in own]] = [s.workload.count for s in own]
        self.counts: list[float] = ([network.weight for network in networks] @ self.runs).tolist()
        self.amount = sum(_amount(network, options.per) for network in networks) if options.per else 1.0
        self._elementwise: dict[Hashable, Figures] = {}

    def mapspace(self, accelerator: Accelerator, layer: Workload) -> Mapspace:
        """The mappings of a layer, with any padding that is allowed."""
        space = Mapspace(accelerator, layer)
        return padded_space(space) if self._pad else space

    def elementwise_layers(self, accelerator: Accelerator) -> list[list[LayerSchedule]]:
        """For each network, the layers of a vector unit that are in none of the parts."""
        if self.fused or not accelerator.vector:
            return [[] for _ in self.networks]
        return [elementwise_layers(accelerator, network.graph) for network in self.networks]

    def elementwise(self, hardware: Hardware) -> Figures:
        """What those layers add to the totals, without ungated leakage. They have no mapping to choose."""
        if self.fused or not hardware.like.vector:
            return Figures(0.0, 0.0)
        if hardware.key not in self._elementwise:
            costs = [
                (network.weight * layer.workload.count, layer.cost)
                for network, own in zip(
                    self.networks, self.elementwise_layers(hardware.accelerator(0)), strict=True
                )
                for layer in own
                if layer.cost
            ]
            self._elementwise[hardware.key] = Figures(
                sum(n * cost.energy_pj for n, cost in costs), sum(n * cost.cycles for n, cost in costs)
            )
        return self._elementwise[hardware.key]


def _amount(network: WeightedNetwork, per: str) -> float:
    amount = network.tokens if per == "token" else network.inferences
    if not amount:
        cause = "is no whole language model" if per == "token" else "is only a part of a network"
        raise InputError(f"values cannot be per {per}, as {network.name} {cause}; leave out --per")
    return network.weight * amount
