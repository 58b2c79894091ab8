from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from reading import assert_reads_back, refusal

from cosa_lattice.formats.loading.load import load

node = helper.make_node


def save_model(
    folder, nodes, inputs, constants=(), element=TensorProto.FLOAT, opset=17, functions=(), **saving
):
    values = [helper.make_tensor_value_info(name, element, shape) for name, shape in inputs.items()]
    weights = [numpy_helper.from_array(np.asarray(value), name) for name, value in dict(constants).items()]
    graph = helper.make_graph(nodes, "g", values, [helper.make_empty_tensor_value_info("y")], weights)
    opsets = [helper.make_opsetid(domain, 1 if domain else opset) for domain in ("", "com.microsoft", "mine")]
    onnx.save(
        helper.make_model(graph, opset_imports=opsets, functions=functions), folder / "m.onnx", **saving
    )
    return folder / "m.onnx"


def one_layer(folder, operator, *shapes, **attributes):
    inputs = {f"x{index}": shape for index, shape in enumerate(shapes)}
    (layer,) = load(save_model(folder, [node(operator, inputs, ["y"], **attributes)], inputs)).layers
    return layer


def words(layer):
    return {tensor.name: tensor.words(layer.sizes) for tensor in layer.tensors}


@pytest.mark.parametrize(
    ("name", "macs"), [("resnet50", 4_089_184_256), ("densenet121", 2_834_161_664), ("vgg19", 19_632_062_464)]
)
def test_the_models_that_ship_with_onnx(name, macs):
    inputs = load(Path(onnx.__file__).parent / "backend/test/data/light" / f"light_{name}.onnx")
    assert (sum(layer.macs for layer in inputs.layers), inputs.warnings) == (macs, ())
    assert any("skipped nodes" in note and "Relu" in note for note in inputs.notes)


def test_f9_a_batched_matmul(tmp_path):
    assert one_layer(tmp_path, "MatMul", [12, 128, 64], [12, 64, 128]).macs == 12_582_912


def test_f10_height_and_width_stay_apart(tmp_path):
    layer = one_layer(tmp_path, "Conv", [1, 1, 10, 12], [1, 1, 3, 3])
    assert (layer.sizes["Q"], layer.sizes["P"]) == (8, 10)


@pytest.mark.parametrize(
    ("operator", "left", "right", "attributes", "macs", "outputs"),
    [
        ("Conv", [2, 3, 11], [4, 3, 3], {"strides": [2]}, 2 * 4 * 5 * 9, 2 * 4 * 5),
        (
            "Conv",
            [1, 4, 9, 7],
            [6, 2, 3, 2],
            {"group": 2, "strides": [3, 1], "dilations": [1, 2]},
            90 * 12,
            90,
        ),
        ("Conv", [1, 2, 4, 5, 6], [3, 2, 2, 3, 4], {}, 81 * 48, 81),
        ("ConvTranspose", [1, 4, 5, 3], [4, 3, 3, 2], {"group": 2, "strides": [2, 2]}, 60 * 18, 6 * 11 * 6),
        ("Gemm", [5, 2], [3, 5], {"transA": 1, "transB": 1}, 30, 6),
        ("MatMul", [7, 1, 4, 2, 5], [6, 4, 5, 3], {}, 7 * 6 * 4 * 30, 7 * 6 * 4 * 6),
        ("MatMul", [5], [4, 5, 3], {}, 60, 12),
        ("MatMul", [2, 5], [5], {}, 10, 2),
        ("Einsum", [4, 2, 5], [4, 3, 5], {"equation": "bqd, bkd -> bqk"}, 120, 24),
        ("Einsum", [7, 4, 2, 5], [7, 1, 5, 3], {"equation": "...ij,...jk->...ik"}, 28 * 30, 28 * 6),
        ("Einsum", [2, 5], [5, 3], {"equation": "ij,jk"}, 30, 6),
    ],
)
def test_operators_whose_weights_are_not_initializers(
    tmp_path, operator, left, right, attributes, macs, outputs
):
    layer = one_layer(tmp_path, operator, left, right, **attributes)
    assert layer.macs == macs
    assert words(layer) == {"Inputs": np.prod(left), "Weights": np.prod(right), "Outputs": outputs}
    assert_reads_back(load(layer), tmp_path)


@pytest.mark.parametrize("padding", [{"pads": [1, 1, 1, 1]}, {"auto_pad": "SAME_UPPER"}])
def test_padding_counts_towards_the_output(tmp_path, padding):
    layer = one_layer(tmp_path, "Conv", [1, 1, 8, 6], [1, 1, 3, 3], strides=[2, 2], **padding)
    assert (layer.sizes["Q"], layer.sizes["P"]) == (4, 3)


@pytest.mark.parametrize(
    ("operator", "inputs", "domain", "shape", "macs"),
    [
        ("QLinearConv", "xszwszsz", "", [1, 1, 4, 4], 16),
        ("ConvInteger", "xw", "", [1, 1, 4, 4], 16),
        ("QLinearMatMul", "xszwszsz", "", [1, 1, 3, 2], 12),
        ("MatMulInteger", "xw", "", [1, 1, 3, 2], 12),
        ("MatMulIntegerToFloat", "xwss", "com.microsoft", [1, 1, 3, 2], 12),
    ],
)
def test_quantised_forms(tmp_path, operator, inputs, domain, shape, macs):
    constants = {"s": np.float32(1), "z": np.uint8(0), "w": np.ones((1, 1, 2, 2), np.uint8)}
    nodes = [
        node(operator, list(inputs), ["y"], domain=domain, strides=[2, 2] if "Conv" in operator else None)
    ]
    path = save_model(tmp_path, nodes, {"x": shape}, constants, TensorProto.UINT8)
    assert [layer.macs for layer in load(path).layers] == [macs]


def test_f8_symbolic_sizes_are_set_and_followed_through_computed_shapes(tmp_path):
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Div", ["shape", "divisors"], ["divided"]),
        node("Concat", ["divided", "two"], ["target"], axis=0),
        node("Reshape", ["x", "target"], ["heads"]),
        node("MatMul", ["heads", "w"], ["y"]),
    ]
    constants = {"divisors": [1, 1, 2], "two": [2], "w": np.ones((2, 3), np.float32)}
    path = save_model(tmp_path, nodes, {"x": ["batch", "tokens", 8]}, constants, opset=11)
    assumed, given = load(path, dims={"tokens": 5}), load(path, dims={"tokens": 5, "batch": 7})
    assert (assumed.layers[0].macs, given.layers[0].macs) == (5 * 8 * 3, 7 * 5 * 8 * 3)
    assert all(words in " ".join(assumed.notes) for words in ("batch=1 is assumed", "tokens=5"))
    assert "--dim tokens=N" in refusal(path).message
    assert "Did you mean batch?" in refusal(path, dims={"tokens": 5, "bacth": 2}).message


def test_external_weights_are_not_needed(tmp_path):
    nodes, weights = [node("MatMul", ["x", "w"], ["y"])], {"w": np.ones((4, 3), np.float32)}
    path = save_model(
        tmp_path, nodes, {"x": [2, 4]}, weights, save_as_external_data=True, location="w", size_threshold=0
    )
    (tmp_path / "w").unlink()
    assert load(path).layers[0].macs == 24


def test_local_functions_are_expanded(tmp_path):
    body = [node("MatMul", ["a", "a"], ["b"])]
    square = helper.make_function("mine", "Square", ["a"], ["b"], body, [helper.make_opsetid("", 17)])
    path = save_model(
        tmp_path, [node("Square", ["x"], ["y"], domain="mine")], {"x": [3, 3]}, functions=[square]
    )
    assert load(path).layers[0].macs == 27


def test_f11_skipped_nodes_that_compute_are_listed(tmp_path):
    branch = helper.make_graph(
        [node("MatMul", ["x", "x"], ["z"])], "b", [], [helper.make_empty_tensor_value_info("z")]
    )
    nodes = [
        node("MatMul", ["x", "x"], ["y"]),
        node("LSTM", ["x", "x", "x"], ["memory"], "recurrent", hidden_size=1),
        node("If", ["yes"], ["either"], "choice", then_branch=branch, else_branch=branch),
        node("Magic", ["x"], ["unknown"], "custom", domain="mine"),
        node("MatMul", ["unknown", "x"], ["lost"], "downstream"),
    ]
    inputs = load(save_model(tmp_path, nodes, {"x": [2, 2], "yes": []}))
    assert len(inputs.layers) == 1
    assert [warning.split("(")[-1] for warning in inputs.warnings] == [
        "recurrent)",
        "choice)",
        "custom)",
        "downstream)",
    ]
    assert inputs.uncounted == ("recurrent", "choice", "custom", "downstream")
    assert "after Magic custom" in inputs.warnings[-1]


def test_files_with_nothing_to_schedule(tmp_path):
    assert (
        "its nodes are Relu"
        in refusal(save_model(tmp_path, [node("Relu", ["x"], ["y"])], {"x": [2]})).message
    )
    (tmp_path / "m.onnx").write_text("version https://git-lfs")
    assert "not an ONNX model" in refusal(tmp_path / "m.onnx").message
