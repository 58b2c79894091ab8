"""The families that are read, each with the values that `transformers` gives to the keys that are absent."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from cosa_lattice.formats.huggingface.transformer import Norms


@dataclass(frozen=True)
class Family:
    """One `model_type`.

    Attributes:
        defaults: Each key that it reads, with its default. None means that other keys decide the value.
        kind: Whether it generates text, encodes text or encodes an image.
        gated: Whether its feed-forward networks have a gate.
        parallel: Whether attention and the feed-forward network read the same input.
        norms: Whether a norm comes before attention and the feed-forward network, after their residual adds,
            or around each of them, inside the residual.
        rotary: Whether a decoder rotates its queries and keys. All that normalise them do.
        sliding: The blocks that have the `sliding_window`, unless `layer_types` lists them: all of them, all
            but each `sliding_window_pattern`th, those from `max_window_layers` on, or every other one before.
        spellings: Its own names for keys.
    """

    defaults: Mapping[str, Any]
    kind: Literal["decoder", "encoder", "vision"] = "decoder"
    gated: bool = True
    parallel: bool = False
    norms: Norms = "before"
    rotary: bool = True
    sliding: Literal["all", "pattern", "late", "early"] = "all"
    spellings: Mapping[str, str] = field(default_factory=dict)

    def but(self, **defaults: Any) -> Family:
        """The family with more keys, or other defaults."""
        return replace(self, defaults={**self.defaults, **defaults})


def _sizes(blocks: int, hidden: int, heads: int, feed_forward: int | None, **others: Any) -> dict[str, Any]:
    return {
        "num_hidden_layers": blocks,
        "hidden_size": hidden,
        "num_attention_heads": heads,
        "intermediate_size": feed_forward,
        **others,
    }


def _decoder(
    blocks: int,
    hidden: int,
    heads: int,
    key_value_heads: int | None,
    feed_forward: int,
    vocabulary: int,
    **traits: Any,
) -> Family:
    others = {"num_key_value_heads": key_value_heads, "head_dim": None, "vocab_size": vocabulary}
    return Family(_sizes(blocks, hidden, heads, feed_forward, **others), **traits)


_LOCAL_EXPERTS = {"num_experts": "num_local_experts"}
_QWEN_WINDOW = {"use_sliding_window": False, "sliding_window": 4096}
_QWEN_LAYERS = {**_QWEN_WINDOW, "max_window_layers": 28, "layer_types": None}
_QWEN_SPARSITY = {"decoder_sparse_step": 1, "mlp_only_layers": None}

_MISTRAL = _decoder(32, 4096, 32, 8, 14336, 32000).but(sliding_window=4096, layer_types=None)
_MIXTRAL = _decoder(32, 4096, 32, 8, 14336, 32000, spellings=_LOCAL_EXPERTS).but(
    sliding_window=None, num_experts=8, num_experts_per_tok=2
)
_QWEN2 = _decoder(32, 4096, 32, 32, 22016, 151936, sliding="late").but(**_QWEN_LAYERS)
_QWEN2_VL = (
    _decoder(80, 8192, 64, 8, 29568, 152064, sliding="late").but(**_QWEN_LAYERS).but(max_window_layers=80)
)
_GEMMA2 = _decoder(26, 2304, 8, 4, 9216, 256000, sliding="pattern", norms="around").but(
    head_dim=256, sliding_window=4096, sliding_window_pattern=2, layer_types=None
)
_BERT = Family(_sizes(12, 768, 12, 3072), "encoder", gated=False, norms="after")

FAMILIES: Mapping[str, Family] = {
    "llama": _decoder(32, 4096, 32, None, 11008, 32000),
    "mistral": _MISTRAL,
    "ministral": _MISTRAL,
    "mixtral": _MIXTRAL,
    "qwen2": _QWEN2,
    "qwen3": _QWEN2.but(head_dim=128),
    "qwen2_vl": _QWEN2_VL,
    "qwen2_5_vl": _QWEN2_VL,
    "qwen3_vl": _decoder(32, 4096, 32, 32, 22016, 151936).but(head_dim=128),
    "qwen2_moe": _decoder(24, 2048, 16, 16, 5632, 151936, sliding="early").but(
        **_QWEN_LAYERS,
        **_QWEN_SPARSITY,
        num_experts=60,
        num_experts_per_tok=4,
        moe_intermediate_size=1408,
        shared_expert_intermediate_size=5632,
    ),
    "qwen3_moe": _decoder(24, 2048, 32, 4, 6144, 151936, spellings=_LOCAL_EXPERTS).but(
        **_QWEN_WINDOW, **_QWEN_SPARSITY, num_experts=128, num_experts_per_tok=8, moe_intermediate_size=768
    ),
    "gemma": _decoder(28, 3072, 16, 16, 24576, 256000).but(head_dim=256),
    "gemma2": _GEMMA2,
    "gemma3": _GEMMA2.but(vocab_size=262208, sliding_window_pattern=6),
    "phi": _decoder(24, 2048, 32, None, 8192, 51200, gated=False, parallel=True),
    "phi3": _decoder(32, 3072, 32, None, 8192, 32064).but(sliding_window=None),
    "phimoe": _MIXTRAL.but(intermediate_size=6400, vocab_size=32064, num_experts=16),
    "gpt2": Family(
        _sizes(12, 768, 12, None, vocab_size=50257),
        gated=False,
        rotary=False,
        spellings={
            "num_hidden_layers": "n_layer",
            "hidden_size": "n_embd",
            "num_attention_heads": "n_head",
            "intermediate_size": "n_inner",
            "max_position_embeddings": "n_positions",
        },
    ),
    "bert": _BERT,
    "roberta": _BERT,
    "xlm-roberta": _BERT,
    "camembert": _BERT,
    "mpnet": _BERT,
    "distilbert": replace(
        _BERT.but(num_hidden_layers=6),
        spellings={
            "num_hidden_layers": "n_layers",
            "hidden_size": "dim",
            "num_attention_heads": "n_heads",
            "intermediate_size": "hidden_dim",
        },
    ),
    "vit": replace(_BERT, kind="vision", norms="before").but(
        image_size=224, patch_size=16, num_channels=3, head_dim=None
    ),
}
"""By `model_type`. The language model inside `gemma3`, which is `gemma3_text`, goes by the shorter name."""
