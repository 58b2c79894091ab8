"""The outputs of the operators that have no plain equivalent, and that ONNX does not infer rightly itself."""

from __future__ import annotations

from collections.abc import Callable

from onnx import TensorProto

from cosa_lattice.formats.onnx.einsum import read_equation
from cosa_lattice.formats.onnx.nodes import UNKNOWN, Node, Value

Rule = Callable[[Node], list[Value]]
"""Gives a node's first outputs. Any that follow them are unknown."""


def _einsum(node: Node) -> list[Value]:
    """ONNX gives an index the size that it first meets, even where that is a 1 that is broadcast."""
    equation = read_equation(node)
    return [Value.of_shape([equation.sizes[index] for index in equation.output], node.input(0).element)]


def _as_input(node: Node) -> Value:
    return Value(node.input(0).type)


def _with_width(node: Node, width: int, element: int | None = None) -> list[Value]:
    return [Value.of_shape([*node.shape(0)[:-1], width], element or node.input(0).element)]


def _embedding(node: Node) -> list[Value]:
    element = TensorProto.FLOAT if node.operator.startswith("Q") else node.input(2).element
    output = Value.of_shape([*node.shape(0), node.shape(2)[1]], element)
    return [output, Value.of_shape(node.shape(0)[:1], TensorProto.INT32), output]


def _quantised_gather(node: Node) -> list[Value]:
    """In a table of bytes, each byte of the last axis holds several elements."""
    table = list(node.shape(0))
    if node.input(0).element == TensorProto.UINT8:
        table[-1] *= 8 // node.get("bits", 4)
    axis = node.get("gather_axis", 0) % len(table)
    return [Value.of_shape([*table[:axis], *node.shape(1), *table[axis + 1 :]], node.input(2).element)]


def _expand_dims(node: Node) -> list[Value]:
    if (axes := node.input(1).numbers) is None:
        return []
    shape = list(node.shape(0))
    shape.insert(axes[0] % (len(shape) + 1), 1)
    return [Value.of_shape(shape, node.input(0).element)]


def _pad(node: Node) -> list[Value]:
    if (pads := node.input(1).numbers) is None:
        return []
    shape = node.shape(0)
    sizes = [size + sum(pads[axis :: len(shape)]) for axis, size in enumerate(shape)]
    return [Value.of_shape(sizes, node.input(0).element)]


def _projected_attention(node: Node) -> list[Value]:
    widths = node.get("qkv_hidden_sizes") or [node.shape(1)[1] // 3]
    return _with_width(node, widths[-1], node.input(3 if node.operator == "QAttention" else 0).element)


def _multi_head_attention(node: Node) -> list[Value]:
    """The heads of the values may be an axis of their own, or packed with those of the keys or queries."""
    query, heads = node.shape(0), node.get("num_heads")
    if len(query) == 5:
        width = heads * query[-1]
    elif node.given(2):
        width = node.shape(2)[-1] * (heads if len(node.shape(2)) == 4 else 1)
    else:
        width = query[-1] if node.given(1) else query[-1] // 3
    return [Value.of_shape([*query[:2], width], node.input(0).element)]


def _group_query_attention(node: Node) -> list[Value]:
    """Without keys, the first input holds the heads of queries, keys and values side by side."""
    width, heads = node.shape(0)[-1], node.get("num_heads")
    return _with_width(
        node, width if node.given(1) else width * heads // (heads + 2 * node.get("kv_num_heads"))
    )


def _quantised_lstm(node: Node) -> list[Value]:
    (steps, batch, _), directions, hidden = node.shape(0), node.shape(1)[0], node.get("hidden_size")
    state = Value.of_shape([directions, batch, hidden])
    return [Value.of_shape([steps, directions, batch, hidden]), state, state]


def _in_runtime(rules: dict[str, Rule]) -> dict[str, Rule]:
    return {f"com.microsoft.{name}": rule for names, rule in rules.items() for name in names.split()}


WITHOUT_MACS: dict[str, Rule] = _in_runtime(
    {
        "SkipLayerNormalization SkipSimplifiedLayerNormalization": lambda node: [
            _as_input(node),
            UNKNOWN,
            UNKNOWN,
            _as_input(node),
        ],
        "SkipGroupNorm": lambda node: [_as_input(node), _as_input(node)],
        "GemmaRotaryEmbedding": lambda node: [Value(node.input(index).type) for index in (1, 3)],
        "BiasSplitGelu": lambda node: _with_width(node, node.shape(0)[-1] // 2),
        "SwiGLU": lambda node: _with_width(node, node.shape(0)[-1] // (1 if node.given(1) else 2)),
        "Pad": _pad,
        "GatherND": lambda node: [
            Value.of_shape([*node.shape(1)[:-1], *node.shape(0)[node.shape(1)[-1] :]], node.input(0).element)
        ],
        "CropAndResize MurmurHash3 NGramRepeatBlock Range RelativePositionBias": lambda node: [],
        "RemovePadding RestorePadding Tokenizer UnfoldTensor Unique": lambda node: [],
        "EmbedLayerNormalization QEmbedLayerNormalization": _embedding,
        "GatherBlockQuantized": _quantised_gather,
        "ExpandDims": _expand_dims,
        "TorchEmbedding": lambda node: [
            Value.of_shape([*node.shape(1), node.shape(0)[1]], node.input(0).element)
        ],
    }
)
"""The rules of operators that have no multiply-accumulates, by their full names."""

RULES: dict[str, Rule] = {
    "Einsum": _einsum,
    **WITHOUT_MACS,
    # These shapes keep the layers that follow, also where the node's own MACs are not counted.
    **_in_runtime(
        {
            "Attention QAttention DecoderMaskedSelfAttention PackedAttention": _projected_attention,
            "MultiHeadAttention DecoderMaskedMultiHeadAttention": _multi_head_attention,
            "GroupQueryAttention SparseAttention PagedAttention": _group_query_attention,
            "MoE QMoE LongformerAttention GatedAdd": lambda node: [_as_input(node)],
            "DynamicQuantizeLSTM": _quantised_lstm,
        }
    ),
}
"""Every rule, by its operator's full name."""
