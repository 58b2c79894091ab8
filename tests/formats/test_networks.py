"""The built-in graphs, how the graphs of several inputs merge, and that any graph reads back."""

import json
import random
from collections import Counter
from dataclasses import replace

import pytest
from click.testing import CliRunner
from reading import save

from cosa_lattice import Edge, Elementwise, Graph, InputError, Tensor, Workload, load
from cosa_lattice.cli import main
from cosa_lattice.formats.common.layers import conv, gemm
from cosa_lattice.formats.common.links import Extent, reshape_links
from cosa_lattice.formats.common.output import json_text, yaml_text
from cosa_lattice.formats.native.writer import native_data
from cosa_lattice.scheduling.data.graph import GraphNode, shape_of

CNNS = ("alexnet", "resnet18", "resnet50", "mobilenet-v2")


def words(node):
    return node.layer.output.words(node.layer.sizes)


def sources(graph):
    return {node.name: [edge.source for edge in node.edges] for node in graph.nodes}


# The billions of operations are those that torchvision lists. The pools' outputs and the residual blocks are
# those of each paper's table.
@pytest.mark.parametrize(
    ("name", "billions", "pools", "adds"),
    [
        ("alexnet", 0.714, [64 * 27 * 27, 192 * 13 * 13, 256 * 6 * 6], 0),
        ("resnet18", 1.814, [64 * 56 * 56, 512], 2 + 2 + 2 + 2),
        ("resnet50", 4.089, [64 * 56 * 56, 2048], 3 + 4 + 6 + 3),
        ("mobilenet-v2", 0.301, [1280], 1 + 2 + 3 + 2 + 2),
    ],
)
def test_a_built_in_graph_has_the_published_sizes(name, billions, pools, adds):
    nodes = load(name).graph.nodes
    assert round(sum(node.layer.macs for node in nodes) / 1e9, 3) == billions
    assert [words(node) for node in nodes if isinstance(node.layer, Elementwise)] == pools
    assert sum(edge.tensor == "Outputs" for node in nodes for edge in node.edges) == adds
    assert words(nodes[-1]) == 1000


@pytest.mark.parametrize("name", CNNS)
def test_a_built_in_graph_is_connected_and_runs_each_layer_as_often_as_its_count(name):
    inputs = load(name)
    nodes = inputs.graph.nodes
    runs = Counter(node.layer.name for node in nodes if node.layer.macs)
    assert runs == {layer.name: layer.count for layer in inputs.layers}
    assert all(any(edge.tensor == "Inputs" for edge in node.edges) for node in nodes[1:])
    assert {edge.source for node in nodes for edge in node.edges} == {node.name for node in nodes[:-1]}


def test_networks_run_one_after_another_with_their_names_apart(tmp_path):
    table = save(tmp_path, "layers.csv", "name,M,N,K\nfc,2,2,2\n")
    first, second = load("resnet18").graph, load("resnet50").graph
    both = load("resnet18", "resnet50", table).graph
    assert [node.layer for node in both.nodes[:-1]] == [node.layer for node in first.nodes + second.nodes]
    assert both.nodes[: len(first.nodes)] == first.nodes
    later = {node.name for node in both.nodes[len(first.nodes) :]}
    assert all(source in later for name in later for source in sources(both)[name])
    assert both.nodes[-1].edges == ()


def test_the_inputs_of_two_networks_stay_apart_and_their_tokens_are_dropped():
    one = load("bert-base", "simba")
    assert one.graph.tokens == 512
    both = load(one, one.graph).graph
    assert (len(both.inputs), both.tokens) == (2, None)


def test_loaded_inputs_and_a_graph_are_inputs():
    inputs = load("resnet50")
    assert load(inputs, "simba").graph == load(inputs.graph).graph == inputs.graph
    assert {each.name: each for each in load(inputs.graph).layers} == {
        each.name: each for each in inputs.layers
    }


def test_replaced_layers_do_not_keep_the_old_graph():
    inputs = load("resnet18")
    fewer = replace(inputs, layers=inputs.layers[:2])
    assert fewer.graph == load(fewer).graph == Graph.unconnected(inputs.layers[:2])


def test_picked_layers_keep_what_lies_between_them():
    graph = load("resnet18", layer=["conv1", "res2_3x3"]).graph
    assert list(sources(graph)) == [node.name for node in load("resnet18").graph.nodes[:6]]
    alone = load("alexnet", layer=["conv2"]).graph
    assert (sources(alone), alone.inputs) == ({"conv2": ["pool1"]}, {"pool1": (1, 64, 27, 27)})
    assert load("bert-base", layer=["scores"]).graph.tokens is None


def test_a_picked_output_that_another_layer_needs_is_stored():
    graph = load("resnet18", layer=["res2_3x3", "res3a_3x3"]).graph
    assert [node.name for node in graph.nodes if node.stored] == ["res2.2.second"]  # for the shortcut


def test_a_graph_checks_itself():
    layer = gemm("a", {"M": 2})
    with pytest.raises(InputError, match="count 3"):
        Graph((GraphNode("a", layer), GraphNode("b", replace(layer, count=3), (Edge("a", "Inputs"),))))
    with pytest.raises(InputError, match="nodes of a Graph"):
        Graph((layer,))
    with pytest.raises(InputError, match="1 or more"):
        Graph(batch=0)


def assert_reads_back(inputs, folder):
    for name, write in (("back.yaml", yaml_text), ("back.json", json_text)):
        again = load(save(folder, name, write(native_data(inputs))))
        assert (again.layers, again.graph) == (inputs.layers, inputs.graph)


@pytest.mark.parametrize("name", [*CNNS, "bert-base", "llama3-8b-decode"])
def test_a_built_in_graph_reads_back(name, tmp_path):
    assert_reads_back(load(name, bits={"weights": 4.25}), tmp_path)


def random_layer(draw, count):
    name = draw.choice(["a", "b", "two words", "1e3", "true", "a.2"])
    sizes = {key: draw.choice([1, 2, 4, 6]) for key in "MNKPRC"}
    bits = draw.choice([None, 8, 4.25])
    first, second = draw.sample("XYZ", 2)
    tensors = (Tensor(first, ((("M", 2), ("R", 1)),), bits),), Tensor(second, ((("M", 1),), (("N", 1),)))
    operation, across = draw.choice(["pool", "softmax", "norm"]), draw.choice([(), ("N",), ("N", "M")])
    return draw.choice(
        [
            gemm(name, sizes, count),
            conv(name, sizes, (2, 1), count=count),
            Workload(name, sizes, *tensors, count),
            Elementwise(name, sizes, *tensors, count, operation=operation, across=across),
        ]
    )


def random_graph(draw):
    inputs = {f"in{place}": (4, 6)[: draw.randrange(3)] for place in range(draw.randrange(3))}
    shapes, nodes, count = dict(inputs), [], draw.choice([1, 1, 3])
    for place in range(draw.randrange(1, 7)):
        layer = random_layer(draw, count)
        edges = []
        for source in draw.sample(list(shapes), draw.randint(0, min(len(shapes), 2))):
            tensor = draw.choice(layer.tensors)
            ends = (Extent(tuple(enumerate(each))) for each in (shapes[source], shape_of(layer, tensor)))
            edges.append(Edge(source, tensor.name, tuple(reshape_links(*ends))))
        name = layer.name if layer.name not in shapes and draw.random() < 0.5 else f"node {place}"
        cached = tuple(tensor.name for tensor in layer.tensors if draw.random() < 0.2)
        nodes.append(GraphNode(name, layer, tuple(edges), draw.random() < 0.2, cached))
        shapes[name] = shape_of(layer, layer.output)
    return Graph(tuple(nodes), inputs, draw.choice([None, 7]), draw.choice([1, 3]))


@pytest.mark.filterwarnings("ignore:.*still multiplies its MACs")
@pytest.mark.parametrize("seed", range(100))
def test_any_graph_reads_back(seed, tmp_path):
    graph = random_graph(random.Random(seed))
    inputs = load(graph)
    assert inputs.graph == graph
    assert_reads_back(inputs, tmp_path)


def test_layers_that_give_their_own_graph_are_written_without_one():
    chain = [{"einsum": f"{b}[m] += {a}[m] * W{a}[m]", "sizes": {"m": 2}} for a, b in ("XY", "YZ")]
    for layers in (chain, [{"name": "a", "gemm": {"M": 1, "N": 2, "K": 3}, "count": 2}] * 2):
        assert native_data(load({"layers": layers})).keys() == {"format", "layers"}


def test_show_says_what_the_graph_has(tmp_path):
    assert "Graph of 11 nodes and 10 edges" in CliRunner().invoke(main, ["show", "alexnet"]).stdout
    total = json.loads(CliRunner().invoke(main, ["show", "alexnet", "--json"]).stdout)["total"]
    assert (total["layers"], total["graph_nodes"], total["graph_edges"]) == (8, 11, 10)
    text = 'layers:\n- {einsum: "Y[m] += X[m]", sizes: {m: 2}}\n- {einsum: "Z[m] += Y[m]", sizes: {m: 3}}\n'
    done = CliRunner().invoke(main, ["show", str(save(tmp_path, "clash.yaml", text))])
    assert done.exit_code == 0
    assert "clash.yaml:3: the shapes do not meet" in done.stderr
