"""Gives the widths of `--bits` to a network's tensors, each by its kind."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.fields import integer, number, one_of
from cosa_lattice.formats.common.network import Network
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.graph import Elementwise, Graph, GraphNode
from cosa_lattice.scheduling.data.workload import Workload

KINDS = ("weights", "activations", "cache", "sums")
_WIDEST = 1024

Kinds = tuple[str, ...]
"""The kind of each of a layer's tensors."""


def checked_bits(bits: Mapping[str, float] | None) -> dict[str, float]:
    """A caller's widths by kind, with those that are whole as `int`."""
    if not isinstance(bits, Mapping | None):
        raise InputError(f"bits takes a width for each kind, as in {{'weights': 4}}, not {excerpt(bits)}")
    widths = {}
    for name, value in (bits or {}).items():
        kind = one_of(str(name), KINDS, "width in --bits called")
        try:
            widths[kind] = integer(value) if kind == "sums" else number(value)
        except InputError as error:
            raise InputError(f"{kind} of --bits: {error.message}") from None
        if not 1 <= widths[kind] <= _WIDEST:
            raise InputError(f"{kind} of --bits: give 1 to {_WIDEST:,} bits, not {excerpt(value)}")
    return widths


def with_bits(network: Network, bits: Mapping[str, float], remarks: Remarks) -> Network:
    """The network with these widths in place of its own, in its layers and its graph alike."""
    if not bits.keys() - {"sums"}:
        return network
    if isinstance(graph := network.graph, InputError):
        remarks.warn(f"--bits takes each layer's Weights for weights, since its edges are unknown: {graph}")
    nodes = graph.nodes if isinstance(graph, Graph) else ()
    kinds = dict(_kinds_of_nodes(nodes))
    bits = _with_cache(bits, any("cache" in each for each in kinds.values()), remarks)
    if isinstance(graph, Graph):
        sized = (replace(node, layer=_sized(node.layer, kinds[node.name], bits)) for node in nodes)
        graph = replace(graph, nodes=tuple(sized))
    return Network(tuple(_layers(network.layers, nodes, kinds, bits)), graph)


def with_sums(design: Accelerator | None, bits: Mapping[str, float], remarks: Remarks) -> Accelerator | None:
    """The design with MACs that accumulate in the width of `sums`, if that is given."""
    if design is None:
        if "sums" in bits:
            remarks.warn(
                "--bits sets sums, which is a width of an accelerator's MACs, and the inputs have none"
            )
        return None
    if bits and (stating := [level.name for level in design.levels if level.tensor_bits]):
        remarks.note(f"The tensor_bits of {', '.join(stating)} hold there, whatever --bits sets.")
    return replace(design, mac=replace(design.mac, sum_bits=int(bits["sums"]))) if "sums" in bits else design


def _with_cache(bits: Mapping[str, float], has_cache: bool, remarks: Remarks) -> Mapping[str, float]:
    if "cache" in bits and not has_cache:
        remarks.note("--bits sets cache, and no layer keeps keys or values in one.")
    if has_cache and "cache" not in bits and "activations" in bits:
        remarks.note(
            f"--bits sets no cache: keys and values take the activations' {bits['activations']} bits."
        )
        return {**bits, "cache": bits["activations"]}
    return bits


def _kinds_of_nodes(nodes: Sequence[GraphNode]) -> Iterator[tuple[str, Kinds]]:
    caches = {node.name for node in nodes if node.layer.output.name in node.cached}
    names = {node.name for node in nodes}
    for node in nodes:
        kinds = []
        for tensor, by_role in zip(node.layer.tensors, _kinds_by_role(node.layer), strict=True):
            sources = {edge.source for edge in node.edges if edge.tensor == tensor.name}
            # An input that einsums share under the tensor's own name may as well be weights.
            sources = {each for each in sources if each in names or tensor.name not in each.split(".")}
            reads_cache = tensor is not node.layer.output and sources and sources <= caches
            if tensor.name in node.cached or reads_cache:
                kinds.append("cache")
            elif node.weights:
                kinds.append("weights" if tensor.name in node.weights else "activations")
            else:
                kinds.append("activations" if sources else by_role)
        yield node.name, tuple(kinds)


def _kinds_by_role(layer: Workload) -> Kinds:
    has_weights = not isinstance(layer, Elementwise)
    return tuple(
        "weights" if has_weights and layer.role(tensor) == "Weights" else "activations"
        for tensor in layer.tensors
    )


def _layers(
    layers: Sequence[Workload],
    nodes: Sequence[GraphNode],
    kinds: Mapping[str, Kinds],
    bits: Mapping[str, float],
) -> Iterator[Workload]:
    """Each layer with the widths of the nodes that it stands for. Where those differ, it is split."""
    listed = {(layer.name, layer.shape) for layer in layers}
    # A node that no layer is named for is counted under another of its shape.
    runs: defaultdict[Hashable, Counter[Kinds]] = defaultdict(Counter)
    for node in nodes:
        key = node.layer.name, node.layer.shape
        runs[key if key in listed else node.layer.shape][kinds[node.name]] += node.layer.count
    for layer in layers:
        counts: Counter[Hashable] = Counter()
        variants, left = {}, layer.count
        by_role = Counter({_kinds_by_role(layer): left})
        for source in (runs[layer.name, layer.shape], runs[layer.shape], by_role):
            for own, count in source.items():
                if taken := min(count, left):
                    sized = _sized(layer, own, bits)
                    variants[sized.shape] = sized
                    counts[sized.shape] += taken
                    source[own] -= taken
                    left -= taken
        yield from (replace(sized, count=counts[shape]) for shape, sized in variants.items())


def _sized(layer: Workload, kinds: Kinds, bits: Mapping[str, float]) -> Workload:
    *inputs, output = (
        replace(tensor, bits=bits[kind]) if kind in bits else tensor
        for tensor, kind in zip(layer.tensors, kinds, strict=True)
    )
    return replace(layer, inputs=tuple(inputs), output=output)
