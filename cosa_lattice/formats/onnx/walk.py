"""Goes through a model's nodes in order, into its functions and subgraphs, and follows every shape."""

from __future__ import annotations

import math
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count, repeat

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, OperatorSetIdProto

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.onnx.attention import FUSED, expanded
from cosa_lattice.formats.onnx.control_flow import follow, graphs_of
from cosa_lattice.formats.onnx.input_sizes import with_sizes
from cosa_lattice.formats.onnx.module_paths import ModulePaths
from cosa_lattice.formats.onnx.nodes import UNKNOWN, Node, Value
from cosa_lattice.formats.onnx.parsing import called, functions_of
from cosa_lattice.formats.onnx.shapes import outputs_of
from cosa_lattice.formats.onnx.steps import Step, carrying
from cosa_lattice.formats.onnx.tally import Tally


@dataclass(frozen=True)
class _Scope:
    """What the nodes of one graph, or of one call of a function, see.

    `values` has None for an input that a call leaves out, and `declared` the shapes that the file states.
    A node's name goes between `prefix` and `suffix`; one without a name takes the next of `numbers`.
    """

    opsets: Mapping[str, int]
    values: ChainMap[str, Value | None] = field(default_factory=ChainMap)
    declared: Mapping[str, Value] = field(default_factory=dict)
    attributes: Mapping[str, AttributeProto] = field(default_factory=dict)
    tally: Tally = field(default_factory=Tally)
    numbers: Iterator[int] = field(default_factory=count)
    prefix: str = ""
    suffix: str = ""
    depth: int = 0


class Walk:
    """One pass through a model whose symbolic axes have `sizes`.

    Attributes:
        tally: What the model's nodes come to.
        inputs: The model's inputs by name.
        outputs: Its outputs by name.
        initializers: The tensors that it stores, in any of its graphs.
        renamed: By its name in the file, the name of each node that is called after its module.
        as_declared: The tensors whose shapes could not be inferred, and were taken from the file, each
            with its name as it is printed.
    """

    def __init__(self, model: ModelProto, sizes: Mapping[str, int], origin: Origin) -> None:
        self._functions, self._sizes, self._origin = functions_of(model), sizes, origin
        self._calls, self._nodes = count(1), count(1)
        self._declared_is_stale = False
        self.as_declared: dict[str, str] = {}
        inputs = [Value(each.type, lost_at=f"the input {_plain(each.name)}") for each in model.graph.input]
        self._paths = ModulePaths()
        self.initializers: list[Value] = []
        self.renamed: dict[str, str] = {}
        outputs, self.tally = self._graph(_Scope(_opsets(model.opset_import)), "", model.graph, inputs)
        self.inputs, self.outputs = (
            {_plain(each.name): value for each, value in zip(stated, values, strict=True)}
            for stated, values in ((model.graph.input, inputs), (model.graph.output, outputs))
        )

    def _graph(
        self, outer: _Scope, prefix: str, graph: GraphProto, inputs: Sequence[Value]
    ) -> tuple[list[Value], Tally]:
        values: dict[str, Value | None] = dict(
            zip((each.name for each in graph.input), chain(inputs, repeat(UNKNOWN)), strict=False)
        )
        stored = {tensor.name: Value.of_tensor(tensor) for tensor in graph.initializer}
        for sparse in graph.sparse_initializer:
            stored[sparse.values.name] = Value.of_shape(sparse.dims, sparse.values.data_type)
        values |= stored
        self.initializers += stored.values()
        stated = (*graph.value_info, *graph.output)
        scope = replace(
            outer,
            values=outer.values.new_child(values),
            declared={each.name: Value(with_sizes(each.type, self._sizes)) for each in stated},
            tally=Tally(),
            numbers=count(),
            prefix=prefix,
            depth=outer.depth + 1,
        )
        return self._body(scope, graph.node, [each.name for each in graph.output]), scope.tally

    def _call(self, outer: _Scope, function: FunctionProto, call: NodeProto) -> list[Value]:
        defaults = {each.name: each for each in function.attribute_proto}
        scope = replace(
            outer,
            opsets={**outer.opsets, **_opsets(function.opset_import)},
            values=ChainMap(
                dict(zip(function.input, chain(_inputs(outer, call), repeat(None)), strict=False))
            ),
            declared={},
            attributes=defaults | _attributes(outer, call),
            suffix=f"__{next(self._calls)}",
            depth=outer.depth + 1,
        )
        return self._body(scope, function.node, function.output)

    def _body(self, scope: _Scope, nodes: Iterable[NodeProto], results: Iterable[str]) -> list[Value]:
        limits.check(scope.depth - 1, limits.NESTING, "levels of nested functions", self._origin)
        for proto in nodes:
            if function := self._functions.get(called(proto)):
                outputs = self._call(scope, function, proto)
            else:
                outputs = self._node(scope, proto)
            for name, value in zip(proto.output, chain(outputs, repeat(UNKNOWN)), strict=False):
                scope.values[name] = known = self._or_declared(name, value, scope.declared.get(name, UNKNOWN))
                if known is not value:
                    scope.tally.steps.append(carrying((value,), known))
        return [scope.values.get(name) or UNKNOWN for name in results]

    def _node(self, scope: _Scope, proto: NodeProto) -> list[Value]:
        limits.check(next(self._nodes), limits.LIST_ENTRIES, "nodes in an ONNX graph", self._origin)
        operator, domain, number = _plain(proto.op_type), _domain(proto.domain), next(scope.numbers)
        name = _plain(proto.name)
        called = scope.prefix + (name + scope.suffix if name else f"{operator}_{number}")
        if proto.metadata_props and (path := self._paths.name(proto)):
            self.renamed[called] = _plain(path)
            called = _plain(path)
        node = Node(
            called,
            domain,
            operator,
            scope.opsets.get(domain, 1),
            _attributes(scope, proto),
            _inputs(scope, proto),
            tuple(map(bool, proto.output)),
        )
        place = f"{operator} {name}".strip()
        if graphs_of(node):
            step = self._control(scope, node)
        elif node.full_name in FUSED and (fused := _fused(node, scope.tally)) is not None:
            return fused
        else:
            layers = () if node.full_name in FUSED else scope.tally.layers_of(node)
            try:
                step = Step(node, tuple(outputs_of(node)), layers)
            except InputError as error:
                step = Step(node, (), layers)
                place += f": {error.message}"
        lost_at = next((each.lost_at for each in node.inputs if each and each.shape is None), "") or place
        outputs = [
            replace(value, lost_at=lost_at) if value.shape is None else value
            for value, _ in zip(chain(step.outputs, repeat(UNKNOWN)), proto.output, strict=False)
        ]
        scope.tally.steps.append(replace(step, outputs=tuple(outputs)))
        return outputs

    def _control(self, scope: _Scope, node: Node) -> Step:
        """The step of a branch or a loop, after those inside it."""
        captured: dict[Value, None] = {}
        before = len(scope.tally.steps)

        def enter(graph: GraphProto, inputs: Sequence[Value]) -> tuple[list[Value], Tally]:
            outputs, inner = self._graph(scope, f"{node.name}/", graph, inputs)
            made = {value for step in inner.steps for value in step.outputs if value not in step.node.inputs}
            outer = (value for step in inner.steps for value in step.reads if value not in made)
            captured.update(dict.fromkeys(chain(outer, outputs)))
            return outputs, inner

        outputs = follow(node, enter, scope.tally)
        repeats = node.operator != "If" and any(step.layers for step in scope.tally.steps[before:])
        return Step(node, tuple(outputs), captured=tuple(captured), repeats_layers=repeats)

    def _or_declared(self, name: str, value: Value, declared: Value) -> Value:
        """A model whose inputs were resized keeps its old shapes, so one wrong shape discredits the rest."""
        if declared.shape is None or self._declared_is_stale:
            return value
        if value.shape is not None:
            self._declared_is_stale = math.prod(value.shape) != math.prod(declared.shape)
            return value
        inferred = value.type.tensor_type.shape.dim
        for axis, size in zip(inferred, declared.shape, strict=False):
            if axis.HasField("dim_value") and axis.dim_value != size:
                self._declared_is_stale = True
                return value
        self.as_declared[name] = _plain(name)
        return declared


def _fused(node: Node, tally: Tally) -> list[Value] | None:
    """Adds the steps of a fused operator and gives its outputs, or counts it as skipped and gives None."""
    try:
        steps, outputs = expanded(node)
    except InputError as error:
        tally.skip(node, error.message)
        return None
    tally.steps += steps
    if not any(step.layers for step in steps):
        tally.empty.append(node.name)
    return outputs


def _plain(text: str) -> str:
    return " ".join("".join(filter(str.isprintable, str(text))).split())


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else str(name)


def _opsets(imports: Iterable[OperatorSetIdProto]) -> dict[str, int]:
    return {_domain(each.domain): each.version for each in sorted(imports, key=lambda each: each.version)}


def _inputs(scope: _Scope, proto: NodeProto) -> tuple[Value | None, ...]:
    return tuple(scope.values.get(name, UNKNOWN) if name else None for name in proto.input)


def _attributes(scope: _Scope, proto: NodeProto) -> dict[str, AttributeProto]:
    """In a function, an attribute may refer to one of the call's. It is left out if that has no value."""
    attributes = {}
    for each in proto.attribute:
        if not each.ref_attr_name:
            attributes[each.name] = each
        elif each.ref_attr_name in scope.attributes:
            attributes[each.name] = bound = AttributeProto()
            bound.CopyFrom(scope.attributes[each.ref_attr_name])
            bound.name = each.name
    return attributes
