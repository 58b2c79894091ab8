"""The graph in the native form: edges by name, `reads` and `adds`, blocks, and what is refused."""

import itertools
import math
import random

import pytest
from reading import refusal, save

from cosa_lattice import Edge, Elementwise, InputError, Link, load
from cosa_lattice.formats.common.einsum_syntax import einsum
from cosa_lattice.formats.common.links import Extent, reshape_links
from cosa_lattice.scheduling.data.graph import shape_of


def nodes(*layers):
    return {node.name: node for node in load({"layers": layers}).graph.nodes}


def links(*layers):
    """Those of each edge of the last layer."""
    return [set(edge.links) for edge in list(nodes(*layers).values())[-1].edges]


def conv(name, channels, filters, size, window=1, *, stride=1, groups=1, batch=1, **keys):
    sizes = {"C": channels, "K": filters, "P": size, "Q": size, "R": window, "S": window, "N": batch}
    return {"name": name, "conv": sizes | {"stride": stride, "groups": groups}, **keys}


def gemm(name, rows, inner, columns, products=None, **keys):
    return {"name": name, "gemm": {"M": rows, "K": inner, "N": columns, "B": products}, **keys}


def product(name, expression, **sizes):
    return {"name": name, "einsum": expression, "sizes": sizes}


FIRST = product("first", "Y[m,n] += X[m,k] * W[k,n]", m=4, k=5, n=6)
SECOND = product("second", "Z[a,c] += Y[a,b] * V[b,c]", a=4, b=6, c=7)
Y_EDGE = Edge("first", "Y", (Link(0, 1, 0, 1, 4), Link(1, 1, 1, 1, 6)))


def test_a_name_is_an_edge_whatever_the_dimensions_are_called():
    assert nodes(FIRST, SECOND)["second"].edges == (Y_EDGE,)


def test_names_connect_files_objects_and_loaded_inputs():
    second = einsum("second", SECOND["einsum"], SECOND["sizes"])
    first = {"layers": [FIRST]}
    for inputs in ([first, {"layers": [SECOND]}], [first, second], [load(first), load(second)]):
        assert load(*inputs).graph.nodes[1].edges == (Y_EDGE,)


def test_a_name_means_its_latest_writer():
    assert nodes(FIRST, FIRST | {"name": "again"}, SECOND)["second"].edges[0].source == "again"


def test_a_name_that_several_read_is_an_input_unless_it_is_a_role():
    other = product("other", "U[p,f] += X[p,d] * V[d,f]", p=4, d=5, f=2)
    inputs = load({"layers": [FIRST, other, gemm("a", 2, 2, 2), gemm("b", 2, 2, 2)]})
    assert inputs.graph.inputs == {"X": (4, 5)}
    assert [len(node.edges) for node in inputs.graph.nodes] == [1, 1, 0, 0]
    assert "share one tensor: X." in inputs.notes[-1]


def test_weights_that_einsums_share_take_the_width_of_weights():
    other = product("other", "U[m,n] += T[m,k] * W[k,n]", m=2, k=5, n=6)
    inputs = load({"layers": [FIRST, other]}, bits={"weights": 4, "activations": 16})
    assert inputs.graph.inputs == {"W": (5, 6)}
    assert [[tensor.bits for tensor in layer.tensors] for layer in inputs.layers] == [[16, 4, 16]] * 2


@pytest.mark.parametrize(
    ("change", "cause"), [({"sizes": {"a": 4, "b": 9, "c": 7}}, "Y as [4, 6]"), ({"count": 2}, "count 2")]
)
def test_names_that_clash_stop_only_those_who_need_the_graph(change, cause):
    inputs = load({"layers": [FIRST, SECOND | change]})
    assert len(inputs.layers) == 2
    for each in (inputs, load(inputs)):
        with pytest.raises(InputError) as caught:
            each.graph  # noqa: B018
        assert cause in caught.value.message


@pytest.mark.parametrize("width", range(3, 13))
def test_a_window_pads_by_its_span_less_one_and_leaves_less_than_a_stride(width):
    # Four steps of stride 2 and span 3 cover 9: two of padding on each side leave 5, and one may be unread.
    named = product("a", "Y[x] += X[x,k] * W[k]", x=width, k=2)
    layers = [named, product("b", "Z[p] += Y[2*p + r] * V[r]", p=4, r=3)]
    stated = [conv("a", 1, 1, width), conv("b", 1, 1, 4, 3, stride=2, reads="a")]
    if 5 <= width <= 10:
        assert links(*layers) == [{(0, 1, 0, 1, width)}]
        assert links(*stated) == [{(2, 1, 3, 1, width), (3, 1, 2, 1, width)}]
    else:
        assert "[1, 1, 5 to 10, 5 to 10]" in refusal({"layers": stated}).message
        with pytest.raises(InputError, match="5 to 10"):
            links(*layers)


def test_height_is_linked_to_height_and_groups_to_channels():
    first = {"name": "a", "conv": {"C": 1, "K": 12, "P": 5, "Q": 7, "N": 2}}
    second = {"conv": {"C": 12, "K": 6, "groups": 3, "P": 5, "Q": 7, "R": 3, "N": 2}, "reads": "a"}
    # Outputs[N, K, Q, P] is read as Inputs[N, G, C, R + P, S + Q].
    expected = {(0, 1, 0, 1, 2), (1, 1, 1, 1, 3), (1, 3, 2, 1, 4), (2, 1, 4, 1, 7), (3, 1, 3, 1, 5)}
    assert links(first, second) == [expected]


def test_an_image_is_flattened_or_read_by_pixel():
    image = conv("a", 1, 4, 3, batch=2)
    flat = {(0, 1, 0, 1, 2), (1, 1, 1, 1, 4), (2, 1, 1, 4, 3), (3, 1, 1, 12, 3)}
    assert links(image, gemm("b", 2, 36, 5, reads="a")) == [flat]
    assert links(image, conv("b", 36, 5, 1, batch=2, reads="a")) == [flat]
    by_pixel = {(0, 1, 0, 1, 2), (1, 1, 1, 1, 4), (2, 1, 0, 2, 3), (3, 1, 0, 6, 3)}
    assert links(image, gemm("b", 18, 4, 5, reads="a")) == [by_pixel]


def test_heads_are_split_and_merged_with_a_batch_and_shared_keys():
    # 2 sequences of 5 tokens; 3 heads of keys, each for 4 of queries, of 7 channels.
    found = nodes(
        gemm("q", 10, 9, 84),
        gemm("k", 10, 9, 21),
        gemm("v", 10, 9, 21),
        gemm("s", 20, 7, 5, 6, reads={"Inputs": "q", "Weights": "k"}),
        {"name": "p", "elementwise": "softmax", "reads": "s"},
        gemm("c", 20, 5, 7, 6, reads={"Inputs": "p", "Weights": "v"}),
        gemm("o", 10, 84, 9, reads="c"),
    )
    (query, key), (_, value), (merged,) = ([set(edge.links) for edge in found[name].edges] for name in "sco")
    batch, head = (0, 1, 0, 1, 2), (1, 1, 0, 2, 3)
    assert query == {batch, head, (1, 3, 1, 1, 4), (0, 2, 1, 4, 5), (1, 12, 2, 1, 7)}
    assert key == {batch, head, (0, 2, 2, 1, 5), (1, 3, 1, 1, 7)}
    assert value == {batch, head, (0, 2, 1, 1, 5), (1, 3, 2, 1, 7)}
    assert merged == {(c, d, a, b, size) for a, b, c, d, size in query}
    assert found["p"].layer.across == ("N",)


def test_an_input_with_as_many_tokens_as_heads_is_still_split_by_columns():
    source = {"name": "x", "input": [4, 12]}
    expected = {(1, 1, 0, 1, 4), (0, 1, 1, 1, 4), (1, 4, 2, 1, 3)}
    assert links(source, gemm("s", 4, 3, 9, 4, reads="x", heads=4)) == [expected]


def test_shapes_that_leave_a_doubt_ask_for_the_key_that_ends_it():
    square = [gemm("k", 4, 2, 4), gemm("s", 3, 4, 4, reads={"Weights": "k"})]
    assert "add transposed" in refusal({"layers": square}).message
    assert links(square[0], square[1] | {"transposed": True}) == [{(0, 1, 1, 1, 4), (1, 1, 0, 1, 4)}]
    # Four sequences of one token with 4 heads to a group, or one of four tokens with none shared.
    decode = [gemm("q", 4, 2, 24), gemm("s", 4, 3, 9, 8, reads="q")]
    assert "add heads" in refusal({"layers": decode}).message
    expected = {(0, 1, 0, 1, 4), (1, 1, 0, 4, 2), (1, 2, 1, 1, 4), (1, 8, 2, 1, 3)}
    assert links(decode[0], decode[1] | {"heads": 2}) == [expected]


def test_a_concatenation_links_all_but_the_axis_that_it_lies_along():
    sources = conv("a", 1, 4, 5), conv("b", 1, 2, 5)
    assert (
        links(*sources, conv("c", 6, 1, 5, 3, reads=["a", "b"])) == [{(2, 1, 3, 1, 5), (3, 1, 2, 1, 5)}] * 2
    )
    assert links(gemm("a", 3, 1, 4), gemm("b", 5, 1, 4), gemm("c", 8, 4, 1, reads=["a", "b"])) == (
        [{(1, 1, 1, 1, 4)}] * 2
    )
    for step in ({"elementwise": "concat"}, {"pool": {"R": 1}}):
        layer = nodes(*sources, {"name": "c", "reads": ["a", "b"], **step})["c"].layer
        assert shape_of(layer, layer.output) == (1, 6, 5, 5)


def test_an_add_leads_to_the_output_and_may_be_broadcast():
    last = nodes(conv("a", 1, 4, 5), gemm("gate", 1, 2, 4), conv("b", 1, 4, 5, adds=["a", "gate"]))["b"]
    whole = Link(1, 1, 1, 1, 4), Link(2, 1, 2, 1, 5), Link(3, 1, 3, 1, 5)
    assert last.edges == (Edge("a", "Outputs", whole), Edge("gate", "Outputs", whole[:1]))


def test_elementwise_layers_are_in_the_graph_alone():
    scale = {"name": "scale", "elementwise": "multiply", "reads": ["mean", "a"]}
    inputs = load({"layers": [conv("a", 1, 4, 5), {"name": "mean", "pool": "global", "reads": "a"}, scale]})
    assert [layer.name for layer in inputs.layers] == ["a"]
    _, mean, product = (node.layer for node in inputs.graph.nodes)
    assert isinstance(mean, Elementwise)
    assert [tensor.words(mean.sizes) for tensor in mean.tensors] == [100, 4]
    assert [tensor.words(product.sizes) for tensor in product.tensors] == [4, 100, 100]


def test_a_block_reads_its_last_round_and_counts_its_layers():
    inner = {"name": "inner", "repeat": 2, "reads": "outer", "layers": [gemm("a", 2, 3, 3, reads="inner")]}
    block = [inner, gemm("b", 2, 3, 3, reads="inner", adds="outer")]
    outer = {"name": "outer", "repeat": 2, "reads": "x", "layers": block}
    last = gemm("c", 2, 3, 3, reads="outer", adds="outer.1.inner.2.a")
    inputs = load({"layers": [{"name": "x", "input": [2, 3]}, outer, last]})
    assert [(layer.name, layer.count) for layer in inputs.layers] == [("a", 4), ("b", 2), ("c", 1)]
    assert {node.name: [edge.source for edge in node.edges] for node in inputs.graph.nodes} == {
        "outer.1.inner.1.a": ["x"],
        "outer.1.inner.2.a": ["outer.1.inner.1.a"],
        "outer.1.b": ["outer.1.inner.2.a", "x"],
        "outer.2.inner.1.a": ["outer.1.b"],
        "outer.2.inner.2.a": ["outer.2.inner.1.a"],
        "outer.2.b": ["outer.2.inner.2.a", "outer.1.b"],
        "c": ["outer.2.b", "outer.1.inner.2.a"],
    }


def test_each_round_of_einsums_has_its_own_weights():
    back = product("back", "X[m,k] += Y[m,n] * V[n,k]", m=4, k=5, n=6)
    graph = load({"layers": [{"repeat": 3, "layers": [FIRST, back]}]}).graph
    assert not graph.inputs
    assert [edge.source for node in graph.nodes for edge in node.edges] == [n.name for n in graph.nodes[:-1]]


A = "{name: alpha, gemm: {M: 2, K: 3, N: 3}}"
B = "name: b, gemm: {M: 2, K: 3, N: 3}"


@pytest.mark.parametrize(
    ("entries", "line", "cause"),
    [
        ([A, f"{{{B}, reads: alpah}}"], 3, "unknown layer 'alpah'. Did you mean alpha?"),
        ([f"{{{B}, reads: alpha}}", A], 2, "alpha, which comes later"),
        ([f"{{{B}, reads: alpha}}", A[:-1] + ", adds: b}"], 2, "cycle: b reads alpha reads b"),
        ([f"{{{B}, reads: b}}"], 2, "cycle: b reads b"),
        ([A, A, f"{{{B}, reads: alpha}}"], 4, "2 layers have that name"),
        ([A, f"{{{B}, reads: alpha, count: 2}}"], 3, "has count 2 and reads alpha, which has count 1"),
        ([A, "{gemm: {M: 3, K: 2, N: 3}, reads: alpha}"], 3, "alpha is [2, 3], and a layer reads Inputs of"),
        ([A, "{gemm: {M: 2, K: 3, N: 4}, adds: alpha}"], 3, "writes [2, 4]"),
        ([A, f"{{{B}, reads: [alpha, alpha]}}"], 3, "shapes do not meet"),
        ([A, f"{{{B}, reads: {{Weigths: alpha}}}}"], 3, "Did you mean Weights?"),
        ([A, f"{{{B}, reads: alpha, transposed: true}}"], 3, "reads its Weights"),
        ([A, f"{{{B}, reads: alpha, heads: 2}}"], 3, "heads"),
        ([A, f"{{{B}, across: N}}"], 3, "only an elementwise takes"),
        ([A, f"{{{B}, cached: Keys}}"], 3, "no tensor 'Keys'"),
        ([A, f"{{{B}, pool: global}}"], 3, "exactly one of"),
        ([A, "{layer: alpha}"], 3, "nodes of a graph"),
        ([A, "{elementwise: softmax}"], 3, "add reads"),
        ([A, "{elementwise: softmax, reads: alpha, across: K}"], 3, "no dimension 'K'"),
        ([A, "{pool: global, reads: alpha}"], 3, "height, width"),
        (["{name: x, input: [1, 1, 4, 4]}", "{pool: max, reads: x}"], 3, "give global"),
        (["{name: x, input: [1, 0]}"], 2, "1 or more"),
        ([A, f"{{{B}, edges: [{{source: alpha, tensor: Inputs, links: [[0, 1, 0, 1, 3]]}}]}}"], 3, "not fit"),
        ([A, f"{{{B}, edges: [{{source: alpha, tensor: Inputs, links: [0, 1]}}]}}"], 3, "list of links"),
        ([f"{{name: r, repeat: 2, layers: [{{{B}, reads: r}}]}}"], 2, "give the block reads"),
        ([f"{{repeat: 0, layers: [{A}]}}"], 2, "1 or more"),
        ([f"{{repeat: 99999, layers: [{{repeat: 99999, layers: [{A}]}}]}}"], 2, "too many layers"),
    ],
)
def test_a_mistake_is_refused_with_its_line(entries, line, cause, tmp_path):
    error = refusal(save(tmp_path, "net.yaml", "layers:\n" + "".join(f"  - {each}\n" for each in entries)))
    assert cause in error.message
    assert (error.origin.file, error.origin.line) == (str(tmp_path / "net.yaml"), line)


@pytest.mark.parametrize(
    ("layer", "graph", "cause"),
    [
        ({"count": 2}, {"nodes": [{"layer": "a"}]}, "a has count 2 under layers, and 1 in the graph"),
        ({"reads": "a"}, {"nodes": [{"layer": "a"}]}, "move that to the graph's nodes"),
        ({}, {"nodes": [{"layer": "aa"}]}, "Did you mean a?"),
        ({}, {"tokens": 0}, "1 or more"),
        ({}, [{"layer": "a"}], "needs keys and values"),
    ],
)
def test_a_graph_must_suit_its_layers(layer, graph, cause):
    assert cause in refusal({"layers": [gemm("a", 2, 2, 2, **layer)], "graph": graph}).message


def test_two_links_cannot_share_an_index():
    edge = {"source": "a", "tensor": "Inputs", "links": [[0, 1, 0, 1, 4], [0, 2, 1, 1, 2]]}
    assert (
        "share an index"
        in refusal({"layers": [gemm("a", 4, 1, 4), gemm("b", 4, 4, 1, edges=[edge])]}).message
    )


@pytest.mark.parametrize("seed", range(30))
def test_each_link_of_a_reshape_is_one_index_at_both_ends(seed):
    draw = random.Random(seed)
    primes = draw.choices([2, 2, 3, 5], k=5)

    def shape():
        draw.shuffle(primes)
        cuts = [0, *sorted(draw.choices(range(6), k=2)), 5]
        return [math.prod(primes[a:b]) for a, b in itertools.pairwise(cuts)]

    def digits(shape, axis, outer, size):
        words = itertools.product(*map(range, shape))
        return [word[axis] // (shape[axis] // (outer * size)) % size for word in words]

    source, reader = shape(), shape()
    for link in reshape_links(*(Extent(tuple(enumerate(each))) for each in (source, reader))):
        assert digits(source, *link[:2], link.size) == digits(reader, *link[2:])


@pytest.mark.parametrize("word", ["log_softmax", "LayerNorm", "instance_norm"])
def test_a_norm_must_say_what_it_normalises_across(word):
    first = {"name": "a", "gemm": {"M": 4, "K": 2, "N": 8}}
    with pytest.raises(InputError, match="normalises `across`"):
        load({"layers": [first, {"name": "b", "elementwise": word, "reads": "a"}]})
    graph = load({"layers": [first, {"name": "b", "elementwise": word, "reads": "a", "across": "N"}]}).graph
    assert graph.nodes[1].layer.across == ("N",)
