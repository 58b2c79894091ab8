"""The keys of a `config.json` as the sizes of a transformer."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from cosa_lattice import limits
from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.fields import Fields, flag, integer, names
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.formats.common.tree import LocatedDict
from cosa_lattice.formats.huggingface.families import Family
from cosa_lattice.formats.huggingface.transformer import Block, Experts, Head, Image, Transformer

T = TypeVar("T")

_LAYER_TYPES = ("full_attention", "sliding_attention")


class Config:
    """A model's keys, read as its family reads them.

    Attributes:
        name: Its `model_type`.
        assumed: The keys that were read and are absent, each with its default.
    """

    def __init__(self, entries: LocatedDict, name: str, family: Family) -> None:
        self.entries, self.name, self.family = entries, name, family
        self.fields = Fields(entries, f"the {name} model", entries.origin)
        self.assumed: dict[str, Any] = {}

    def get(self, key: str, convert: Callable[[Any], T]) -> T | None:
        """A key's value, or else its default. None if it is null, or if the family has no such key."""
        if key not in self.family.defaults:
            return None
        if (spelt := self.spelling(key)) in self.entries:
            return self.fields.read(spelt, convert, None)
        if (default := self.family.defaults[key]) is None:
            return None
        self.assumed[spelt] = default
        return convert(default)

    def need(self, key: str, convert: Callable[[Any], T]) -> T:
        """The value of a key that may not be null."""
        value = self.get(key, convert)
        return self.fields.read(self.spelling(key), convert) if value is None else value

    def size(self, key: str) -> int:
        """The value of a key that is a size."""
        return self.need(key, positive)

    def spelling(self, key: str) -> str:
        """What this file calls a key. The common name wins over the family's own."""
        return key if key in self.entries else self.family.spellings.get(key, key)

    def error(self, key: str, problem: str) -> InputError:
        """The refusal of a key's value."""
        spelt = self.spelling(key)
        return InputError(f"{spelt} of {self.fields.what}: {problem}", self.fields.at(spelt))


def positive(value: Any) -> int:
    """A value as a size."""
    if (size := integer(value)) < 1:
        raise InputError(f"give 1 or more, not {excerpt(value)}")
    return size


def transformer(config: Config, architecture: str) -> Transformer:
    """The model's sizes, with the head of the class that `architecture` names."""
    family = config.family
    hidden, heads = config.size("hidden_size"), config.size("num_attention_heads")
    key_value_heads = config.get("num_key_value_heads", positive) or heads
    if heads % key_value_heads:
        raise config.error(
            "num_key_value_heads", f"{key_value_heads} does not divide the {heads} query heads"
        )
    head_dim = config.get("head_dim", positive)
    if head_dim is None and hidden % heads:
        raise config.error("num_attention_heads", f"{heads} does not divide the hidden size, {hidden}")
    count = config.size("num_hidden_layers")
    limits.check(count, limits.BLOCKS, "blocks", config.fields.at(config.spelling("num_hidden_layers")))
    if family.defaults["intermediate_size"] is None:
        feed_forward = config.get("intermediate_size", positive) or 4 * hidden
    else:
        feed_forward = config.size("intermediate_size")
    head, outputs = _head(config, architecture)
    return Transformer(
        hidden=hidden,
        heads=heads,
        key_value_heads=key_value_heads,
        head_dim=head_dim or hidden // heads,
        feed_forward=feed_forward,
        blocks=tuple(map(Block, _windows(config, count), _experts(config, count, feed_forward))),
        decoder=family.kind == "decoder",
        gated=family.gated,
        parallel=family.parallel,
        norms=family.norms,
        rotary=family.kind == "decoder" and family.rotary,
        head=head,
        outputs=outputs,
        image=_image(config) if family.kind == "vision" else None,
    )


def _windows(config: Config, count: int) -> list[int | None]:
    """The sliding window of each block."""
    is_on = "use_sliding_window" not in config.family.defaults or config.get("use_sliding_window", flag)
    window = config.get("sliding_window", positive) if is_on else None
    if (types := config.get("layer_types", names)) is not None:
        if other := next((each for each in types if each not in _LAYER_TYPES), None):
            modelled = " and ".join(_LAYER_TYPES)
            raise config.error("layer_types", f"{excerpt(other)} is not modelled; {modelled} are")
        if len(types) != count:
            raise config.error("layer_types", f"it lists {len(types)} blocks, and the model has {count}")
        return [window if each == "sliding_attention" else None for each in types]
    return [window if window and _slides(config, place) else None for place in range(count)]


def _slides(config: Config, place: int) -> bool:
    match config.family.sliding:
        case "pattern":
            return (place + 1) % config.size("sliding_window_pattern") != 0
        case "late":
            return place >= config.need("max_window_layers", integer)
        case "early":
            return place % 2 == 0 and place < config.need("max_window_layers", integer)
    return True


def _experts(config: Config, count: int, feed_forward: int) -> list[Experts | None]:
    """The experts of each block. Only Qwen's families have blocks without."""
    is_qwen = "decoder_sparse_step" in config.family.defaults
    if "num_experts" not in config.family.defaults or (is_qwen and config.need("num_experts", integer) == 0):
        return [None] * count
    total, active = config.size("num_experts"), config.size("num_experts_per_tok")
    if active > total:
        raise config.error("num_experts_per_tok", f"{active} is more than the {total} experts")
    if not is_qwen:
        return [Experts(total, active, feed_forward)] * count
    shared = config.get("shared_expert_intermediate_size", lambda value: integer(value) and positive(value))
    experts = Experts(total, active, config.size("moe_intermediate_size"), shared or 0)
    dense = config.get("mlp_only_layers", lambda value: set(map(integer, names(value)))) or set()
    step = config.size("decoder_sparse_step")
    return [None if place in dense or (place + 1) % step else experts for place in range(count)]


def _head(config: Config, architecture: str) -> tuple[Head | None, int]:
    if architecture.endswith("ForQuestionAnswering"):
        return "tokens", 2
    if architecture.endswith("ForTokenClassification"):
        return "tokens", _labels(config.fields)
    if architecture.endswith(("ForSequenceClassification", "ForImageClassification")):
        return "sequence", _labels(config.fields)
    if config.family.kind == "decoder" and not is_bare(architecture):
        return "logits", config.size("vocab_size")
    return None, 0


def is_bare(architecture: str) -> bool:
    """Whether a class has no head, as `LlamaModel` has none and `GPT2LMHeadModel` has one."""
    return architecture.endswith("Model") and "Head" not in architecture


def _labels(fields: Fields) -> int:
    return fields.read("num_labels", positive, None) or len(fields.mapping("id2label", ())) or 2


def _image(config: Config) -> Image:
    (height, width), patch = config.need("image_size", _pair), config.need("patch_size", _pair)
    if patch[0] > height or patch[1] > width:
        raise config.error("patch_size", "a patch is larger than the image")
    return Image(config.size("num_channels"), (height // patch[0], width // patch[1]), patch)


def _pair(value: Any) -> tuple[int, int]:
    sides = value if isinstance(value, list) else [value, value]
    if len(sides) != 2:
        raise InputError("give one number, or a height and a width")
    return positive(sides[0]), positive(sides[1])
