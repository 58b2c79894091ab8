"""The layers of an ONNX graph, and an account of the nodes that are not layers."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from cosa_lattice import limits
from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.layers import check_limits
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import first_few
from cosa_lattice.formats.common.tree import placed
from cosa_lattice.formats.onnx.operators import OPERATORS, Operation
from cosa_lattice.formats.onnx.shapes import Shapes, attributes, is_standard
from cosa_lattice.scheduling.data.workload import Workload

_MULTIPLIES = re.compile("Conv|MatMul|Gemm|Einsum|Attention|LSTM|GRU|RNN|DFT|STFT|MoE")


def parse(data: bytes, origin: Origin) -> onnx.ModelProto:
    """Parsing from bytes leaves external weights unread."""
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError:
        model = onnx.ModelProto()
    if not model.graph.node:
        raise InputError("this is not an ONNX model, or it is cut short; export or download it again", origin)
    limits.check(len(model.graph.node), limits.LIST_ENTRIES, "nodes in an ONNX graph", origin)
    if model.functions:
        _check_inlined_size(model, origin)
        try:
            return onnx.inliner.inline_local_functions(model)
        except (RuntimeError, onnx.checker.ValidationError) as error:
            raise InputError(f"the model's functions cannot be expanded: {error}", origin) from None
    return model


def _check_inlined_size(model: onnx.ModelProto, origin: Origin) -> None:
    bodies = {(function.domain, function.name): function.node for function in model.functions}
    sizes: dict[tuple[str, str], int] = {}

    def size(node: onnx.NodeProto, depth: int) -> int:
        limits.check(depth, limits.NESTING, "levels of nested functions", origin)
        key = node.domain, node.op_type
        if key in bodies and key not in sizes:
            sizes[key] = sum(size(each, depth + 1) for each in bodies[key])
        return sizes.get(key, 1) + sum(size(each, depth + 1) for each in _branches(node))

    limits.check(
        sum(size(node, 0) for node in model.graph.node), limits.LIST_ENTRIES, "nodes in an ONNX graph", origin
    )


def set_input_sizes(
    model: onnx.ModelProto, dims: Mapping[str, int], origin: Origin, remarks: Remarks
) -> dict[str, int]:
    """Gives every open axis of the inputs its size, and returns those sizes by name."""
    weights = {tensor.name for tensor in model.graph.initializer}
    axes = defaultdict(list)
    for value in model.graph.input:
        for index, axis in enumerate(value.type.tensor_type.shape.dim):
            if value.name not in weights and not (axis.HasField("dim_value") and axis.dim_value >= 0):
                axes[axis.dim_param if axis.dim_param.strip("?") else f"{value.name}.{index}"].append(
                    (index, axis)
                )
    if unset := [name for name, uses in axes.items() if name not in dims and not _is_batch(name, uses[0][0])]:
        flags = " ".join(f"--dim {name}=N" for name in unset)
        raise InputError(
            f"the model leaves {', '.join(unset)} open; add {flags}, with the size for N", origin
        )
    for name, uses in axes.items():
        if not 0 <= dims.get(name, 1) <= limits.DIMENSION_SIZE:
            raise InputError(f"--dim {name}={dims[name]}: give a size from 0 to {limits.DIMENSION_SIZE:,}")
        for _, axis in uses:
            axis.dim_value = dims.get(name, 1)
        assumed = "" if name in dims else f" is assumed; --dim {name}=N sets it"
        remarks.note(f"{origin}: {name}={dims.get(name, 1)}{assumed}.")
    return {name: dims.get(name, 1) for name in axes}


def _is_batch(name: str, index: int) -> bool:
    return "batch" in name.lower() or (index == 0 and not re.search("seq|len|token|time", name.lower()))


def read_layers(
    model: onnx.ModelProto, sizes: Mapping[str, int], origin: Origin, remarks: Remarks
) -> list[Workload]:
    shapes = Shapes(model, sizes)
    layers = []
    skipped: Counter[str] = Counter()
    lost: defaultdict[str, list[str]] = defaultdict(list)
    for index, node in enumerate(model.graph.node):
        name = " ".join("".join(filter(str.isprintable, str(node.name))).split()) or f"{node.op_type}_{index}"
        try:
            layer = _layer(node, name, shapes)
        except InputError as error:
            layer = None
            lost[f"{node.op_type} is skipped, and its MACs are not counted: {error.message}"].append(name)
        if layer is None:
            skipped[str(node.op_type)] += 1
        else:
            with placed(origin):
                layers.append(check_limits(layer))
    _report(skipped, lost, origin, remarks)
    if not layers:
        why = next(iter(lost), f"its nodes are {', '.join(skipped)}")
        raise InputError(f"the model has no convolution or matrix product that can be read; {why}", origin)
    return layers


def _layer(node: onnx.NodeProto, name: str, shapes: Shapes) -> Workload | None:
    """`None` for a node with no MACs. Raises for one whose MACs cannot be modelled."""
    if node.op_type not in OPERATORS or not (is_standard(node) or node.domain == "com.microsoft"):
        if _computes(node) or not (is_standard(node) or node.domain == "com.microsoft"):
            raise InputError("the operator is not modelled")
        return None
    build, operands = OPERATORS[node.op_type]
    if node.op_type == "Einsum" and len(node.input) == 1:
        return None
    names = [name for index, name in enumerate(node.input) if operands is None or index in operands]
    wanted = [shapes.of(name) for name in (*names, *node.output[:1])]
    known = [shape for shape in wanted if shape is not None]
    if len(known) < len(wanted):
        raise InputError("its shapes are unknown" + "".join(f", after {why}" for why in shapes.failures[:1]))
    if any(0 in shape for shape in known):
        return None
    try:
        return build(Operation(name, known[:-1], known[-1], attributes(node)))
    except InputError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        raise InputError("its inputs or attributes are malformed") from None


def _branches(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    return [inner for each in node.attribute for graph in (each.g, *each.graphs) for inner in graph.node]


def _computes(node: onnx.NodeProto) -> bool:
    return bool(_MULTIPLIES.search(str(node.op_type))) or any(map(_computes, _branches(node)))


def _report(skipped: Counter[str], lost: Mapping[str, list[str]], origin: Origin, remarks: Remarks) -> None:
    remarks.note(f"{origin}: an element is one word of the accelerator, whatever its type in the model.")
    if counts := ", ".join(f"{count} {kind}" for kind, count in skipped.most_common()):
        remarks.note(f"{origin}: skipped nodes: {counts}.")
    for why, names in lost.items():
        remarks.warn(f"{why} ({first_few(names)})", origin)
