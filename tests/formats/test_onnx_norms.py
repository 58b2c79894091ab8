"""No link of an ONNX model crosses an axis that a statistic is taken over."""

import numpy as np
import pytest
from onnx_models import Model, ones, sources

from cosa_lattice.formats.loading.load import load

MS = {"domain": "com.microsoft"}


def linked(graph, name):
    """For each edge of a node, the size of what is linked in each axis of the source."""
    node = next(node for node in graph.nodes if node.name == name)
    return [{link.source_axis: link.size for link in edge.links} for edge in node.edges]


def group_norm(m, x):
    grouped = m.InstanceNormalization(m.Reshape(x, [2, 3, -1]), ones(3), ones(3))
    return m.Reshape(grouped, [2, 6, 5, 7])


def group_norm_with_channels_last(m, x):
    normed = m.GroupNorm(m.Transpose(x, perm=[0, 2, 3, 1]), ones(6), ones(6), groups=3, activation=0, **MS)
    return m.Transpose(normed, perm=[0, 3, 1, 2])


def softmax(m, x):
    terms = m.Exp(x)
    return m.Mul(terms, m.Reciprocal(m.ReduceSum(terms, [1])))


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        (lambda m, x: m.BatchNormalization(x, *[ones(6)] * 4), {0: 2, 1: 6, 2: 5, 3: 7}),
        (lambda m, x: m.BatchNormalization(x, *[ones(6)] * 4, training_mode=1, outputs=3)[0], {1: 6}),
        (lambda m, x: m.InstanceNormalization(x, ones(6), ones(6)), {0: 2, 1: 6}),
        (lambda m, x: m.GroupNormalization(x, ones(6), ones(6), num_groups=3), {0: 2, 1: 3}),
        (group_norm, {0: 2, 1: 3}),
        (group_norm_with_channels_last, {0: 2, 1: 3}),
        (lambda m, x: m.LayerNormalization(x, ones(7)), {0: 2, 1: 6, 2: 5}),
        (lambda m, x: m.LayerNormalization(x, ones(6, 5, 7), axis=1), {0: 2}),
        (lambda m, x: m.RMSNormalization(x, ones(5, 7), axis=-2), {0: 2, 1: 6}),
        (lambda m, x: m.SimplifiedLayerNormalization(x, ones(7)), {0: 2, 1: 6, 2: 5}),
        (lambda m, x: m.LpNormalization(x, axis=1), {0: 2, 2: 5, 3: 7}),
        (lambda m, x: m.LRN(x, size=3), {0: 2, 2: 5, 3: 7}),
        (lambda m, x: m.MeanVarianceNormalization(x), {1: 6}),
        (lambda m, x: m.Mul(x, m.Sigmoid(m.ReduceMean(x, [2, 3]))), {0: 2, 1: 6}),
        (lambda m, x: m.Div(x, m.Unsqueeze(m.ReduceL2(x, [2], keepdims=0), [2])), {0: 2, 1: 6, 3: 7}),
        (lambda m, x: m.Sub(x, m.ReduceMax(m.ReduceMax(x, [3]), [0])), {1: 6, 2: 5}),
        (lambda m, x: m.Sub(x, m.ReduceMax(x)), {}),
        (softmax, {0: 2, 2: 5, 3: 7}),
        (lambda m, x: m.TopK(x, np.int64([7]), outputs=2)[0], {}),
    ],
)
def test_what_stays_linked_of_2_images_by_6_channels_by_5_by_7(tmp_path, between, expected):
    m = Model(23)
    a = m.Conv(m.input("x", 2, 4, 5, 7), ones(6, 4, 1, 1), name="a")
    graph = load(m.save(tmp_path, m.Conv(between(m, a), ones(4, 6, 1, 1), name="b"))).graph
    assert sources(graph)["b"] == [("Inputs", "a")]
    assert linked(graph, "b") == [expected]


def test_the_sum_before_a_norm_keeps_its_links(tmp_path):
    m = Model()
    x = m.input("x", 1, 6, 8)
    a = m.MatMul(x, ones(8, 8), name="a")
    normed, _, _, total = m.SkipLayerNormalization(a, x, ones(8), outputs=4, **MS)
    graph = load(m.save(tmp_path, m.Add(m.MatMul(normed, ones(8, 8), name="b"), total))).graph
    assert sources(graph)["b"] == [("Inputs", "a"), ("Outputs", "a")]
    assert linked(graph, "b") == [{0: 6}, {0: 6, 1: 8}]
