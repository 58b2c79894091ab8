"""Links of ONNX models, against where NumPy and ONNX's reference evaluator really put each element."""

import math
import random

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from onnx_models import Model, ones

from cosa_lattice.formats.loading.load import load
from cosa_lattice.scheduling.data.graph import Elementwise, shape_of


def digit(index, shape, axis, outer, size):
    return index[axis] // (shape[axis] // (outer * size)) % size


def rearranged(m, name, array, draw):
    """One random rearrangement, as a node and on the array."""
    axis, rank = draw.randrange(array.ndim), array.ndim
    size, kind = array.shape[axis], draw.randrange(10)
    if kind < 3:
        shape, left = [], array.size
        while left > 1 and len(shape) < 3:
            shape.append(draw.choice([each for each in range(1, min(left, 24) + 1) if left % each == 0]))
            left //= shape[-1]
        return m.Reshape(name, [*shape, left]), array.reshape(*shape, left)
    if kind < 5:
        order = draw.sample(range(rank), rank)
        return m.Transpose(name, perm=order), array.transpose(order)
    if kind == 5:
        start, step = draw.randrange(size), draw.choice([1, 1, 2, 3, -1])
        end = draw.randint(start + 1, size) if step > 0 else -size - 1
        kept = np.arange(size)[start:end:step]
        return m.Slice(name, [start], [end], [axis - rank], [step]), array.take(kept, axis)
    if kind == 6 and size > 1:  # two parts change places
        cut = draw.randrange(1, size)
        parts = m.Split(name, [cut, size - cut], axis=axis, outputs=2)
        return m.Concat(*parts[::-1], axis=axis), np.roll(array, -cut, axis)
    if kind == 7:
        times = [1 + (each == axis) for each in range(rank)]
        return m.Tile(name, times), np.tile(array, times)
    if kind == 8 and rank < 5:
        shape = [*array.shape[:axis], 2, *array.shape[axis:]]
        return m.Expand(m.Unsqueeze(name, [axis]), shape), np.broadcast_to(np.expand_dims(array, axis), shape)
    picks = [draw.randrange(size) for _ in range(size)]
    return m.Gather(name, picks, axis=axis), array.take(picks, axis)


def test_every_link_through_random_rearrangements_is_true(tmp_path):
    linked = 0
    for seed in range(300):
        draw, m = random.Random(seed), Model()
        shape = [draw.choice([1, 2, 3, 4, 6, 8, 12]) for _ in range(3)]
        name, array = m.input("x", *shape), np.arange(math.prod(shape)).reshape(shape)
        for _ in range(draw.randint(1, 5)):
            name, array = rearranged(m, name, array, draw)
        (node,) = load(m.save(tmp_path, m.Einsum(name, ones(), equation="...,->..."))).graph.nodes
        (edge,) = node.edges
        origin, place = np.unravel_index(array, shape), np.indices(array.shape)
        for link in edge.links:
            at_source = digit(origin, shape, link.source_axis, link.source_outer, link.size)
            assert (at_source == digit(place, array.shape, link.axis, link.outer, link.size)).all(), seed
        linked += bool(edge.links)
    assert linked > 200


def test_a_matrix_product_counts_only_true_copies_as_shared(tmp_path):
    shared = 0
    for seed in range(300):
        draw, m = random.Random(seed), Model()
        name, array = m.input("k", 2, 3, 4), np.arange(24).reshape(2, 3, 4)
        name, array = m.Expand(m.Unsqueeze(name, [1]), [2, 3, 3, 4]), np.repeat(array[:, None], 3, 1)
        for _ in range(draw.randint(0, 3)):
            name, array = rearranged(m, name, array, draw)
        if array.ndim < 3:
            continue
        (layer,) = load(
            m.save(tmp_path, m.MatMul(m.input("q", *array.shape[:-2], 1, array.shape[-2]), name))
        ).layers
        distinct = len(np.unique(array.reshape(-1, math.prod(array.shape[-2:])), axis=0))
        assert layer.macs == array.size and layer.sizes.get("G", 1) >= distinct, seed
        shared += layer.sizes["N"] > 1
    assert shared > 100


def moved(array, links, shape):
    """The tensor of this shape that links alone make of an array. They must leave no index open."""
    assert math.prod(link.size for link in links) == array.size == math.prod(shape)
    place, origin = np.indices(shape), np.zeros((array.ndim, *shape), int)
    for link in links:
        step = array.shape[link.source_axis] // (link.source_outer * link.size)
        origin[link.source_axis] += step * digit(place, shape, link.axis, link.outer, link.size)
    return array[tuple(origin)]


def run(graph, feeds, weights):
    """The last result of a graph of matrix products, softmaxes and adds, from its layers and links alone."""
    results = dict(feeds)
    for node in graph.nodes:
        layer = node.layer
        shapes = {tensor.name: shape_of(layer, tensor) for tensor in layer.tensors}
        read = {
            edge.tensor: moved(results[edge.source], edge.links, shapes[edge.tensor]) for edge in node.edges
        }
        if isinstance(layer, Elementwise):
            axes = tuple(at for at, axis in enumerate(layer.output.axes) if axis[0][0] in layer.across)
            result = np.exp(read["Inputs"]) / np.exp(read["Inputs"]).sum(axes, keepdims=True)
        else:
            n, c, k = (layer.sizes[name] for name in "NCK")
            right = read["Weights"] if "Weights" in read else weights[node.name]
            result = np.einsum("ngc,gck->ngk", read["Inputs"].reshape(n, -1, c), right.reshape(-1, c, k))
        results[node.name] = result.reshape(shapes["Outputs"]) + read.get("Outputs", 0)
    return results[graph.nodes[-1].name]


def split_heads(m, x):
    return m.Transpose(m.Reshape(x, [2, 5, -1, 4]), perm=[0, 2, 1, 3])


def written_out(copied):
    def attention(m, q, k, v):
        k, v = (m.Reshape(copied(m, split_heads(m, each)), [2, 6, 5, 4]) for each in (k, v))
        scores = m.MatMul(split_heads(m, q), m.Transpose(k, perm=[0, 1, 3, 2]))
        return m.Reshape(m.Transpose(m.MatMul(m.Softmax(scores), v), perm=[0, 2, 1, 3]), [2, 5, 24])

    return attention


def standard(m, q, k, v):
    return m.Attention(q, k, v, q_num_heads=6, kv_num_heads=2, scale=1.0)


def grouped(m, q, k, v):
    return m.GroupQueryAttention(q, k, v, num_heads=6, kv_num_heads=2, domain="com.microsoft")


REPEAT_KV = written_out(lambda m, x: m.Expand(m.Unsqueeze(x, [2]), [2, 2, 3, 5, 4]))
TILED = written_out(lambda m, x: m.Tile(x, [1, 3, 1, 1]))


@pytest.mark.parametrize(
    ("attention", "reference"), [(REPEAT_KV,) * 2, (TILED,) * 2, (standard, REPEAT_KV), (grouped, REPEAT_KV)]
)
def test_attention_that_is_run_by_its_links_gives_what_onnx_gives(tmp_path, attention, reference):
    draw = np.random.default_rng(0)
    sizes = {"q": 24, "k": 8, "v": 8, "o": 24}
    weights = {name: draw.normal(0, 0.2, (24, size)).astype(np.float32) for name, size in sizes.items()}
    feeds = {"x": draw.normal(size=(2, 5, 24)).astype(np.float32)}

    def block(attend):
        m = Model(opset=23 if attend is standard else 18)
        x = m.input("x", 2, 5, 24)
        context = attend(m, *(m.MatMul(x, weights[name], name=name) for name in "qkv"))
        return m, m.Add(x, m.MatMul(context, weights["o"], name="o"))

    m, y = block(reference)
    (expected,) = ReferenceEvaluator(m.proto(y)).run(None, feeds)
    m, y = block(attention)
    graph = load(m.save(tmp_path, y)).graph
    assert [graph.nodes[3].layer.sizes[name] for name in "GNCK"] == [2 * 2, 3 * 5, 4, 5]
    np.testing.assert_allclose(run(graph, feeds, weights).reshape(2, 5, 24), expected, atol=1e-4)
