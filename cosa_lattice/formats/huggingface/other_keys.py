"""The keys that are not read: those that change no product, those that would, and those that are unknown."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import did_you_mean, excerpt
from cosa_lattice.formats.huggingface.config import Config

_EXPERTS = "experts of another kind than this family has"
_NOT_MODELLED: Mapping[str, str] = {
    "add_cross_attention": "cross-attention",
    "cross_attention_layers": "cross-attention",
    "is_encoder_decoder": "an encoder with a decoder",
    "pruned_heads": "pruned heads",
    "per_layer_config": "sizes that differ from block to block",
    "kv_lora_rank": "latent attention",
    "q_lora_rank": "latent attention",
    "attention_chunk_size": "chunked attention",
    "num_kv_shared_layers": "a cache that blocks share",
    "use_bidirectional_attention": "a decoder that is used as an encoder",
    "num_experts": _EXPERTS,
    "num_local_experts": _EXPERTS,
    "n_routed_experts": _EXPERTS,
    "n_shared_experts": _EXPERTS,
}
_HARMLESS = re.compile(
    # Steps that multiply no matrices, and training.
    r".*(rope|rotary|norm|drop|_eps|bias|_act$|activation|softcap|jitter|loss_coef|initializer|scale_attn).*"
    r"|query_pre_attn_scalar|reorder_and_upcast_attn|sinusoidal_pos_embds|relative_attention_num_buckets"
    r"|pretraining_tp|gradient_checkpointing|finetuning_task|problem_type|encoder_stride|pooler_.*|summary_.*"
    r"|interpolate_factor|full_attn_mod|sliding_window_size"
    # Look-ups, and what is read elsewhere.
    r"|tie_.*|(type_)?vocab_size|.*position_embeddings|position_embedding_type|n_ctx|max_window_layers"
    r"|model_type|architectures|id2label|label2id|num_labels|quantization(_config)?|default_dims|is_decoder"
    # Generation, and the library's own.
    r"|_.*|.*_token_(ids?|index)|.*_version|.*dtype|.*_implementation|use_cache|output_.*|return_dict.*"
    r"|task_specific_params|tokenizer_class|transformers\.js_config|is_llama_config|unsloth_.*|torchscript"
    r"|(max|min)_length|do_sample|temperature|top_[kp]|typical_p|num_beam.*|.*_penalty|early_stopping|prefix"
    r"|.*no_repeat_ngram_size|num_return_sequences|chunk_size_feed_forward|.*suppress_tokens|use_bfloat16"
)


def check(config: Config, remarks: Remarks) -> None:
    """Refuses the keys that change the products and are not modelled, and warns of those that are unknown."""
    family, entries = config.family, config.entries
    read = {*family.defaults, *family.spellings.values()}
    others = {key: value for key, value in entries.items() if key not in read and value}
    for key, value in others.items():
        if meaning := _not_modelled(config, key, value):
            raise InputError(
                f"{key} asks for {meaning}, which is not modelled for {config.name}; "
                "give an ONNX export of the model instead",
                entries.at(key),
            )
    if others.pop("auto_map", None):
        remarks.note(
            f"auto_map names the model's own code, which is not read: it is taken for {config.name}."
        )
    if unknown := [key for key in others if not _HARMLESS.fullmatch(key[:100])]:
        listed = ", ".join(map(excerpt, unknown[:20])) + (" and more" if unknown[20:] else "")
        remarks.warn(
            f"{config.name} models have no {listed}, so the layers are counted without."
            + did_you_mean(unknown[0], read - entries.keys()),
            entries.at(unknown[0]),
        )


def _not_modelled(config: Config, key: str, value: Any) -> str | None:
    if key == "position_embedding_type" and value != "absolute":
        return f"{excerpt(value)} positions"
    if key == "is_decoder" and config.family.kind != "decoder":
        return "an encoder that is used as a decoder"
    return _NOT_MODELLED.get(key)
