"""Reads each network of a grid apart from the others, at one setting of the sizes."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.inputs import Inputs
from cosa_lattice.formats.common.network import Network
from cosa_lattice.formats.loading import merge_networks
from cosa_lattice.formats.loading.bits import with_bits
from cosa_lattice.formats.loading.load import check_dims, parse_sections
from cosa_lattice.formats.loading.merge_scheduling import leave_out_generated
from cosa_lattice.formats.loading.sections import Sections
from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.sweeps.networks import WeightedNetwork
from cosa_lattice.sweeps.weights import WeightedInput


@dataclass(frozen=True)
class ReadNetwork:
    """All the layers of one input, with its `sections`, which have the reader's remarks."""

    given: WeightedInput
    sections: Sections
    whole: Network

    @property
    def dims(self) -> dict[str, int]:
        """The sizes that it takes, of those that are set."""
        return {name: size for name, size in self.sections.dims.items() if name in self.sections.symbols}

    @property
    def as_input(self) -> object:
        """Its layers, for `load` to read an accelerator against. No tensor's name joins them to others."""
        if self.whole.is_plain:
            return self.whole.graph
        return Inputs(layers=self.whole.layers, _graph=self.whole.graph)

    def picked(self, names: Collection[str]) -> WeightedNetwork | None:
        """The network with those of the named layers that it has, or all of it. `None` if that is nothing."""
        known = {layer.name.lower() for layer in self.whole.layers}
        renamed = (self.sections.remarks.renamed.get(name, name) for name in names)
        own = [name for name in renamed if name.lower() in known]
        if not known or (names and not own):
            return None
        part = merge_networks.picked(self.whole, own)
        return weighted(self.given, part, self.sections.has_part or len(part.layers) < len(self.whole.layers))


def weighted(given: WeightedInput, network: Network, is_part: bool) -> WeightedNetwork:
    """A network with its weight. Layers that were picked make no token and no inference."""
    graph = network.graph
    run = (None, None) if is_part else (graph.tokens, graph.batch) if isinstance(graph, Graph) else (None, 1)
    return WeightedNetwork(given.name, given.weight, network.layers, graph, *run)


def read_networks(
    inputs: Sequence[WeightedInput], dims: Mapping[str, int], bits: Mapping[str, float] | None
) -> list[ReadNetwork]:
    """Each input's network, with those of `dims` that it has. Each size must be one of some network's."""
    networks, refusals = [], []
    for given in inputs:
        try:
            networks.append(_read(given, dims, bits))
        except InputError as error:
            # A model with no cache refuses `past`, which may be meant for another.
            if "past" not in dims or "has no cache" not in error.message:
                raise
            networks.append(_read(given, {name: dims[name] for name in dims.keys() - {"past"}}, bits))
            refusals.append(error)
    if refusals and not any("past" in network.dims for network in networks):
        raise refusals[0]
    check_dims(dims, {symbol for network in networks for symbol in network.sections.symbols})
    return networks


def _read(given: WeightedInput, dims: Mapping[str, int], bits: Mapping[str, float] | None) -> ReadNetwork:
    sections = parse_sections([given.source], dims, bits)
    leave_out_generated(sections)
    whole = with_bits(merge_networks.network(sections), sections.bits, sections.remarks)
    return ReadNetwork(given, sections, whole)
