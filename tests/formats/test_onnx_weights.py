"""Operands of ONNX models that are weights, or are made partly of constants."""

import numpy as np
import pytest
from onnx_models import Model, ones, sources

from cosa_lattice.formats.loading.load import load
from cosa_lattice.formats.native.graph_writer import to_native

BITS = {"weights": 4, "activations": 16}


def widths(layer):
    return {tensor.name: tensor.bits for tensor in layer.inputs}


def experts(m):
    x = m.input("x", 1, 8)
    choice = m.ArgMax(m.MatMul(x, ones(8, 4), name="a"), axis=1, keepdims=0)
    return m.MatMul(x, m.Gather(ones(4, 8, 32), choice, name="part"), name="b")


def modulated(m):
    style = m.Reshape(m.MatMul(m.input("z", 1, 2), ones(2, 8), name="a"), [1, 8, 1, 1])
    weights = m.Mul(ones(4, 8, 3, 3), style, name="part")
    weights = m.Div(weights, m.ReduceL2(weights, [1, 2, 3]))
    return m.Conv(m.input("x", 1, 8, 5, 5), weights, name="b")


@pytest.mark.parametrize(("model", "shape"), [(experts, (1, 8, 32)), (modulated, (4, 8, 3, 3))])
def test_weights_that_a_layer_picks_or_modulates_are_still_weights(tmp_path, model, shape):
    m = Model()
    loaded = load(m.save(tmp_path, model(m)), bits=BITS)
    assert sources(loaded.graph)["b"] == [("Inputs", "x"), ("Weights", "a"), ("Weights", "part.constant")]
    assert loaded.graph.inputs["part.constant"] == shape
    assert widths(loaded.layers[1]) == widths(loaded.graph.nodes[1].layer) == {"Weights": 4, "Inputs": 16}


def test_keys_that_follow_a_memory_have_an_edge_from_it(tmp_path):
    m = Model()
    x = m.input("x", 1, 8)
    keys = m.Concat(m.input("memory", 31, 8), m.MatMul(x, ones(8, 8), name="a"), axis=0)
    loaded = load(m.save(tmp_path, m.MatMul(x, m.Transpose(keys), name="b")), bits=BITS)
    assert sources(loaded.graph)["b"] == [("Inputs", "x"), ("Weights", "a"), ("Weights", "memory")]
    assert widths(loaded.layers[1]) == {"Weights": 16, "Inputs": 16}


def rotated(m, x):
    turned = m.Concat(m.Neg(m.Slice(x, [4], [8], [1])), m.Slice(x, [0], [4], [1]), axis=1)
    return m.Add(m.Mul(x, ones(6, 8)), m.Mul(turned, ones(6, 8)))


@pytest.mark.parametrize(
    ("between", "readers"),
    [
        (lambda m, x: m.Concat(x, ones(2, 8), axis=0), [("b", "Inputs")]),
        # The reader is no larger than its source.
        (lambda m, x: m.Concat(m.Slice(x, [0], [1], [0]), ones(2, 8), axis=0), [("b", "Inputs")]),
        (lambda m, x: m.Add(x, ones(6, 8)), [("a", "Outputs")]),
        (lambda m, x: m.Concat(x, ones(0, 8), axis=0), []),
        (lambda m, x: m.Add(x, ones(8)), []),
        (lambda m, x: m.Add(x, m.Expand(ones(8), [6, 8])), []),
        (lambda m, x: m.Softmax(m.Add(x, ones(6, 8))), []),
        (lambda m, x: m.Where(ones(6, 8, kind=bool), x, np.float32(0)), []),
        (rotated, []),
    ],
)
def test_a_constant_has_an_edge_unless_it_folds(tmp_path, between, readers):
    m = Model()
    a = m.MatMul(m.input("x", 6, 8), ones(8, 8), name="a")
    graph = load(m.save(tmp_path, m.MatMul(between(m, a), ones(8, 8), name="b"))).graph
    constants = graph.inputs.keys() - {"x"}
    edges = [(node.name, edge) for node in graph.nodes for edge in node.edges]
    assert [(name, edge.tensor) for name, edge in edges if edge.source in constants] == readers


def test_weights_on_the_left(tmp_path):
    m = Model()
    a = m.MatMul(m.Transpose(ones(8, 32)), m.input("x", 8, 2), name="a")
    path = m.save(tmp_path, m.MatMul(ones(4, 32), m.Relu(a), name="b"))
    plain = load(path)
    assert sources(plain.graph) == {"a": [("Weights", "x")], "b": [("Weights", "a")]}
    for given in (path, plain, {"graph": to_native(plain.graph, ())}):
        layers = load(given, bits=BITS).layers
        stored = [{each.words(layer.sizes): each.bits for each in layer.inputs} for layer in layers]
        assert stored == [{32 * 8: 4, 8 * 2: 16}, {4 * 32: 4, 32 * 2: 16}]
