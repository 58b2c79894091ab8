"""Designs, layers and options in the canonical form that is hashed into a solve's key.

The names in `_STORED_AS` are part of every key on users' disks, so they never change. A class may be renamed
freely, and a renamed field becomes `stored_name="new_name"`. A new field needs no entry: it enters a key only
where it differs from its default, so that default must give the results that there were before the field.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import MISSING, Field, dataclass, fields, is_dataclass
from functools import cache
from typing import Any

from cosa_lattice.scheduling.data import constraints
from cosa_lattice.scheduling.data.accelerator import Accelerator, Level, Mac
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.scheduling.data.workload import Tensor, Workload


@dataclass(frozen=True)
class _Names:
    """A class's `tag` in a key, the attribute behind each stored name, and the defaults of newer fields."""

    tag: str
    attributes: dict[str, str]
    newer: dict[str, Any]


def _entry(tag: str, stored_names: str, **renamed: str) -> tuple[str, dict[str, str]]:
    return tag, {name: name for name in stored_names.split()} | renamed


_STORED_AS: dict[type, tuple[str, dict[str, str]]] = {
    Accelerator: _entry("Accelerator", "name levels mac constraints span_mesh"),
    Level: _entry(
        "Level",
        "name capacity_bits word_bits fanout read_pj write_pj update_pj dram block cluster "
        "read_bandwidth write_bandwidth shared_bandwidth buffering tensor_bits",
    ),
    Mac: _entry("Mac", "name word_bits energy_pj cycles"),
    Workload: _entry("Workload", "name sizes inputs output count"),
    Tensor: _entry("Tensor", "name axes bits"),
    Options: _entry("Options", "objective gap time_limit weights max_cycles max_energy pad pareto"),
    constraints.Factor: _entry("Factor", "level kind dimension size relation"),
    constraints.LoopOrder: _entry("Order", "level innermost"),
    constraints.Split: _entry("Split", "level order split"),
    constraints.Keep: _entry("Keep", "level tensor kept"),
    constraints.KeepOnly: _entry("KeepOnly", "level tensors"),
    constraints.CapacityShare: _entry("Share", "level tensor fraction"),
    constraints.MinUtilisation: _entry("MinUtilisation", "fraction"),
}


def canonical(value: Any) -> Any:
    """The value as plain data for JSON, in which 2 and 2.0 are the same, as are a tuple and a list."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, tuple | list):
        return [canonical(each) for each in value]
    if isinstance(value, frozenset):
        return canonical(sorted(value))
    if isinstance(value, Mapping):
        return canonical(list(value.items()))  # the order of dimensions steers the search
    if is_dataclass(value):
        return _tagged(value)
    return canonical(float(value))


def _tagged(value: Any) -> list[Any]:
    kind: type = type(value)
    names = _names_of(kind)
    listed = ((name, getattr(value, attribute)) for name, attribute in names.attributes.items())
    kept = {name: each for name, each in listed if each is not None and each is not False}
    kept |= {name: each for name, usual in names.newer.items() if (each := getattr(value, name)) != usual}
    return [names.tag, {name: canonical(each) for name, each in kept.items()}]


@cache
def _names_of(kind: type) -> _Names:
    """A user's subclass may cost differently from its base, so it keeps its own name and fields."""
    base = next((each for each in kind.__mro__ if each in _STORED_AS), None)
    tag, attributes = _STORED_AS[base] if base else ("", {})
    inherited = {field.name: _default(field) for field in fields(base) if field.compare} if base else {}
    own = {field.name: field.name for field in fields(kind) if field.compare and field.name not in inherited}
    newer = {name: default for name, default in inherited.items() if name not in attributes.values()}
    return _Names(tag if kind is base else kind.__name__, attributes | own, newer)


def _default(field: Field[Any]) -> Any:
    return field.default if field.default_factory is MISSING else field.default_factory()
