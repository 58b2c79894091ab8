"""Widths by kind, from `--bits`, and widths that are fractional."""

import math
import random
from dataclasses import replace

import pytest
from command_line import CHIP, run, run_json, write
from fuzz import scheduling as fuzz
from tiny_problems import random_problem

import cosa_lattice as cl
from cosa_lattice.formats.common.network import Network
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.loading.bits import with_bits
from cosa_lattice.formats.loading.load import load
from cosa_lattice.scheduling.data.graph import Edge, Graph, GraphNode

BITS = {"weights": 4, "activations": 8, "cache": 6}
GEMM = {"layers": [{"name": "fc", "gemm": {"M": 1, "N": 10, "K": 3}, "bits": 2}]}
SMOLLM2 = {
    "model_type": "llama",
    "num_hidden_layers": 30,
    "hidden_size": 576,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "intermediate_size": 1536,
    "vocab_size": 49152,
}


def widths(layer):
    return tuple(tensor.bits for tensor in layer.tensors)


def by_name(loaded):
    return {layer.name: widths(layer) for layer in loaded.layers}


def test_keys_and_values_are_cache_in_the_layers_and_the_graph():
    loaded = cl.load("llama3-8b-prefill", bits=BITS)
    expected = dict.fromkeys(("query_and_output", "gate_and_up", "down", "logits"), (4, 8, 8))
    expected |= {"key_and_value": (4, 8, 6), "scores": (6, 8, 8), "context": (6, 8, 8)}
    assert by_name(loaded) == expected
    assert {node.layer.name: widths(node.layer) for node in loaded.graph.nodes} == expected | {
        "softmax": (8, 8)
    }


def test_an_operand_that_a_layer_computes_is_an_activation():
    assert by_name(cl.load("bert-base", bits=BITS))["scores"] == (8, 8, 8)


def test_a_layer_that_is_picked_keeps_its_kinds():
    assert by_name(cl.load("llama3-8b-decode", bits=BITS, layer="scores")) == {"scores": (6, 8, 8)}
    assert by_name(cl.load(cl.load("bert-base"), bits=BITS, layer="scores")) == {"scores": (8, 8, 8)}


def test_the_cache_follows_the_activations_and_never_the_weights():
    assert by_name(cl.load("llama3-8b-decode", bits={"activations": 16}))["scores"] == (16, 16, 16)
    assert by_name(cl.load("llama3-8b-decode", bits={"weights": 4}))["scores"] == (None, None, None)


def test_only_the_kinds_that_are_given_replace_a_files_widths():
    assert by_name(cl.load(GEMM, bits={"weights": 4.25})) == {"fc": (4.25, 2, 2)}
    timeloop = {"problem": {"shape": "cnn-layer", **dict.fromkeys("CKNPQRS", 2)}}
    assert widths(cl.load(timeloop, bits=BITS).layers[0]) == (4, 8, 8)


def test_an_einsum_that_reads_an_earlier_ones_output_has_no_weights():
    sizes = {"m": 2, "n": 2, "k": 2}
    layers = [{"name": "a", "einsum": "K[k,n] += X[m,k] * W[m,n]", "sizes": sizes}]
    layers += [{"name": "b", "einsum": "S[m,n] += Q[m,k] * K[k,n]", "sizes": sizes}]
    assert by_name(cl.load({"layers": layers}, bits=BITS)) == {"a": (8, 4, 8), "b": (8, 8, 8)}


def test_a_layer_whose_occurrences_differ_is_split():
    (layer,) = cl.load(GEMM).layers
    nodes = (
        GraphNode("a", layer),
        GraphNode("b", replace(layer, name="b"), (Edge("a", "Weights"),)),
        GraphNode("c", layer),
    )
    loaded = with_bits(Network((replace(layer, count=3),), Graph(nodes)), BITS, Remarks())
    assert [(each.count, widths(each)) for each in loaded.layers] == [(2, (4, 8, 8)), (1, (8, 8, 8))]


def test_sums_are_the_macs_and_remarks_are_of_the_new_widths():
    wide = {"layers": [GEMM["layers"][0] | {"bits": 16}]}
    loaded = cl.load(CHIP, wide, bits=BITS | {"sums": 24})
    assert (loaded.accelerator.mac.sum_bits, loaded.warnings) == (24, ())
    with pytest.warns(cl.InputWarning, match="operands of 16 bits"):
        cl.load(CHIP, GEMM, bits={"activations": 16})


def test_smollm2_reads_its_weights_and_its_cache_once():
    """134,479,872 weights of 4 bits and 5,898,240 bytes of cache take 2,856,960 cycles at 25.6 B each."""
    memory = {"name": "DRAM", "shared_bandwidth": 25.6}
    buffer = {"name": "Buffer", "capacity": "1 MiB", "fanout": 1024}
    design = {"accelerator": {"levels": [memory, buffer]}}
    bits = {"weights": 4, "activations": 8, "cache": 8}
    loaded = cl.load(design, SMOLLM2, dims={"tokens": 1, "past": 511}, bits=bits)
    read = sum(each.count * each.inputs[0].words(each.sizes) * each.inputs[0].bits for each in loaded.layers)
    assert read / 8 == 134_479_872 / 2 + 5_898_240
    result = cl.schedule(loaded, objective="latency", jobs=1)
    assert 2_856_960 < result.cycles < 2_856_960 * 1.02  # activations add 0.9%


def test_a_fractional_width_is_exact():
    """30 weights of 8.3 bits are 249 bits, which floats make a little more."""
    assert math.ceil(30 * 8.3) == 250
    level = {"name": "Memory", "word_bits": 1, "capacity": "262 bits", "shared_bandwidth": 1, "read_pj": 1}
    design = {"accelerator": {"levels": [level], "mac": {"word_bits": 16}}}
    mapping = {"mapping": [{"target": "Memory", "type": "temporal", "factors": {"N": 10, "K": 3}}]}
    (layer,) = cl.evaluate(design, GEMM, mapping, bits={"weights": 8.3, "activations": 1}).layers
    (memory,) = layer.cost.levels
    assert (layer.status, memory.used_bits, memory.tensors["Weights"].energy_pj) == (
        "feasible",
        249 + 3 + 10,
        249,
    )


def fractional_problem(seed, most_mappings):
    (accelerator, layer), rng = random_problem(seed, most_mappings), random.Random(seed)
    *inputs, output = (replace(each, bits=rng.choice([1.58, 4.1, 4.25, 8, 8.3])) for each in layer.tensors)
    return accelerator, replace(layer, inputs=tuple(inputs), output=output)


@pytest.mark.parametrize("seed", range(12))
def test_solves_with_fractional_widths_agree_with_enumeration(monkeypatch, seed):
    monkeypatch.setattr(fuzz, "random_problem", fractional_problem)
    fuzz.check(seed)


def test_fractional_widths_in_saved_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inputs = [write("problem.json", CHIP, GEMM), "--bits", "weights=4.1", "--bits", "activations=8,sums=16"]
    total = run_json("schedule", *inputs, "--jobs", 1, "--out", "out")["total"]
    assert all(type(total[key]) is int for key in ("cycles", "dram_bits", "least_dram_bits"))
    for again in (["out/schedule.json", *inputs], ["out/fc.timeloop.yaml"]):
        evaluated = run_json("evaluate", *again)["total"]
        assert (evaluated["cycles"], evaluated["energy_pj"]) == (total["cycles"], total["energy_pj"])
    swept = run_json("sweep", *inputs, "--vary", "Buffer.fanout=4", "--out", "sweep", "--jobs", 1)
    assert swept["points"][0]["cycles"] == total["cycles"]
    run("show", *inputs, "--out", "native.yaml")
    assert by_name(cl.load("native.yaml")) == {"fc": (4.1, 8, 8)}
    (tmp_path / "table.csv").write_text("name,M,N,K,bits\nfc,1,10,3,4.125\n")
    assert by_name(load("table.csv")) == {"fc": (4.125, 4.125, 4.125)}


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("4", "write KIND=BITS"),
        ("weight=4", "Did you mean weights?"),
        ("weights=int4", "'int4' is not a valid float"),
        ("weights=0", "give 1 to 1,024 bits"),
        ("weights=nan", "give a number"),
        ("sums=24.5", "give a whole number"),
        ("cache=4,cache=8", "given two values"),
    ],
)
def test_refusals(setting, words):
    assert words in run("schedule", "simba", "bert-base", "--bits", setting, code=2).stderr
