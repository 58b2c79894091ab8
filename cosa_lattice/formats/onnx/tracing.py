"""Follows each tensor of a model back to the layers that made it, and so gives the layers their edges."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cosa_lattice import limits
from cosa_lattice.errors import InputError
from cosa_lattice.formats.onnx import elementwise, layer_reads, links, norms
from cosa_lattice.formats.onnx.constant_parts import NO_DATA, ConstantParts
from cosa_lattice.formats.onnx.elementwise import POOLS, REDUCTIONS, SOFTMAXES, Made
from cosa_lattice.formats.onnx.indices import pool_indices, product_indices
from cosa_lattice.formats.onnx.link_rules import ELEMENTWISE, READ_NO_ELEMENTS, links_of, names
from cosa_lattice.formats.onnx.nodes import MALFORMED, TensorShape, Value
from cosa_lattice.formats.onnx.sources import Flow, Source, through, united, with_statistics_folded
from cosa_lattice.formats.onnx.steps import Step
from cosa_lattice.formats.onnx.weights import Weights, size
from cosa_lattice.formats.onnx.widths import Widths

_CACHE = re.compile("past|present|cache", re.I)
_LOOKUPS = names(
    "Gather", "GatherBlockQuantized EmbedLayerNormalization QEmbedLayerNormalization TorchEmbedding"
)
_MOST_WAYS = 4 * limits.LIST_ENTRIES


def traced(
    steps: Sequence[Step],
    inputs: Mapping[str, Value],
    outputs: Mapping[str, Value],
    widths: Widths,
    weights: Weights,
) -> list[Source]:
    """A node for each layer, pool, softmax and join of the steps, in their order. Some may have no use."""
    tracer = _Tracer(widths, weights)
    for name, value in inputs.items():
        if value.element not in NO_DATA:
            tracer.flows[value] = _input(name, value, named_as_cache=bool(_CACHE.search(name)))
    for step in steps:
        tracer.add(step)
    for name, value in outputs.items():
        for source in tracer.flow(value):
            source.stored = True
            source.named_as_cache |= bool(_CACHE.search(name))
    return tracer.nodes


def _input(name: str, value: Value, is_lookup: bool = False, named_as_cache: bool = False) -> Flow:
    if value.shape is None:
        return {}
    source = Source(name, value.shape, is_lookup=is_lookup, named_as_cache=named_as_cache)
    return {source: links.in_place(value.shape)}


class _Tracer:
    """The flow of every tensor so far, and the nodes."""

    def __init__(self, widths: Widths, weights: Weights) -> None:
        self.flows: dict[Value, Flow] = {}
        self.nodes: list[Source] = []
        self._makers: dict[Value, Step] = {}
        self._constants = ConstantParts(weights, self.flow)
        self._widths, self._weights, self._ways = widths, weights, 0

    def flow(self, value: Value | None) -> Flow:
        """Where a tensor comes from."""
        return self.flows.get(value, {}) if value else {}

    def add(self, step: Step) -> None:
        """Works out the flows of a step's outputs, and adds its nodes."""
        self._ways += sum(len(self.flow(each)) for each in step.reads)
        limits.check(self._ways, _MOST_WAYS, "ways from one layer to another")
        for value, flow in zip(step.outputs, self._outputs(step), strict=True):
            # An `Identity`, or a branch that is known to run, gives a tensor that is there already.
            if value not in self.flows or step.repeats_layers:
                self.flows[value], self._makers[value] = flow, step

    def _outputs(self, step: Step) -> list[Flow]:
        node, count = step.node, len(step.outputs)
        if step.layers:
            return self._products(step)
        if step.repeats_layers:
            for source in self._unlinked(step):
                source.stored = True
            return [_input(node.name, each) for each in step.outputs]
        if not count or node.full_name in READ_NO_ELEMENTS:
            return [{}] * count
        if not any(map(self.flow, step.reads)):
            looks_up = node.full_name in _LOOKUPS and step.outputs[0].element not in NO_DATA
            flow = _input(node.name, step.outputs[0], is_lookup=True) if looks_up else {}
            return [flow if each.shape == step.outputs[0].shape else {} for each in step.outputs]
        if node.full_name in ("Sin", "Cos") and all(_is_table(each) for each in self.flow(node.given(0))):
            for source in self.flow(node.given(0)):
                source.is_table = source.stored = True
            return [{}] * count
        try:
            self._weights.follow(step)
            first, *rest = self._without_macs(step)
        except (InputError, *MALFORMED):
            return [self._unlinked(step)] * count
        # The other outputs of a norm are its statistics, or the sum before it.
        kept = norms.kept_apart(step)
        return [first if kept is None else through(first, kept), *rest]

    def _unlinked(self, step: Step) -> Flow:
        return {source: () for each in step.reads for source in self.flow(each)}

    def _without_macs(self, step: Step) -> list[Flow]:
        name, rest = step.plain.node.full_name, range(1, len(step.outputs))
        if step.captured:
            return [self._unlinked(step)] * len(step.outputs)
        if made := self._own_node(step):
            first = self._added(step, made)
        elif name in ELEMENTWISE:
            first = self._combined(step)
        else:
            parts = self._constants.moved(step)
            return [united([*self._operands(step, output).values(), parts]) for output in (0, *rest)]
        if name == "DynamicQuantizeLinear":  # its scale and zero point go where its result goes
            return [first, *({} for _ in rest)]
        shape = step.outputs[0].shape
        return [first, *(first if step.outputs[each].shape == shape else through(first, ()) for each in rest)]

    def _operands(self, step: Step, output: int = 0) -> dict[int, Flow]:
        """By their places, the flows of the inputs that have one, with their links to an output."""
        found = links_of(step, output)
        inputs = step.node.inputs[: 1 if step.node.full_name == "CastLike" else None]
        flows = enumerate(map(self.flow, inputs))
        return {place: through(flow, found.get(place, ())) for place, flow in flows if flow}

    def _added(self, step: Step, made: Made) -> Flow:
        """Adds a node that multiplies nothing, with the step's count and the widths of its neighbours."""
        source, onward = made
        assert source.layer
        bits = {each.tensor: each.source.layer.output.bits for each in source.reads if each.source.layer}
        written = self._widths.written(step.outputs[0])
        if written or any(bits.values()) or step.count > 1:
            inputs = tuple(replace(each, bits=bits.get(each.name)) for each in source.layer.inputs)
            output = replace(source.layer.output, bits=written)
            source.layer = replace(source.layer, inputs=inputs, output=output, count=step.count)
        self.nodes.append(source)
        return {source: onward}

    def _products(self, step: Step) -> list[Flow]:
        indices = product_indices(step.plain.node, step.layers[0].sizes, step.shared)
        if indices:
            source, onward = layer_reads.linked(step, step.layers[0], indices, self.flow, self._makers)
            source.weights = self._constants.weights_of(step)
            self.nodes.append(source)
            flow: Flow = {source: onward}
        else:
            flow = self._unlinked(step)
            for layer in step.layers:
                self.nodes.append(source := Source.of(layer))
                source.read("Inputs", flow)
                flow = {source: ()}
        for each in source.reads:
            each.source.is_multiplied = True
        return [flow] * len(step.outputs)

    def _own_node(self, step: Step) -> Made | None:
        """The node of a pool, a reduction or a softmax."""
        (plain, operands, order), node = step.plain, step.node
        if plain.full_name in POOLS:
            shape = step.outputs[0].known_shape()
            layer = elementwise.pool_layer(plain, (shape[0], shape[-1], *shape[1:-1]) if order else shape)
            return layer_reads.linked(step, layer, pool_indices(plain, layer.sizes), self.flow, self._makers)
        if plain.full_name in REDUCTIONS and operands[0].order is None:
            return elementwise.reduction(plain, self.flow(node.input(0)), step.outputs[0].known_shape())
        if node.full_name in SOFTMAXES:
            axes, flow = elementwise.softmax_axes(node), self.flow(node.input(0))
            source, onward = elementwise.softmax(node.name, flow, node.shape(0), axes)
            layer_reads.add_parameters(source, map(self.flow, node.inputs[1:]))
            return source, onward
        if node.full_name == "Div" and (total := self._sum_of_exponentials(*node.inputs)):
            axes = elementwise.reduced_axes(total.node)
            return elementwise.softmax(node.name, self.flow(node.input(0)), node.shape(0), axes)
        return None

    def _sum_of_exponentials(self, terms: Value | None, total: Value | None) -> Step | None:
        """The step that adds up the terms, if a division of these two is a softmax that is written out."""
        first, second = (self._makers.get(each) if each else None for each in (terms, total))
        if first and second and (first.node.full_name, second.node.full_name) == ("Exp", "ReduceSum"):
            return second if second.node.given(0) is terms else None
        return None

    def _combined(self, step: Step) -> Flow:
        """The result of an elementwise step, which is a node only if it joins different tensors."""
        flows, result = self._operands(step), step.outputs[0]
        constants = self._constants.combined(step, flows)
        flows = with_statistics_folded(flows)
        if constants and all(size(step.node.input(place)) < size(result) for place in flows):
            return united([*flows.values(), *constants.values()])  # they are modulated as they are read
        if all(each.is_fresh for flow in flows.values() for each in flow):
            constants = {}
        if _same_sources(flows) and not constants:
            is_rotation = self._weights.is_sum_of_products(step) and _differ_in_last_axis(flows, result)
            flow = united(flows.values())
            return through(flow, links.in_place(result.known_shape(), [-1])) if is_rotation else flow
        shape = result.known_shape()
        if all(each.is_fresh for flow in flows.values() for each in flow):
            return _input(step.node.name, result, all(each.is_lookup for each in united(flows.values())))
        shapes = {place: step.node.shape(place) for place in flows | constants}
        flows = {
            place: flow for place, flow in flows.items() if not _is_parameter(flow, shapes[place], shape)
        } | constants
        if _same_sources(flows):
            return united(flows.values())
        operands = [(flow, shapes[place]) for place, flow in flows.items()]
        return self._added(step, elementwise.join(step.plain.node, operands, shape))


def _same_sources(flows: Mapping[int, Flow]) -> bool:
    return len({frozenset(flow) for flow in flows.values()}) <= 1


def _differ_in_last_axis(flows: Mapping[int, Flow], result: Value) -> bool:
    last = len(result.shape or ()) - 1
    ways = (
        frozenset((source, link) for source, each in flow.items() for link in each if link.axis == last)
        for flow in flows.values()
    )
    return len(set(ways)) > 1


def _is_table(source: Source) -> bool:
    """Whether it is a layer of constants and positions alone."""
    return source.layer is not None and not source.reads


def _is_parameter(flow: Flow, shape: TensorShape, result: TensorShape) -> bool:
    """Whether an operand is a bias, a mask or a table of positions that the model takes as an input."""
    is_broadcast = math.prod(shape) < math.prod(result)
    return all(each.is_fresh and (each.is_lookup or is_broadcast) for each in flow)
