"""The width of a quantised model's weights, where its `quantization_config` states one."""

from __future__ import annotations

import re

from cosa_lattice.formats.common.fields import Fields
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import excerpt, first_few
from cosa_lattice.formats.huggingface.config import positive

_KEYS = ("quantization_config", "quantization")
_STATING_BITS = ("gptq", "awq", "auto-round", "")
_OF_8_BITS = ("fp8", "fbgemm_fp8", "eetq")
# Keys that give some modules another width.
_EXCEPTIONS = (
    "modules_to_not_convert",
    "llm_int8_skip_modules",
    "ignore",
    "ignored_layers",
    "modules_in_block_to_quantize",
    "dynamic",
    "extra_config",
    "kv_cache_scheme",
    "lm_head",
)
_LEFT_WIDE_ANYWAY = re.compile(r"(lm_head|gate|norm|embed_tokens)\$?$|vis(ion|ual)|multi_modal")


def weight_bits(model: Fields, remarks: Remarks) -> int | None:
    """The width of the blocks' weights. What the file says beyond that is named in a warning."""
    key = next((key for key in _KEYS if key in model), None)
    if key is None:
        return None
    fields = Fields(model.mapping(key), key, model.at(key))
    method = fields.text("quant_method", "").lower()
    bits = _stated(fields, method)
    if bits is None:
        problem = (
            f"{key}{f' by {excerpt(method)}' * bool(method)} is not modelled; give the widths with --bits"
        )
        remarks.warn(problem, model.at(key))
        return None
    remarks.note(
        f"By {key}, the weights of attention and of the feed-forward networks take {bits} bits. Scales and "
        "zero points are not counted, and other tensors keep their widths; --bits sets others."
    )
    if exceptions := [name for name, value in fields.entries.items() if _is_exception(name, value)]:
        problem = f"{key} gives some tensors other widths by {first_few(exceptions)}, which is not modelled"
        remarks.warn(problem, fields.at(exceptions[0]))
    return bits


def _stated(fields: Fields, method: str) -> int | None:
    if fields.flag("load_in_4bit", False):
        return 4
    if fields.flag("load_in_8bit", False) or method in _OF_8_BITS:
        return 8
    if method == "compressed-tensors" and not fields.entries.get("sparsity_config"):
        groups = fields.each(
            "config_groups", lambda group: _group_bits(Fields(group, "a group", fields.origin))
        )
        return next(iter(groups.values())) if len(set(groups.values())) == 1 else None
    return fields.read("bits", positive, None) if method in _STATING_BITS else None


def _group_bits(group: Fields) -> int | None:
    if "weights" not in group:
        return None
    return Fields(group.mapping("weights"), "weights", group.origin).read("num_bits", positive, None)


def _is_exception(key: str, value: object) -> bool:
    if key in _EXCEPTIONS and isinstance(value, list):
        return not all(_LEFT_WIDE_ANYWAY.search(str(module)) for module in value)
    is_module = "." in key  # MLX lists each module that differs
    return is_module or (key in _EXCEPTIONS and bool(value))
