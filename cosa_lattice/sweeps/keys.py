"""The name under which a solve is stored: a hash of all that decides its result, and of nothing else."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping as Table
from dataclasses import fields, is_dataclass, replace
from typing import Any

from cosa_lattice.scheduling.data import constraints
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level, Mac
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.workload import Tensor, Workload

FORMAT = 1
REVISION = 1
"""Raise this when the cost model changes or a proof is mended, so that no earlier solve is reused."""

# These are part of every stored key, so they stay as they are when a class is renamed.
_TAGS: dict[type, str] = {
    Accelerator: "Accelerator",
    Level: "Level",
    Mac: "Mac",
    Workload: "Workload",
    Tensor: "Tensor",
    Options: "Options",
    constraints.Factor: "Factor",
    constraints.LoopOrder: "Order",
    constraints.Split: "Split",
    constraints.Keep: "Keep",
    constraints.KeepOnly: "KeepOnly",
    constraints.CapacityShare: "Share",
    constraints.MinUtilisation: "MinUtilisation",
}


def bare_accelerator(accelerator: Accelerator) -> Accelerator:
    """Without its name or its files' lines, which would otherwise find their way into a stored reason."""
    rules = tuple(replace(rule, origin=None) for rule in accelerator.constraints)
    return replace(accelerator, name="design", constraints=rules)


def bare_layer(workload: Workload) -> Workload:
    return replace(workload, name="layer", count=1)


def accelerator_digest(accelerator: Accelerator) -> str:
    return digest(_plain(replace(accelerator, name="design")))


def layer_digest(workload: Workload, options: Options) -> str:
    return digest(_plain([bare_layer(workload), replace(options, gap=options.target_gap)]))


def solve_key(accelerator: str, layer: str) -> str:
    """Takes the two digests, so that neither is worked out again for each solve."""
    return hashlib.sha256(f"{FORMAT} {REVISION} {accelerator} {layer}".encode()).hexdigest()


def digest(data: Any) -> str:
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()


def _plain(value: Any) -> Any:
    """Takes in every field by itself. One that is unset is left out, so adding one keeps earlier keys."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, tuple | list):
        return [_plain(each) for each in value]
    if isinstance(value, Table):
        return _plain(list(value.items()))  # the order of dimensions steers the search
    if is_dataclass(value):
        given = ((field.name, getattr(value, field.name)) for field in fields(value) if field.compare)
        kept = {name: _plain(each) for name, each in given if each is not None and each is not False}
        return [_TAGS[type(value)], kept]
    return _plain(float(value))
