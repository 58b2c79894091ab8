"""Gives the widths of `--bits` to a network's tensors, each by its kind."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.fields import integer, number, one_of
from cosa_lattice.formats.common.inputs import Inputs
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.formats.loading.widths import remark_on_widths
from cosa_lattice.scheduling.data.graph import Elementwise, Graph, Node
from cosa_lattice.scheduling.data.workload import Workload

KINDS = ("weights", "activations", "cache", "sums")
_WIDEST = 1024

Kinds = tuple[str, ...]
"""The kind of each of a layer's tensors."""


def with_bits(loaded: Inputs, bits: Mapping[str, float] | None, whole: Inputs | None = None) -> Inputs:
    """The problem with these widths in place of its own, in its layers and its graph alike.

    Where its layers were picked from a network, `whole` is that network, whose graph tells their kinds.
    """
    if not (bits := _checked(bits)):
        return loaded
    remarks, design = Remarks(), loaded.accelerator
    graph = (whole or loaded)._graph
    if isinstance(graph, InputError):
        remarks.warn(f"--bits takes each layer's Weights for weights, since its edges are unknown: {graph}")
    nodes = graph.nodes if isinstance(graph, Graph) else ()
    kinds = dict(_kinds_of_nodes(nodes))
    bits = _with_cache(bits, any("cache" in each for each in kinds.values()), remarks)
    layers = tuple(_layers(loaded.layers, nodes, kinds, bits))
    if isinstance(graph := loaded._graph, Graph):
        sized = (replace(node, layer=_sized(node.layer, kinds[node.name], bits)) for node in graph.nodes)
        graph = replace(graph, nodes=tuple(sized))
    if "sums" in bits and design:
        design = replace(design, mac=replace(design.mac, sum_bits=int(bits["sums"])))
    elif "sums" in bits:
        remarks.warn("--bits sets sums, which is a width of the accelerator's MACs, and the inputs have none")
    if not layers and bits.keys() - {"sums"}:
        remarks.warn("--bits is for layers, and the inputs have none")
    if stating := [level.name for level in design.levels if level.tensor_bits] if design else []:
        remarks.note(f"The tensor_bits of {', '.join(stating)} hold there, whatever --bits sets.")
    outdated = Remarks()
    if design and loaded.accelerator:
        remark_on_widths(loaded.accelerator, loaded.layers, outdated)
        remark_on_widths(design, layers, remarks)
    return replace(
        loaded,
        accelerator=design,
        layers=layers,
        _graph=graph,
        notes=_renewed(loaded.notes, outdated.notes, remarks.notes),
        warnings=_renewed(loaded.warnings, outdated.warnings, remarks.warnings),
    )


def _checked(bits: Mapping[str, float] | None) -> dict[str, float]:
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


def _with_cache(bits: dict[str, float], has_cache: bool, remarks: Remarks) -> dict[str, float]:
    if "cache" in bits and not has_cache:
        remarks.note("--bits sets cache, and no layer keeps keys or values in one.")
    if has_cache and "cache" not in bits and "activations" in bits:
        remarks.note(
            f"--bits sets no cache: keys and values take the activations' {bits['activations']} bits."
        )
        return bits | {"cache": bits["activations"]}
    return bits


def _renewed(remarks: Sequence[str], outdated: Sequence[str], new: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys([*(remark for remark in remarks if remark not in outdated), *new]))


def _kinds_of_nodes(nodes: Sequence[Node]) -> Iterator[tuple[str, Kinds]]:
    caches = {node.name for node in nodes if node.layer.output.name in node.cached}
    for node in nodes:
        kinds = []
        for tensor, by_role in zip(node.layer.tensors, _kinds_by_role(node.layer), strict=True):
            sources = {edge.source for edge in node.edges if edge.tensor == tensor.name}
            reads_cache = tensor is not node.layer.output and sources and sources <= caches
            if tensor.name in node.cached or reads_cache:
                kinds.append("cache")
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
    layers: Sequence[Workload], nodes: Sequence[Node], kinds: Mapping[str, Kinds], bits: Mapping[str, float]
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
