"""Hugging Face's config.json: each family's products, the sizes of a run, and what is refused."""

import json

import pytest
from command_line import CHIP, run, run_json
from reading import refusal, save

from cosa_lattice.formats.loading.load import load

SMALL = {
    "hidden_size": 48,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "intermediate_size": 40,
    "num_hidden_layers": 6,
    "vocab_size": 50,
}
LLAMA = {"model_type": "llama", **SMALL}
DECODE = {"tokens": 1, "past": 11}


def products(config, **dims):
    """Each layer's count, and its G, N, C and K."""
    layers = load(config, dims=dims).layers
    return {each.name: (each.count, *(each.sizes.get(key, 1) for key in "GNCK")) for each in layers}


def macs(config, **dims):
    return sum(layer.macs * layer.count for layer in load(config, dims=dims).layers)


def weights(config):
    """The parameters of the matrices that one token is multiplied with."""
    layers = load(config, dims={"tokens": 1}).layers
    return sum(each.macs * each.count for each in layers if each.name not in ("scores", "context"))


def test_a_decoder_with_shared_heads_a_cache_and_a_batch():
    assert products(LLAMA | {"head_dim": 8}, tokens=5, past=2, batch=3) == {
        "query": (6, 1, 15, 48, 32),
        "key_and_value": (12, 1, 15, 48, 16),
        "scores": (6, 6, 10, 8, 7),
        "context": (6, 6, 10, 7, 8),
        "output": (6, 1, 15, 32, 48),
        "gate_and_up": (12, 1, 15, 48, 40),
        "down": (6, 1, 15, 40, 48),
        "logits": (1, 1, 3, 48, 50),
    }


@pytest.mark.parametrize(
    ("family", "billions"),
    [
        # The defaults are those of published models. Each figure leaves out an embedding that is not tied.
        ("llama", 6.74 - 0.131),
        ("mistral", 7.24 - 0.131),
        ("mixtral", 12.88 - 0.131),
        ("gemma", 8.54),
        ("gemma2", 2.61),
        ("phi", 1.42 - 0.105),
        ("phi3", 3.82 - 0.099),
        ("qwen2_moe", 2.69 - 0.311),
        ("gpt2", 0.124),
    ],
)
def test_defaults_give_the_published_active_parameters(family, billions):
    assert weights({"model_type": family}) / 1e9 == pytest.approx(billions, rel=0.005)


def test_absent_keys_are_noted_and_null_is_not_absent():
    config = {"model_type": "mistral", **SMALL}
    assert "defaults: sliding_window=4096." in load(config).notes[0]
    assert products(config, past=9999)["sliding_scores"][-1] == 4096
    assert products(config | {"sliding_window": None}, past=9999)["scores"][-1] == 10_000
    assert products(config | {"num_key_value_heads": None})["scores"][1] == 4


@pytest.mark.parametrize(
    ("family", "keys", "windows"),
    [
        ("mistral", {}, "ssssss"),
        ("phi3", {}, "ssssss"),
        ("gemma2", {}, "s-s-s-"),
        ("gemma3_text", {}, "sssss-"),
        ("gemma3_text", {"sliding_window_pattern": 3}, "ss-ss-"),
        ("gemma3_text", {"layer_types": ["full_attention"] * 5 + ["sliding_attention"]}, "-----s"),
        ("qwen2", {"max_window_layers": 4}, "------"),
        ("qwen3", {"use_sliding_window": True, "max_window_layers": 4}, "----ss"),
        ("qwen2_moe", {"use_sliding_window": True, "max_window_layers": 4}, "s-s---"),
    ],
)
def test_which_blocks_have_the_sliding_window(family, keys, windows):
    graph = load({"model_type": family, **SMALL, "sliding_window": 5, **keys}, dims=DECODE).graph
    seen = [node.layer.sizes["K"] for node in graph.nodes if node.name.endswith(".scores")]
    assert seen == [5 if each == "s" else 12 for each in windows]


@pytest.mark.parametrize(
    ("batch", "loads"),
    [(1, [(2, 1)]), (3, [(6, 1)]), (8, [(8, 2)]), (5, [(6, 1), (2, 2)])],
)
def test_tokens_are_spread_evenly_over_the_experts(batch, loads):
    config, dims = {"model_type": "mixtral", **SMALL, "num_local_experts": 8}, DECODE | {"batch": batch}
    layers = products(config, **dims)
    assert layers["router"] == (6, 1, batch, 48, 8)
    assert [sizes[1:3] for name, sizes in layers.items() if name.endswith("expert_down")] == loads
    assert f"so {sum(count for count, _ in loads)} experts are active" in load(config, dims=dims).notes[-1]


def test_qwens_shared_expert_and_dense_blocks():
    config = {"model_type": "qwen2_moe", **SMALL, "num_experts": 5, "num_experts_per_tok": 3}
    config |= {"moe_intermediate_size": 16, "shared_expert_intermediate_size": 24}
    config |= {"decoder_sparse_step": 2, "mlp_only_layers": [1]}
    attention, sparse = 2 * 48 * 48 + 2 * 48 * 24, 48 * 5 + 3 * 3 * 48 * 16 + 3 * 48 * 24 + 48
    assert weights(config) == 6 * attention + 2 * sparse + 4 * 3 * 48 * 40 + 48 * 50


def test_gpt2_and_distilbert_have_their_own_keys():
    gpt2 = products(
        {"model_type": "gpt2", "n_embd": 48, "n_head": 4, "n_layer": 3, "n_inner": None}, tokens=7
    )
    assert gpt2["feed_forward_up"] == (3, 1, 7, 48, 192)
    distil = {"model_type": "distilbert", "dim": 48, "n_heads": 4, "n_layers": 3, "hidden_dim": 20}
    assert products(distil, tokens=7)["feed_forward_down"] == (3, 1, 7, 20, 48)


@pytest.mark.parametrize(
    ("architecture", "more"),
    [
        ("BertModel", 0),
        ("BertForMaskedLM", 0),
        ("BertForSequenceClassification", 768 * 768 + 768 * 2),
        ("BertForTokenClassification", 512 * 768 * 2),
    ],
)
def test_an_encoders_head(architecture, more):
    assert macs({"model_type": "bert", "architectures": [architecture]}) == macs("bert-base") + more


def test_vit_has_the_macs_that_torchvision_lists():
    config = {"model_type": "vit", "architectures": ["ViTForImageClassification"], "num_labels": 1000}
    assert round(macs(config) / 1e9, 2) == 17.56
    assert round(macs(config | {"patch_size": 32}) / 1e9, 2) == 4.41
    assert macs(config, tokens=24 * 24 + 1, batch=2) == 2 * macs(config | {"image_size": 384})
    assert load(config).graph.tokens is None


def test_the_language_model_inside_a_larger_one():
    loaded = load({"model_type": "gemma3", "text_config": SMALL, "vision_config": {"patch_size": 14}})
    assert loaded.layers == load({"model_type": "gemma3_text", **SMALL}).layers
    assert loaded.uncounted == ("vision_config",)
    assert load({"model_type": "llava", "text_config": LLAMA}).layers == load(LLAMA).layers


def test_built_in_models_take_the_same_sizes():
    dims = {"tokens": 3, "past": 40, "batch": 2}
    assert load("llama3-8b-prefill", dims=dims).layers == load("llama3-8b-decode", dims=dims).layers
    assert products("llama3-8b-decode", batch=4)["scores"] == (32, 32, 4, 128, 2048)
    assert products("bert-base", tokens=128, past=0, batch=2) == {
        "qkv_and_output": (48, 1, 256, 768, 768),
        "scores": (12, 24, 128, 64, 128),
        "context": (12, 24, 128, 128, 64),
        "feed_forward_up": (12, 1, 256, 768, 3072),
        "feed_forward_down": (12, 1, 256, 3072, 768),
    }


def test_sizes_that_are_not_given_are_noted():
    assert "tokens=512, past=0, batch=1;" in load(LLAMA).notes[0]
    assert "tokens=1, batch=1;" in load(LLAMA, dims={"past": 7}).notes[0]
    assert "tokens=64," in load(LLAMA | {"max_position_embeddings": 64}).notes[0]


@pytest.mark.parametrize(
    ("quantization", "bits", "warning"),
    [
        ({"quant_method": "gptq", "bits": 3, "group_size": 128}, 3, None),
        (
            {"quant_method": "bitsandbytes", "load_in_4bit": True, "llm_int8_skip_modules": ["lm_head"]},
            4,
            None,
        ),
        (
            {"quant_method": "compressed-tensors", "config_groups": {"a": {"weights": {"num_bits": 8}}}},
            8,
            None,
        ),
        (
            {"quant_method": "awq", "bits": 4, "modules_to_not_convert": ["o_proj"]},
            4,
            "modules_to_not_convert",
        ),
        ({"quant_method": "aqlm"}, None, "'aqlm' is not modelled"),
    ],
)
def test_quantization_config(quantization, bits, warning):
    loaded = load(LLAMA | {"quantization_config": quantization})
    widths = {layer.name: layer.inputs[0].bits for layer in loaded.layers}
    assert (widths["down"], widths["key_and_value"], widths["scores"], widths["logits"]) == (
        bits,
        bits,
        None,
        None,
    )
    assert [warning in text for text in loaded.warnings] == [True] * bool(warning)


@pytest.mark.parametrize(
    ("keys", "dims", "words"),
    [
        ({"model_type": "mamba"}, {}, "model_type 'mamba' is not modelled"),
        ({"model_type": None}, {}, "has no model_type"),
        ({"text_config": {"model_type": "llama4_text"}}, {}, "'llama4_text' is not modelled"),
        ({"kv_lora_rank": 512}, {}, "kv_lora_rank asks for latent attention"),
        ({"num_local_experts": 8}, {}, "num_local_experts asks for experts"),
        ({"model_type": "bert", "position_embedding_type": "relative_key"}, {}, "'relative_key' positions"),
        ({"model_type": "qwen3", "layer_types": ["linear_attention"]}, {}, "'linear_attention' is not"),
        ({"model_type": "qwen3", "layer_types": ["full_attention"]}, {}, "lists 1 blocks"),
        ({"model_type": "mixtral", "num_experts_per_tok": 9}, {}, "more than the 8 experts"),
        ({"num_key_value_heads": 3}, {}, "3 does not divide the 4 query heads"),
        ({"hidden_size": 50}, {}, "4 does not divide the hidden size"),
        ({"hidden_size": None}, {}, "has no hidden_size"),
        ({"intermediate_size": [1, 2]}, {}, "intermediate_size of the llama model: give a whole number"),
        ({"vocab_size": 0}, {}, "give 1 or more"),
        ({"num_hidden_layers": 10**9}, {}, "too many blocks"),
        ({}, {"tokens": 0}, "sets tokens to 0"),
        ({}, {"past": -1}, "sets past to -1"),
        ({}, {"batch": 1.5}, "sets batch to 1.5"),
        ({}, {"tokens": 10**15}, "too many steps"),
        ({}, {"token": 4}, "Did you mean tokens?"),
        ({"model_type": "bert"}, {"past": 4}, "has no cache"),
    ],
)
def test_refusals(keys, dims, words):
    assert words in str(refusal(LLAMA | keys, dims=dims))


def test_an_unknown_key_is_named_and_a_harmless_one_is_not():
    harmless = {"rope_theta": 1e4, "torch_dtype": "bfloat16", "bos_token_id": 1, "hidden_act": "silu"}
    (warning,) = load(LLAMA | harmless | {"head_dims": 8}).warnings
    assert warning.endswith("no 'head_dims', so the layers are counted without. Did you mean head_dim?")


@pytest.mark.parametrize("name", ["config.json", "small.json", "small"])
def test_the_file_is_told_by_its_content(tmp_path, name):
    assert load(save(tmp_path, name, json.dumps(LLAMA))).layers == load(LLAMA).layers


def test_a_models_folder(tmp_path):
    others = ["tokenizer.json", "vocab.json", "generation_config.json", "1_Pooling/config.json"]
    for name in [*others, "onnx/model.onnx", "model.safetensors"]:
        save(tmp_path, name, '{"layers": 7, "nodes": 8}')
    for name, content in (("config.json", LLAMA), ("onnx/config.json", LLAMA), ("chip.json", CHIP)):
        save(tmp_path, name, json.dumps(content))
    loaded = load(tmp_path)
    assert (loaded.layers, loaded.accelerator.name, loaded.warnings) == (load(LLAMA).layers, "chip", ())


def test_the_command_line(tmp_path):
    files = [save(tmp_path, name, json.dumps(each)) for name, each in (("a.json", CHIP), ("b.json", LLAMA))]
    sizes = ["--dim", "tokens=3", "--dim", "past=0", "--dim", "batch=2"]
    total = run_json("schedule", *files, *sizes, "--time-limit", 0, "--jobs", 1)["total"]
    assert (total["tokens"], total["inferences"]) == (6, 2)
    part = run_json("schedule", *files, "--layer", "down", "--time-limit", 0, "--jobs", 1)["total"]
    assert (part["tokens"], part["inferences"]) == (None, None)
    assert "sets tokens to 0" in run("schedule", *files, "--dim", "tokens=0", code=2).stderr
