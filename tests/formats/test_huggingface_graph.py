"""The graph of a transformer: its edges, their links, and what is cached."""

import math
import random
from collections import Counter

import pytest

from cosa_lattice.formats.huggingface.families import FAMILIES
from cosa_lattice.formats.loading.load import load
from cosa_lattice.scheduling.data.graph import Elementwise, shape_of

SMALL = {"hidden_size": 48, "num_attention_heads": 6, "num_hidden_layers": 1, "intermediate_size": 40}
LLAMA = {"model_type": "llama", **SMALL, "num_key_value_heads": 2}


def nodes(config, **dims):
    return {node.name.removeprefix("block0."): node for node in load(config, dims=dims).graph.nodes}


def sources(node):
    return [(edge.tensor, edge.source.removeprefix("block0.")) for edge in node.edges]


def test_a_llama_block():
    graph = nodes(LLAMA, tokens=5)
    assert [(name, sources(node)) for name, node in graph.items()] == [
        ("query", [("Inputs", "embedding")]),
        ("key", [("Inputs", "embedding")]),
        ("value", [("Inputs", "embedding")]),
        ("scores", [("Inputs", "query"), ("Weights", "key")]),
        ("softmax", [("Inputs", "scores")]),
        ("context", [("Inputs", "softmax"), ("Weights", "value")]),
        ("output", [("Inputs", "context"), ("Outputs", "embedding")]),
        ("gate", [("Inputs", "output")]),
        ("up", [("Inputs", "output"), ("Outputs", "gate")]),
        ("down", [("Inputs", "up"), ("Outputs", "output")]),
        ("logits", [("Inputs", "down")]),
    ]
    assert [name for name, node in graph.items() if node.stored] == ["key", "value"]
    assert [name for name, node in graph.items() if node.cached] == ["key", "value", "scores", "context"]
    assert graph["softmax"].layer.across == ("K",)


def test_the_links_of_attention():
    """With 7 sequences of 5 tokens, and 2 key heads that each serve 3 query heads of 8 channels."""
    graph = nodes(LLAMA, tokens=5, batch=7)
    query, key = graph["scores"].edges
    # From [7 x 5, 2 x 3 x 8] to [3 x 5, 7 x 2, 8]. The rotation mixes the channels of a head.
    assert set(query.links) == {
        (0, 1, 1, 1, 7),
        (0, 7, 0, 3, 5),
        (1, 1, 1, 7, 2),
        (1, 2, 0, 1, 3),
    }
    # From [7 x 5, 2 x 8] to [7 x 2, 8, 5], and for the values to [7 x 2, 5, 8].
    assert set(key.links) == {(0, 1, 0, 1, 7), (0, 7, 2, 1, 5), (1, 1, 0, 7, 2)}
    value = graph["context"].edges[1]
    assert set(value.links) == {(0, 1, 0, 1, 7), (0, 7, 1, 1, 5), (1, 1, 0, 7, 2), (1, 2, 2, 1, 8)}
    assert set(graph["logits"].edges[0].links) == {(0, 1, 0, 1, 7)}


@pytest.mark.parametrize(("keys", "past"), [({}, 3), ({"model_type": "mistral", "sliding_window": 4}, 0)])
def test_attention_over_other_keys_than_the_new_ones_reads_the_cache(keys, past):
    graph = nodes(LLAMA | keys, tokens=5, past=past)
    assert (sources(graph["scores"]), graph["scores"].cached) == ([("Inputs", "query")], ("Weights",))


def test_phis_feed_forward_network_reads_the_blocks_input():
    graph = nodes({"model_type": "phi", **SMALL})
    assert sources(graph["up"]) == [("Inputs", "embedding")]
    assert sources(graph["down"]) == [("Inputs", "up"), ("Outputs", "output")]


def test_an_encoder_has_no_cache():
    assert not any(node.stored or node.cached for node in load("bert-base").graph.nodes)


ENCODERS = ("bert", "roberta", "xlm-roberta", "camembert", "mpnet", "distilbert")
AFTER_A_NORM = ("query", "key", "value", "gate", "up", "router", "dispatch", "logits")


def mixed(family, name, edge):
    """The channels on an edge that a norm or a rotation runs over: the hidden ones, or those of a head."""
    name = name.split(".")[-1].removeprefix("shared_")
    if name == "scores" and family not in (*ENCODERS, "gpt2", "vit"):
        return FAMILIES[family].defaults.get("head_dim") or 48 // 6
    is_normed = {
        "Inputs": name in (*AFTER_A_NORM, "scale"),
        "Inputs2": family in ("gemma2", "gemma3"),
        "Outputs": family in ENCODERS,
    }
    return 48 if is_normed.get(edge.tensor) else 1


def test_gemma_2_normalises_a_result_before_it_is_added():
    graph = nodes({"model_type": "gemma2", **SMALL, "num_key_value_heads": 2})
    assert sources(graph["output"]) == [("Inputs", "context")]
    assert sources(graph["attention_residual"]) == [("Inputs", "embedding"), ("Inputs2", "output")]
    assert sources(graph["feed_forward_residual"]) == [("Inputs", "attention_residual"), ("Inputs2", "down")]


@pytest.mark.parametrize("family", FAMILIES)
def test_the_graph_has_the_layers_and_links_all_that_it_can(family):
    rng = random.Random(family)
    past = rng.choice([0, 0, 6]) if FAMILIES[family].kind == "decoder" else 0
    dims = {"tokens": rng.choice([2, 5, 17]), "past": past, "batch": rng.choice([1, 3])}
    config = {
        "model_type": family,
        **SMALL,
        "num_hidden_layers": 2,
        "num_key_value_heads": rng.choice([2, 6]),
    }
    loaded = load(config, dims=dims)
    graph, runs = loaded.graph, Counter()
    words = {name: math.prod(shape) for name, shape in graph.inputs.items()}
    for node in graph.nodes:
        runs[node.layer.name, node.layer.shape] += not isinstance(node.layer, Elementwise)
        words[node.name] = node.layer.output.words(node.layer.sizes)
        for edge in node.edges:
            own = math.prod(shape_of(node.layer, node.tensor(edge)))
            if edge.source.endswith(("dispatch", "expert_down", "patch_embedding")):
                assert edge.links
            else:
                linked = math.prod(link.size for link in edge.links) * mixed(family, node.name, edge)
                assert linked == min(own, words[edge.source]), node.name
    assert +runs == {(layer.name, layer.shape): layer.count for layer in loaded.layers}
    unread = words.keys() - {edge.source for node in graph.nodes for edge in node.edges}
    assert unread - {node.name for node in graph.nodes if node.stored} == {graph.nodes[-1].name}
