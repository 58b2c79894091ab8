"""Reads a `config.json`: finds its language model and its family, and builds one run of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.fields import Fields
from cosa_lattice.formats.common.network import Network
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.formats.common.tree import LocatedDict, errors_at
from cosa_lattice.formats.huggingface import blocks, other_keys
from cosa_lattice.formats.huggingface.config import Config, is_bare, transformer
from cosa_lattice.formats.huggingface.families import FAMILIES
from cosa_lattice.formats.huggingface.quantization import weight_bits
from cosa_lattice.formats.huggingface.run import DIMS, note_assumptions, read_run, with_image_of
from cosa_lattice.formats.huggingface.transformer import Transformer

_GENERATING = ("ForCausalLM", "ForConditionalGeneration", "LMHeadModel")
_OTHER_PARTS = ("vision_config", "audio_config")


def read_config(
    document: LocatedDict, dims: Mapping[str, int], symbols: set[str], remarks: Remarks
) -> Network:
    """One run of the model, of the sizes in `dims`. The names that it takes are added to `symbols`."""
    symbols.update(DIMS)
    with errors_at(document.origin):
        fields = Fields(document, "the model", document.origin)
        config = _language_model(fields, remarks)
        other_keys.check(config, remarks)
        architecture = next(iter(fields.names("architectures", ())), "")
        bits = weight_bits(fields, remarks) or weight_bits(config.fields, remarks)
        model = replace(transformer(config, architecture), weight_bits=bits)
        if config.assumed:
            values = ", ".join(f"{key}={str(value).lower()}" for key, value in config.assumed.items())
            remarks.note(f"Keys that the {config.name} model leaves out have their defaults: {values}.")
        _note_head(model, architecture, remarks)
        run = read_run(config, model, dims, remarks)
        note_assumptions(model, run, remarks)
        return blocks.network(with_image_of(model, run), run)


def _language_model(fields: Fields, remarks: Remarks) -> Config:
    """The model itself, or the language model inside one that also takes images or sound."""
    outer = fields.text("model_type")
    inner = Fields(fields.mapping("text_config", fields.entries), "the model", fields.origin)
    name = inner.text("model_type", outer).removesuffix("_text")
    if name not in FAMILIES or (inner.entries is not fields.entries and FAMILIES[name].kind != "decoder"):
        unknown = inner.text("model_type", outer) if name not in FAMILIES else outer
        raise InputError(
            f"the model_type {excerpt(unknown)} is not modelled; give an ONNX export of the model instead. "
            f"The families are {', '.join(FAMILIES)}",
            inner.at("model_type"),
        )
    for key in _OTHER_PARTS:
        if key in fields:
            remarks.warn(f"only the language model is counted, and not {key}", fields.at(key))
            remarks.uncounted.append(key)
    return Config(
        inner.entries.only(key for key in inner.entries if key not in _OTHER_PARTS), name, FAMILIES[name]
    )


def _note_head(model: Transformer, architecture: str, remarks: Remarks) -> None:
    if architecture and model.head is None:
        reason = "has no head" if is_bare(architecture) else "has a head that is not counted"
        remarks.note(f"{excerpt(architecture)} {reason}: the layers end with the last block.")
    elif architecture and model.head == "logits" and not architecture.endswith(_GENERATING):
        remarks.warn(f"the head of {excerpt(architecture)} is not known, and is counted as logits")
