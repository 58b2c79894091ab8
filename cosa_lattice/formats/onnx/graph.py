"""The layers of an ONNX graph, and an account of the nodes that are not layers."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping

import onnx
import onnx.inliner

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.layers import check_limits
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import first_few
from cosa_lattice.formats.common.tree import errors_at
from cosa_lattice.formats.onnx.operators import OPERATORS, Operation
from cosa_lattice.formats.onnx.parsing import subgraph_nodes
from cosa_lattice.formats.onnx.shapes import ShapeInference, attributes, is_standard
from cosa_lattice.scheduling.data.workload import Workload

_MULTIPLIES = re.compile("Conv|MatMul|Gemm|Einsum|Attention|LSTM|GRU|RNN|DFT|STFT|MoE")


def read_layers(
    model: onnx.ModelProto, sizes: Mapping[str, int], origin: Origin, remarks: Remarks
) -> list[Workload]:
    """A layer for each node that multiplies. `sizes` are those of the model's symbolic axes."""
    shapes = ShapeInference(model, sizes)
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
            with errors_at(origin):
                layers.append(check_limits(layer))
    _report(skipped, lost, origin, remarks)
    if not layers:
        why = next(iter(lost), f"its nodes are {', '.join(skipped)}")
        raise InputError(f"the model has no convolution or matrix product that can be read; {why}", origin)
    return layers


def _layer(node: onnx.NodeProto, name: str, shapes: ShapeInference) -> Workload | None:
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


def _computes(node: onnx.NodeProto) -> bool:
    return bool(_MULTIPLIES.search(str(node.op_type))) or any(map(_computes, subgraph_nodes(node)))


def _report(skipped: Counter[str], lost: Mapping[str, list[str]], origin: Origin, remarks: Remarks) -> None:
    remarks.note(f"{origin}: an element is one word of the accelerator, whatever its type in the model.")
    if counts := ", ".join(f"{count} {kind}" for kind, count in skipped.most_common()):
        remarks.note(f"{origin}: skipped nodes: {counts}.")
    for why, names in lost.items():
        remarks.warn(f"{why} ({first_few(names)})", origin)
