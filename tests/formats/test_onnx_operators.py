"""The MACs and output shapes of single operators.

The shapes are those that ONNX Runtime 1.32 gives, or else those that the operator's schema describes.
"""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from cosa_lattice.formats.loading.load import load

S, Z = np.float32(1), np.uint8(0)
MS, NHWC = "com.microsoft.", "com.ms.internal.nhwc."


def f(*shape):
    return np.ones(shape, np.float32)


def u(*shape):
    return np.ones(shape, np.uint8)


def i(*values):
    return np.array(values, np.int64)


def read(folder, operator, inputs, attributes):
    """The operator, and then a product whose sizes are those of its output."""
    domain, _, name = operator.rpartition(".")
    names = ["" if value is None else f"x{index}" for index, value in enumerate(inputs)]
    nodes = [
        helper.make_node(name, names, ["r"], "tested", domain=domain, **attributes),
        helper.make_node("Einsum", ["r", "r"], ["y"], "probe", equation="...,..."),
    ]
    constants = [numpy_helper.from_array(np.asarray(x), n) for n, x in zip(names, inputs, strict=True) if n]
    graph = helper.make_graph(nodes, "g", [], [helper.make_empty_tensor_value_info("y")], constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)]), folder / "m.onnx")
    loaded = load(folder / "m.onnx")
    *layers, probe = loaded.layers
    assert probe.name == "probe"
    return sum(layer.macs * layer.count for layer in layers), list(probe.sizes.values()), loaded.uncounted


WINDOW = {"kernel_shape": [2, 2], "strides": [2, 2]}
BLOCKS = {"K": 32, "N": 5, "block_size": 32}


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "macs", "shape"),
    [
        ("DeformConv", [f(1, 2, 4, 5), f(3, 2, 2, 2), f(1, 8, 3, 4)], {}, 36 * 8, [1, 3, 3, 4]),
        (
            "ConvTranspose",
            [f(1, 2, 4, 3), f(2, 3, 4, 1)],
            {"strides": [3, 1], "auto_pad": "SAME_LOWER", "output_padding": [1, 0]},
            24 * 12,
            [1, 3, 12, 3],
        ),
        ("Einsum", [f(1, 2, 4), f(3, 4, 5)], {"equation": "bij,bjk->bik"}, 120, [3, 2, 5]),
        ("RNN", [f(2, 5, 3), f(1, 4, 3), f(1, 4, 4)], {"hidden_size": 4, "layout": 1}, 10 * 28, [2, 5, 1, 4]),
        ("GRU", [f(5, 2, 3), f(1, 12, 3), f(1, 12, 4)], {"hidden_size": 4}, 10 * 84, [5, 1, 2, 4]),
        (
            "LSTM",
            [f(5, 2, 3), f(2, 16, 3), f(2, 16, 4)],
            {"hidden_size": 4, "direction": "bidirectional"},
            10 * 224,
            [5, 2, 2, 4],
        ),
        (
            MS + "DynamicQuantizeLSTM",
            [f(5, 2, 3), u(1, 3, 16), u(1, 4, 16)],
            {"hidden_size": 4},
            1120,
            [5, 1, 2, 4],
        ),
        (
            MS + "QLinearConv",
            [u(1, 4, 5, 2), S, Z, u(3, 2, 2, 2), S, Z, S, Z],
            {"channels_last": 1},
            288,
            [1, 3, 4, 3],
        ),
        (MS + "NhwcConv", [f(1, 4, 6, 2), f(7, 3, 1, 2)], {}, 84 * 6, [1, 2, 6, 7]),
        (MS + "NhwcFusedConv", [f(1, 4, 6, 2), f(7, 2, 3, 1)], {}, 84 * 6, [1, 2, 6, 7]),
        (NHWC + "Conv", [f(1, 4, 6, 2), f(7, 2, 3, 1)], {}, 84 * 6, [1, 2, 6, 7]),
        (
            MS + "ConvTransposeWithDynamicPads",
            [f(1, 2, 5, 5), f(2, 3, 3, 3), i(1, 0, 1, 2)],
            {"strides": [2, 2]},
            50 * 27,
            [1, 3, 9, 9],
        ),
        (MS + "QGemm", [u(2, 3), S, Z, u(4, 3), S, Z], {"transB": 1}, 24, [2, 4]),
        (
            MS + "FusedMatMul",
            [f(5, 2, 3, 4), f(2, 3, 5, 6)],
            {"transA": 1, "transBatchA": 1},
            720,
            [2, 3, 4, 6],
        ),
        (MS + "FusedMatMul", [f(5), f(3, 5)], {"transA": 1, "transB": 1}, 15, [3]),
        (MS + "GemmFastGelu", [f(2, 3, 4), f(4, 5)], {}, 120, [2, 3, 5]),
        (MS + "MatMulNBits", [f(2, 3, 32), u(5, 1, 16), f(5, 1)], BLOCKS, 960, [2, 3, 5]),
        (MS + "MatMulBnb4", [f(2, 32), u(80), f(5)], BLOCKS, 320, [2, 5]),
        (MS + "MatMulBnb4", [f(2, 5), u(80), f(5)], BLOCKS | {"transB": 0}, 320, [2, 32]),
        (MS + "MatMulFpQ4", [f(2, 32), u(100), i(32, 5)], {}, 320, [2, 5]),
        (MS + "MatMulBlockQuantizedFp4Weight", [f(2, 32), u(5, 16), u(5, 2), S], {}, 320, [2, 5]),
        ("Resize", [f(1, 1, 60, 3), None, np.float32([1, 1, 0.7, 2])], {}, 0, [1, 1, 42, 6]),
        ("MaxPool", [f(1, 1, 5, 5)], WINDOW | {"ceil_mode": 1, "pads": [1] * 4}, 0, [1, 1, 3, 3]),
        (
            MS + "QLinearAveragePool",
            [u(1, 4, 6, 5), S, Z, S, Z],
            WINDOW | {"channels_last": 1},
            0,
            [1, 2, 3, 5],
        ),
        (MS + "NhwcMaxPool", [u(1, 4, 6, 5)], WINDOW, 0, [1, 2, 3, 5]),
        (MS + "QLinearWhere", [u(2, 1) > 0, u(1, 3), S, Z, u(4, 1, 1), S, Z, S, Z], {}, 0, [4, 2, 3]),
        (MS + "QLinearReduceMean", [u(2, 3, 4), S, Z, S, Z], {"axes": [1], "keepdims": 0}, 0, [2, 4]),
        (MS + "GatherBlockQuantized", [u(9, 16), i(1, 2, 3), f(9, 1)], {"block_size": 32}, 0, [3, 32]),
        (MS + "EmbedLayerNormalization", [u(2, 3).astype("i4"), None, f(9, 4), f(9, 4)], {}, 0, [2, 3, 4]),
        (MS + "ExpandDims", [f(2, 3), np.int32(-1)], {}, 0, [2, 3, 1]),
        (MS + "Pad", [f(2, 3), i(1, 2, 3, 4)], {}, 0, [6, 9]),
        (MS + "BiasSplitGelu", [f(1, 2, 6), f(6)], {}, 0, [1, 2, 3]),
    ],
)
def test_an_operator_s_macs_and_output(tmp_path, operator, inputs, attributes, macs, shape):
    assert read(tmp_path, operator, inputs, attributes) == (macs, shape, ())


@pytest.mark.parametrize(
    ("operator", "inputs", "attributes", "shape"),
    [
        (MS + "Attention", [f(2, 3, 4), f(4, 14), f(14)], {"qkv_hidden_sizes": [4, 4, 6]}, [2, 3, 6]),
        (MS + "SparseAttention", [f(1, 3, 64)], {"num_heads": 4, "kv_num_heads": 2}, [1, 3, 32]),
        (MS + "MoE", [f(3, 4), f(3, 2), f(2, 4, 8), None, f(2, 8, 4)], {}, [3, 4]),
        ("DFT", [f(1, 8, 1)], {}, [1, 8, 2]),
        ("Det", [f(2, 3, 3)], {}, [2]),
        ("Conv", [f(1, 1, 5, 5), f(1, 1, 3, 3)], {"kernel_shape": [2, 2]}, [1, 1, 4, 4]),
    ],
)
def test_an_uncounted_node_keeps_the_layers_after_it(tmp_path, operator, inputs, attributes, shape):
    assert read(tmp_path, operator, inputs, attributes) == (0, shape, ("tested",))
