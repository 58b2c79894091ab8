"""The nodes and edges of ONNX models, and the names of their layers."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import TensorProto
from onnx_models import Model, ones, sources

import cosa_lattice as cl
from cosa_lattice.formats.loading.load import load
from cosa_lattice.formats.onnx import tracing

MS = {"domain": "com.microsoft"}


def conv(m, x, name, channels=4, side=1, **attributes):
    return m.Conv(x, ones(4, channels, side, side), name=name, **attributes)


def links(graph, name, place=0):
    return sorted(map(tuple, next(node for node in graph.nodes if node.name == name).edges[place].links))


@pytest.mark.parametrize(("name", "pools", "adds"), [("resnet50", 2, 16), ("vgg19", 5, 0)])
def test_the_models_that_ship_with_onnx(name, pools, adds):
    graph = load(Path(onnx.__file__).parent / "backend/test/data/light" / f"light_{name}.onnx").graph
    operations = [node.layer.operation for node in graph.nodes if not node.layer.macs]
    assert operations == ["pool"] * pools + ["softmax"]
    assert sum(edge.tensor == "Outputs" for node in graph.nodes for edge in node.edges) == adds
    assert all(node.edges and all(edge.links for edge in node.edges) for node in graph.nodes)


def test_a_residual_add_joins_the_later_producer(tmp_path):
    m = Model()
    a = m.Relu(conv(m, m.input("x", 1, 4, 6, 8), "a"))
    total = m.Relu(m.Add(conv(m, a, "b", side=3, pads=[1] * 4), a))
    graph = load(m.save(tmp_path, m.MaxPool(total, kernel_shape=[2, 2], strides=[2, 2], name="pool"))).graph
    assert sources(graph) == {
        "a": [("Inputs", "x")],
        "b": [("Inputs", "a"), ("Outputs", "a")],
        "pool": [("Inputs", "b")],
    }
    # An output has its height before its width, and a convolution's input has them the other way round.
    assert links(graph, "b") == [(1, 1, 1, 1, 4), (2, 1, 3, 1, 6), (3, 1, 2, 1, 8)]
    assert links(graph, "b", 1) == links(graph, "pool") == [(1, 1, 1, 1, 4), (2, 1, 2, 1, 6), (3, 1, 3, 1, 8)]
    assert graph.nodes[-1].layer.sizes == {"N": 1, "K": 4, "Q": 3, "P": 4, "S": 2, "R": 2}


def test_an_add_is_a_node_where_the_later_result_is_needed_too(tmp_path):
    m = Model()
    a = conv(m, m.input("x", 1, 4, 6, 8), "a")
    b = conv(m, a, "b")
    graph = load(m.save(tmp_path, m.Add(a, b, name="sum"), b)).graph
    assert sources(graph)["sum"] == [("Inputs", "a"), ("Inputs2", "b")]
    assert [node.stored for node in graph.nodes] == [False, True, False]


def test_squeeze_and_excitation_keeps_its_pool_and_its_multiply(tmp_path):
    m = Model()
    a = conv(m, m.input("x", 1, 4, 6, 8), "a")
    scale = m.Sigmoid(conv(m, m.ReduceMean(a, [2, 3], name="mean"), "excite"))
    graph = load(m.save(tmp_path, conv(m, m.Mul(a, scale, name="scale"), "b"))).graph
    assert list(sources(graph)) == ["a", "mean", "excite", "scale", "b"]
    assert [each.words(graph.nodes[3].layer.sizes) for each in graph.nodes[3].layer.tensors] == [192, 4, 192]


def test_a_concatenation_is_several_edges(tmp_path):
    m = Model()
    x = m.input("x", 1, 4, 6, 8)
    both = m.Concat(conv(m, x, "a"), conv(m, x, "b"), axis=1)
    graph = load(m.save(tmp_path, conv(m, m.Mul(both, m.Sigmoid(both)), "c", channels=8))).graph
    assert sources(graph)["c"] == [("Inputs", "a"), ("Inputs", "b")]


def layer_norm(m, x):
    centred = m.Sub(x, m.ReduceMean(x, [-1]))
    return m.Div(centred, m.Sqrt(m.ReduceMean(m.Mul(centred, centred), [-1])))


def norm_by_moments(m, x):
    mean = m.ReduceMean(x, [-1])
    scale = m.Mul(m.Sqrt(m.Sub(m.ReduceMean(m.Mul(x, x), [-1]), m.Mul(mean, mean))), ones(8))
    return m.Add(m.Mul(x, scale), m.Sub(ones(8), m.Mul(mean, scale)))


def dynamic_quantisation(m, x):
    return m.DequantizeLinear(*m.DynamicQuantizeLinear(x, outputs=3))


ROWS, COLUMNS = (0, 1, 0, 1, 6), (1, 1, 1, 1, 8)


@pytest.mark.filterwarnings("ignore::cosa_lattice.InputWarning")
@pytest.mark.parametrize(
    ("between", "expected"),
    [
        (layer_norm, [ROWS]),
        (norm_by_moments, [ROWS]),
        (dynamic_quantisation, []),
        (lambda m, x: m.Mul(x, m.Add(m.Erf(x), ones())), [ROWS, COLUMNS]),
        (lambda m, x: m.BiasGelu(x, m.input("bias", 8), **MS), [ROWS, COLUMNS]),
        (lambda m, x: m.Reshape(m.Flatten(x, axis=0), m.Shape(x)), [ROWS, COLUMNS]),
        (lambda m, x: m.Add(x, m.Slice(x, [0], [1], [0])), [COLUMNS]),
        (lambda m, x: m.Pad(x, [1, 0, -1, 0]), [COLUMNS]),
        (lambda m, x: m.Slice(x, [-1], [-99], [1], [-1]), [ROWS]),
        (lambda m, x: m.CumSum(x, 0), []),
        (lambda m, x: m.GatherElements(x, np.zeros((6, 8), np.int64)), []),
    ],
)
def test_what_lies_between_two_products_folds_away(tmp_path, between, expected):
    m = Model()
    a = m.MatMul(m.input("x", 6, 8), ones(8, 8), name="a")
    graph = load(m.save(tmp_path, m.MatMul(between(m, a), ones(8, 8), name="b"))).graph
    assert sources(graph) == {"a": [("Inputs", "x")], "b": [("Inputs", "a")]}
    assert links(graph, "b") == expected


def test_an_unknown_operator_keeps_every_dependency_and_no_link(tmp_path):
    m = Model()
    x = m.input("x", 6, 8)
    unknown = m.Magic(*(m.MatMul(x, ones(8, 8), name=name) for name in "ab"), **MS)
    model = m.proto(m.MatMul(unknown, ones(8, 8), name="c"))
    model.graph.value_info.append(onnx.helper.make_tensor_value_info(unknown, TensorProto.FLOAT, [6, 8]))
    onnx.save(model, tmp_path / "m.onnx")
    edges = load(tmp_path / "m.onnx").graph.nodes[-1].edges
    assert [(edge.source, edge.links) for edge in edges] == [("a", ()), ("b", ())]


@pytest.mark.parametrize(
    ("opset", "softmax", "across"),
    [
        (13, lambda m, x: m.Softmax(x), 8),
        (13, lambda m, x: m.Softmax(x, axis=1), 3),
        (11, lambda m, x: m.Softmax(x), 24),
        (13, lambda m, x: m.Div(e := m.Exp(x), m.ReduceSum(e, [1])), 3),
    ],
)
def test_a_softmax_says_what_it_normalises_over(tmp_path, opset, softmax, across):
    m = Model(opset)
    layer = (
        load(m.save(tmp_path, softmax(m, m.MatMul(m.input("x", 2, 3, 8), ones(8, 8))))).graph.nodes[1].layer
    )
    assert (layer.operation, np.prod([layer.sizes[name] for name in layer.across])) == ("softmax", across)


@pytest.mark.parametrize(
    ("reader", "expected"),
    [
        (
            lambda m, x: conv(m, m.Pad(x, [0] * 6 + [1, 1]), "b", side=3, strides=[2, 2]),
            [(2, 3, 6), (3, 2, 8)],
        ),
        (lambda m, x: conv(m, m.Slice(x, [0], [4], [3]), "b", side=3), [(2, 3, 6)]),
        (lambda m, x: conv(m, x, "b", pads=[3, 0, 3, 0]), [(3, 2, 8)]),
        (lambda m, x: conv(m, m.Resize(x, None, np.float32([1, 1, 2, 2])), "b", side=3), []),
        (
            lambda m, x: m.NhwcConv(m.Transpose(x, perm=[0, 2, 3, 1]), ones(4, 3, 3, 4), name="b", **MS),
            [(2, 3, 6), (3, 2, 8)],
        ),
    ],
)
def test_a_window_is_linked_to_a_whole_axis_or_not_at_all(tmp_path, reader, expected):
    m = Model()
    graph = load(m.save(tmp_path, reader(m, conv(m, m.input("x", 1, 4, 6, 8), "a")))).graph
    assert links(graph, "b") == [(1, 1, 1, 1, 4), *((a, 1, b, 1, size) for a, b, size in expected)]


def test_transposed_operands_and_an_added_one(tmp_path):
    m = Model()
    a = m.MatMul(m.input("x", 6, 8), ones(8, 8), name="a")
    b = m.FusedMatMul(a, ones(6, 6), transA=1, name="b", **MS)
    graph = load(m.save(tmp_path, m.Gemm(b, ones(8, 8), a, transA=1, name="c"))).graph
    assert links(graph, "b") == [(0, 1, 1, 1, 6), (1, 1, 0, 1, 8)]
    assert links(graph, "c") == [(0, 1, 1, 1, 8), (1, 1, 0, 1, 6)]
    assert (sources(graph)["c"][1], links(graph, "c", 1)) == (("Outputs", "a"), [ROWS, COLUMNS])


def test_a_branch_passes_edges_and_a_loop_stores_what_crosses_it(tmp_path):
    text = """<ir_version: 10, opset_import: ["": 18]> g (float[2,3] x, float[3,3] w) => (float[] y) {
        yes = Constant <value = bool {1}> ()  four = Constant <value = int64 {4}> ()
        [a] a = MatMul (x, w)
        [if] b = If (yes) <then_branch = t () => (float[] r) { [b] r = MatMul (a, w) },
                           else_branch = e () => (float[] s) { s = Identity (a) }>
        [c] c = MatMul (b, w)
        [loop] d = Loop (four, yes, c) <body = l (int64 i, bool on, float[] v) => (bool go, float[] q) {
            go = Identity (on)  [p] p = MatMul (v, w)  [q] q = MatMul (p, w) }>
        [e] y = MatMul (d, w) }"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    graph = load(tmp_path / "m.onnx").graph
    assert [(node.name, node.layer.count, [edge.source for edge in node.edges]) for node in graph.nodes] == [
        ("a", 1, ["x"]),
        ("if/b", 1, ["a"]),
        ("c", 1, ["if/b"]),
        ("loop/p", 4, []),
        ("loop/q", 4, ["loop/p"]),
        ("e", 1, ["loop"]),
    ]
    assert links(graph, "c")


def test_trouble_with_the_graph_stops_only_those_who_need_it(tmp_path, monkeypatch):
    monkeypatch.setattr(tracing, "_MOST_WAYS", 0)
    m = Model()
    inputs = load(m.save(tmp_path, m.MatMul(m.input("x", 6, 8), ones(8, 8))))
    assert inputs.layers[0].macs == 384
    with pytest.raises(cl.InputError, match="edges between the model's layers cannot be read: too many"):
        inputs.graph  # noqa: B018


def test_a_layer_is_named_after_its_module_and_answers_to_its_old_name(tmp_path):
    m = Model()
    x = m.input("x", 6, 8)
    for name in ("node_linear", "node_MatMul_7", "mine"):
        x = m.MatMul(x, ones(8, 8), name=name)
        scopes = "['', 'model', 'model.layers.0', 'model.layers.0.mlp', 'linear']"
        m.nodes[-1].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    path, module = m.save(tmp_path, x), "/model/layers.0/mlp/MatMul"
    assert [layer.name for layer in load(path).layers] == [module, f"{module}_1", "mine"]
    assert [layer.name for layer in load(path, layers=["node_MatMul_7"]).layers] == [f"{module}_1"]

    result = cl.schedule("tpu", path, jobs=1)
    result.save(tmp_path / "out")
    stored = json.loads((tmp_path / "out/schedule.json").read_text())
    stored["layers"][0]["names"] = ["node_linear", "node_MatMul_7", "mine"]
    (tmp_path / "old.json").write_text(json.dumps(stored))
    assert cl.evaluate("tpu", path, tmp_path / "old.json").cycles == result.cycles


def test_a_convolution_with_a_batch_norm_in_it_is_named_after_its_weights(tmp_path):
    m = Model()
    y = m.Conv(m.input("x", 1, 4, 6, 8), m.input("layer1.0.conv1.weight", 4, 4, 1, 1), name="node_Conv_3")
    scopes = "['', 'layer1', 'layer1.0', 'layer1.0.bn1', 'batch_norm']"
    m.nodes[-1].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    assert load(m.save(tmp_path, y)).layers[0].name == "/layer1.0/conv1/Conv"
