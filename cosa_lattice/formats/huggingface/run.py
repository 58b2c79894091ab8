"""The sizes of one run, from `--dim` and the defaults, and the notes on what is assumed of it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.fields import integer
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import excerpt
from cosa_lattice.formats.huggingface.blocks import expert_loads
from cosa_lattice.formats.huggingface.config import Config, positive
from cosa_lattice.formats.huggingface.transformer import Run, Transformer

DIMS = ("tokens", "past", "batch")
_USUAL_TOKENS = 512


def read_run(config: Config, model: Transformer, dims: Mapping[str, int], remarks: Remarks) -> Run:
    """The run that `dims` ask for. The file's `default_dims` come next, and then the usual sizes."""
    given = {name: _size(name, dims[name]) for name in DIMS if name in dims}
    positions_key = config.spelling("max_position_embeddings")
    positions = config.fields.read(positions_key, positive, None)
    if model.image:
        tokens = math.prod(model.image.patches) + 1
    else:
        tokens = 1 if given.get("past") else min(_USUAL_TOKENS, positions or _USUAL_TOKENS)
    stated = config.fields.each("default_dims", integer)
    sizes = {"tokens": tokens, "past": 0, "batch": 1} | stated | given
    run = Run(*(_size(name, sizes[name]) for name in DIMS))
    if run.past and not model.decoder:
        raise InputError(f"--dim sets past, and a {config.name} model has no cache; leave it out")
    if assumed := [name for name in DIMS if name not in given and (model.decoder or name != "past")]:
        settings = ", ".join(f"{name}={sizes[name]}" for name in assumed)
        remarks.note(f"The {config.name} model runs with {settings}; --dim sets other sizes.")
    if positions and run.past + run.tokens > positions:
        problem = (
            f"a sequence of {run.past + run.tokens:,} tokens is longer than {positions_key}, {positions:,}"
        )
        remarks.warn(problem, config.fields.at(positions_key))
    return run


def _size(name: str, value: object) -> int:
    least = 0 if name == "past" else 1
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"--dim sets {name} to {excerpt(value)}; give a whole number of {least} or more")
    return int(value)


def with_image_of(model: Transformer, run: Run) -> Transformer:
    """The model with a patch for each token but the class token. Patches that make no square make a row."""
    if not model.image or math.prod(model.image.patches) == (patches := run.tokens - 1):
        return model
    if not patches:
        raise InputError("--dim sets tokens to 1, which is the class token alone; add one for each patch")
    rows = math.isqrt(patches) if math.isqrt(patches) ** 2 == patches else 1
    return replace(model, image=replace(model.image, patches=(rows, patches // rows)))


def note_assumptions(model: Transformer, run: Run, remarks: Remarks) -> None:
    """Says how masks, sliding windows and experts are counted, where this run has them."""
    if model.decoder and run.tokens > 1:
        logits = " Logits are for the last token." if model.head == "logits" else ""
        remarks.note(f"Attention is counted dense, with no saving from the causal mask.{logits}")
    if (keys := min(map(run.keys, model.blocks))) < run.past + run.tokens:
        shared = ", and all of a sequence's queries are counted as reading the same ones" * (run.tokens > 1)
        remarks.note(f"In a block with a sliding window, a query sees {keys:,} keys{shared}.")
    if experts := next((block.experts for block in model.blocks if block.experts), None):
        loads = expert_loads(experts, run)
        each = " or ".join(f"{rows:,}" for _, rows in loads)
        remarks.note(
            f"The router sends each token to {experts.active} of {experts.count} experts. It is assumed to "
            f"spread a batch's tokens evenly, so {sum(count for count, _ in loads)} experts are active in a "
            f"block, each with {each} {'token' if each == '1' else 'tokens'}."
        )
