"""Attention, caches and quantised widths in ONNX models.

The shapes are those that ONNX Runtime 1.32 gives, or else those that the operator's schema describes.
"""

import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_models import LLAMA, Model, llama, ones, sources

import cosa_lattice as cl
from cosa_lattice.formats.loading.load import load

FAULTS = Path(__file__).parents[1] / "faults"
NPU = FAULTS / "costs" / "npu.yaml"
MS = {"domain": "com.microsoft"}
f, ONE = ones, np.float32(1)


def u(*shape):
    return ones(*shape, kind=np.uint8)


def bits(layer):
    return [layer.tensors_called(name)[0].bits for name in ("Inputs", "Weights", "Outputs")]


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize(("batch", "tokens", "past"), [(2, 8, 0), (1, 1, 63), (3, 4, 12)])
def test_an_export_has_the_layers_and_the_graph_of_its_config(tmp_path, batch, tokens, past, fused):
    widths = {"weights": 4, "activations": 8, "cache": 6}
    export = cl.load(llama(tmp_path, batch, tokens, past, fused), bits=widths)
    config = cl.load(LLAMA, dims={"batch": batch, "tokens": tokens, "past": past}, bits=widths)

    def described(inputs):
        shapes, graph = Counter(), inputs.graph
        for layer in inputs.layers:
            shapes[layer.shape] += layer.count
        nodes = [
            (node.name, node.layer.output.words(node.layer.sizes), node.stored, sorted(node.cached))
            for node in graph.nodes
        ]
        return shapes, nodes, sources(graph), graph.tokens, graph.batch

    assert repr(described(export)[1:]).replace("/", ".") == repr(described(config)[1:])
    assert described(export)[0] == described(config)[0]
    linked = [
        [sorted(np.prod([link.size for link in edge.links]) for edge in node.edges) for node in nodes]
        for nodes in (export.graph.nodes, config.graph.nodes)
    ]
    assert linked[0] == linked[1]


def test_an_export_takes_the_cycles_of_its_config(tmp_path):
    export = cl.schedule(NPU, llama(tmp_path, 1, 1, 63, fused=False), jobs=1)
    config = cl.schedule(NPU, LLAMA, dims={"past": 63}, jobs=1)
    block = 2 * 96 * 96 + 2 * 96 * 32 + 2 * 96 * 64 + 3 * 96 * 128
    assert export.macs == config.macs == 2 * block + 96 * 160
    assert export.cycles == pytest.approx(config.cycles, rel=0.02)


def test_repeated_keys_are_read_once():
    (layer,) = load(FAULTS / "onnx" / "gqa.onnx").layers
    assert (layer.tensors_called("Weights")[0].words(layer.sizes), layer.macs) == (98_304, 294_912)


@pytest.mark.parametrize(("picks", "groups"), [([0, 0, 1, 1], 2), ([0, 1, 1, 0], 4)])
def test_heads_that_are_repeated_by_a_gather(tmp_path, picks, groups):
    m = Model()
    keys = m.Mul(m.Gather(m.input("k", 2, 4, 5), picks), ONE)
    assert load(m.save(tmp_path, m.MatMul(m.input("q", 4, 3, 4), keys))).layers[0].sizes["G"] == groups


def test_copies_that_have_come_to_differ_are_not_shared(tmp_path):
    m = Model()
    keys = m.Add(m.Tile(m.input("k", 2, 4, 5), [2, 1, 1]), f(4, 1, 1))
    assert load(m.save(tmp_path, m.MatMul(m.input("q", 4, 3, 4), keys))).layers[0].sizes["G"] == 4


def total(size):
    return [np.int32([size - 1]), np.int32(size)]


GQA = {"num_heads": 4, "kv_num_heads": 2, **MS}
MHA = {"num_heads": 2, **MS}
NEW, PAST = [f(1, 3, 64), f(1, 3, 32), f(1, 3, 32)], [f(1, 2, 7, 16)] * 2
GROWN = [(1, 3, 64), (1, 2, 10, 16), (1, 2, 10, 16)]
CASES = [
    ("Attention", [f(2, 4, 3, 8), f(2, 2, 5, 8), f(2, 2, 5, 6)], {}, (4, 6, 8, 5, 6), [(2, 4, 3, 6)]),
    ("Attention", [*NEW, None, *PAST], {"q_num_heads": 4, "kv_num_heads": 2}, (2, 6, 16, 10, 16), GROWN),
    ("GroupQueryAttention", [*NEW, *PAST, *total(10)], GQA, (2, 6, 16, 10, 16), GROWN),
    ("GroupQueryAttention", [f(1, 3, 128), None, None, *PAST, *total(10)], GQA, (2, 6, 16, 10, 16), GROWN),
    (
        "GroupQueryAttention",
        [*NEW, *PAST, *total(5)],
        GQA,
        (2, 6, 16, 5, 16),
        [(1, 3, 64), (1, 2, 7, 16), (1, 2, 7, 16)],
    ),
    (
        "GroupQueryAttention",
        [*NEW, *PAST, *total(10)],
        GQA | {"local_window_size": 4},
        (2, 6, 16, 4, 16),
        GROWN,
    ),
    ("MultiHeadAttention", [f(2, 3, 4), f(2, 5, 4), f(2, 5, 6)], MHA, (4, 3, 2, 5, 3), [(2, 3, 6)]),
    ("MultiHeadAttention", [f(2, 3, 4), f(2, 2, 5, 2), f(2, 2, 5, 2)], MHA, (4, 3, 2, 5, 2), [(2, 3, 4)]),
    ("MultiHeadAttention", [f(2, 3, 8), f(2, 5, 2, 2, 4)], MHA, (4, 3, 4, 5, 4), [(2, 3, 8)]),
    ("MultiHeadAttention", [f(2, 5, 2, 3, 4)], MHA, (4, 5, 4, 5, 4), [(2, 5, 8)]),
    (
        "MultiHeadAttention",
        [*[f(1, 3, 32)] * 3, f(96), None, None, *PAST],
        MHA,
        (2, 3, 16, 10, 16),
        [(1, 3, 32), *GROWN[1:]],
    ),
    (
        "Attention",
        [f(2, 3, 4), f(4, 14), f(14)],
        MHA | {"qkv_hidden_sizes": [4, 4, 6]},
        (4, 3, 2, 3, 3),
        [(2, 3, 6)],
    ),
    (
        "Attention",
        [f(1, 3, 8), f(8, 24), f(24), None, f(2, 1, 2, 7, 4)],
        MHA,
        (2, 3, 4, 10, 4),
        [(1, 3, 8), (2, 1, 2, 10, 4)],
    ),
    ("QAttention", [u(1, 3, 8), u(8, 24), f(24), ONE, ONE], MHA, (2, 3, 4, 3, 4), [(1, 3, 8)]),
]


@pytest.mark.parametrize(("operator", "inputs", "attributes", "sizes", "shapes"), CASES)
def test_fused_attention_is_its_products(tmp_path, operator, inputs, attributes, sizes, shapes):
    m = Model(opset=23)
    results = getattr(m, operator)(*inputs, name="a", outputs=len(shapes), **attributes)
    probes = [m.Einsum(each, ONE, equation="...,->...") for each in np.atleast_1d(results).tolist()]
    loaded = load(m.save(tmp_path, *probes))
    named = {layer.name: layer for layer in loaded.layers}
    groups, rows, channels, keys, values = sizes
    assert [named["a/scores"].sizes[each] for each in "GNCK"] == [groups, rows, channels, keys]
    assert [named["a/context"].sizes[each] for each in "GNCK"] == [groups, rows, keys, values]
    assert [tuple(layer.sizes.values()) for layer in loaded.layers[-len(shapes) :]] == shapes
    if "a/qkv" in named:
        assert named["a/qkv"].macs == math.prod(inputs[0].shape) * inputs[1].shape[1]
    assert (sources(loaded.graph)["a/softmax"], loaded.uncounted) == ([("Inputs", "a/scores")], ())


def test_attention_whose_heads_do_not_fit_is_warned_of(tmp_path):
    m = Model()
    context = m.GroupQueryAttention(*NEW, name="a", num_heads=5, kv_num_heads=2, **MS)
    loaded = load(m.save(tmp_path, m.MatMul(context, f(64, 2))))
    assert (len(loaded.layers), loaded.uncounted) == (1, ("a",))
    assert "does not suit its heads" in loaded.warnings[0]


@pytest.mark.parametrize(("width", "channels"), [(8, 16), (4, 8)])
def test_a_quantised_cache(tmp_path, width, channels):
    m = Model()
    new = [m.MatMul(m.input(name, 1, 3, 8), f(8, size)) for name, size in (("q", 64), ("k", 32), ("v", 32))]
    pasts = [m.input(name, 1, 2, 7, channels, element=TensorProto.UINT8) for name in ("a", "b")]
    results = m.GroupQueryAttention(*new, *pasts, *total(10), kv_cache_bit_width=width, outputs=3, **GQA)
    _, key, _, scores, context = load(m.save(tmp_path, *results)).layers
    assert (bits(key)[2], bits(scores)[1], bits(context)[1]) == (width,) * 3


def test_four_bit_weights_count_their_scales():
    result = cl.schedule(NPU, FAULTS / "onnx" / "int4.onnx", objective="latency", jobs=1)
    # 65,536 weights of half a byte, 2,048 scales of four, and 256 inputs and outputs, at 25.6 bytes a cycle.
    assert result.cycles == pytest.approx((32_768 + 8_192 + 512) / 25.6, rel=0.01)


def pair(m, x, zero=None):
    zero = np.int8(0) if zero is None else zero
    return m.DequantizeLinear(m.QuantizeLinear(x, ONE, zero), ONE, zero)


def int4(*shape):
    return helper.make_tensor("", TensorProto.INT4, shape, [0] * math.prod(shape))


HALVES, BLOCKS = ones(5, 2, kind=np.float16), {"K": 64, "N": 5, "block_size": 32, **MS}


@pytest.mark.parametrize(
    ("product", "expected"),
    [
        (lambda m, x: m.MatMul(m.Cast(x, to=TensorProto.FLOAT16), ones(64, 5, kind=np.float16)), [None] * 3),
        (lambda m, x: m.MatMulNBits(x, u(5, 2, 16), HALVES, bits=4, **BLOCKS), [None, 4.5, None]),
        (lambda m, x: m.MatMulNBits(x, u(5, 2, 8), HALVES, u(5, 1), bits=2, **BLOCKS), [None, 2.625, None]),
        (lambda m, x: m.MatMulBnb4(x, u(160), f(10), **BLOCKS), [None, 5, None]),
        (
            lambda m, x: m.MatMul(x, m.DequantizeLinear(int4(64, 5), f(1, 5), axis=0, block_size=64)),
            [None, 4.5, None],
        ),
        (lambda m, x: m.MatMul(x, m.Transpose(m.DequantizeLinear(u(5, 64), f(5), axis=0))), [None, 8, None]),
        (lambda m, x: m.MatMul(x, m.Mul(m.Cast(u(64, 5), to=1), f(5))), [None, 8, None]),
        (lambda m, x: pair(m, m.Relu(m.MatMul(pair(m, x, np.int16(0)), pair(m, f(64, 5))))), [16, 8, 8]),
        (lambda m, x: m.MatMulInteger(m.DynamicQuantizeLinear(x, outputs=3)[0], u(64, 5)), [8, 8, None]),
        (lambda m, x: m.DynamicQuantizeMatMul(x, u(64, 5), ONE, **MS), [None, 8, None]),
        (
            lambda m, x: m.QLinearMatMul(m.QuantizeLinear(x, ONE), ONE, u(), u(64, 5), ONE, u(), ONE, u()),
            [8, 8, 8],
        ),
    ],
)
def test_widths(tmp_path, product, expected):
    m = Model(opset=21)
    loaded = load(m.save(tmp_path, product(m, m.input("x", 3, 64))))
    assert bits(loaded.layers[0]) == bits(loaded.graph.nodes[0].layer) == expected
    assert any(("quantised" if any(expected) else "an element is one word") in note for note in loaded.notes)


def test_a_result_that_is_also_read_as_floats_is_not_narrowed(tmp_path):
    m = Model()
    a = m.MatMul(m.input("x", 3, 8), f(8, 8))
    layers = load(m.save(tmp_path, m.MatMul(pair(m, a), f(8, 8)), m.MatMul(a, f(8, 8)))).layers
    assert [bits(layer) for layer in layers] == [[None] * 3, [8, None, None], [None] * 3]


def test_fused_quantised_projections(tmp_path):
    m, weights = Model(), [u(5, 2, 16), HALVES, None]
    x = m.input("x", 1, 3, 64)
    gated = m.MatMulNBitsMlp(x, None, f(64), *weights, *weights, name="mlp", **BLOCKS)
    qkv = m.MatMulNBitsQkv(x, None, f(64), *weights * 3, name="a", outputs=3, K=64, Nq=5, Nkv=5, **MS)
    loaded = load(m.save(tmp_path, gated, *qkv))
    assert [(layer.macs, bits(layer)[1]) for layer in loaded.layers] == [(3 * 64 * 5, 4.5)] * 5
    assert sources(loaded.graph)["mlp/up"] == [("Inputs", "x"), ("Outputs", "mlp/gate")]
