"""The entries that constraints and mappings share: a target, a type, factors and a permutation."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, cast

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.fields import Fields, names, text
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import did_you_mean, excerpt
from cosa_lattice.formats.common.tree import LocatedDict, LocatedList
from cosa_lattice.formats.timeloop.fields import merged, timeloop_fields

Relation = Literal["=", "<=", ">="]

_KINDS = {
    "temporal": "temporal",
    "spatial": "spatial",
    **dict.fromkeys(("bypass", "bypassing", "datatype", "dataspace"), "bypass"),
    **dict.fromkeys(("utilization", "utilisation", "parallelism"), "utilization"),
}
_LOOP_KEYS = (
    *("factors", "permutation", "factors_only", "default_max_factor", "default_min_factor"),
    *("no_iteration_over_dataspaces", "must_iterate_over_dataspaces"),
)
_KEYS = {
    "temporal": _LOOP_KEYS,
    # Instances never pass data to each other in our cost model, so no_link_transfer always holds.
    "spatial": (*_LOOP_KEYS, "split", "no_link_transfer", "factors_x", "factors_y"),
    "bypass": ("keep", "bypass", "keep_only", "bypass_only"),
    "utilization": ("min",),
}
_REFUSED = (
    *("no_reuse", "no_temporal_reuse", "no_multicast_no_reduction", "no_coalesce", "rmw_first_update"),
    *("remainders", "maximize_dims", "maximize_dims_capacity", "skew", "max_overbooked_proportion"),
)
_FACTOR = re.compile(
    r"(?:(?P<name>[^\W\d]\w{0,99}+)\s*+(?P<relation><=|>=|=++)|(?P<letters>[A-Za-z]{1,99}+))"
    r"\s*+(?P<size>[0-9]{1,18}+)(?:,(?P<last>[0-9]{1,18}+))?(?![0-9.])[\s,;]*+"
)


class FactorBound(NamedTuple):
    """One entry of `factors`. A size of 0 is the whole dimension."""

    dimension: str
    relation: Relation
    size: int


@dataclass(frozen=True)
class Directive:
    """One temporal, spatial, bypass or utilization entry. On a node that is no level, `target` is None."""

    target: str | int | None
    kind: str
    fields: Fields

    @property
    def origin(self) -> Origin:
        """Where it stands."""
        return self.fields.origin

    def level(self, levels: Sequence[str]) -> str:
        """The level that it names. A number counts from the innermost, and a container means its fan-out."""
        if isinstance(self.target, int) and 0 <= self.target < len(levels):
            return levels[-1 - self.target]
        name, fanout = str(self.target), fanout_level_name(str(self.target))
        for candidate in (fanout, name) if self.kind == "spatial" else (name, fanout):
            if candidate in levels:
                return candidate
        advice = did_you_mean(name, levels) or f" The levels are {', '.join(levels)}."
        raise InputError(f"the target {excerpt(self.target)} is no storage level.{advice}", self.origin)

    def factors(self, key: str = "factors") -> tuple[FactorBound, ...]:
        """The factors under a key; none if the key is absent."""
        return self.fields.read(key, parse_factors, ())

    def permutation(self, dimensions: Collection[str]) -> tuple[str, ...]:
        """The dimensions of its permutation, innermost first."""
        return self.fields.read("permutation", lambda value: parse_permutation(value, dimensions), ())

    def tensors(self, key: str) -> tuple[str, ...]:
        """The names of the tensors under a key."""
        return self.fields.read(key, lambda value: () if value == "" else names(value), ())


def fanout_level_name(node: str) -> str:
    """What Timeloop's front end calls the level that it puts above a node with a fan-out."""
    return f"inter_{node}_spatial"


def directives_of(entries: Any, origin: Origin) -> Iterator[Directive]:
    """The directives in a list of them, or in a list of targets that each hold `constraints`."""
    if not isinstance(entries, LocatedList):
        raise InputError(
            f"give a list of entries that each have a target and a type, not {excerpt(entries)}", origin
        )
    for value, at in entries.located():
        entry = timeloop_fields(value, "a directive", at, None, {"name": "target"})
        if "constraints" not in entry:
            yield directive_of(value, at)
            continue
        for inner, inner_at in entry.sequence("constraints").located():
            yield directive_of(inner, inner_at, target=entry.read("target", _target))


def directive_of(
    value: Any, origin: Origin, kind: str | None = None, target: str | int | None = None
) -> Directive:
    """One entry as a directive. `kind` and `target` stand in for the keys that its place implies."""
    entry = timeloop_fields(value, "a directive", origin, None, {"name": "target"})
    written: str = entry.text("type") if kind is None else kind
    written = written.lower()
    entries = entry.entries
    if "attributes" in entry:
        entries = merged(
            entries, timeloop_fields(entry.mapping("attributes"), "attributes", origin, None).entries
        )
    for key in _REFUSED:
        if entries.get(key) or written == key:
            raise InputError(f"{key} is not modelled, so it cannot be honoured; remove it", entries.at(key))
    if written not in _KINDS:
        advice = did_you_mean(written, _KINDS) or " Give temporal, spatial, bypass or utilization."
        raise InputError(f"{excerpt(written)} is no type of directive.{advice}", entry.at("type"))
    if target is None and _KINDS[written] != "utilization":
        target = entry.read("target", _target)
    rest = entries.only(key for key in entries if key not in ("target", "type", "attributes", *_REFUSED))
    what = f"the {written} directive" + ("" if target is None else f" of {target}")
    return Directive(target, _KINDS[written], Fields(rest, what, origin, _KEYS[_KINDS[written]]))


def _target(value: Any) -> str | int:
    return value if type(value) is int else text(value)


def _words(value: Any) -> str:
    """A list or a text as one text, without its comment."""
    parts = value if isinstance(value, list) else [value]
    return " ".join(text(part).partition("#")[0] for part in parts if part != "").strip()


def parse_factors(value: Any) -> tuple[FactorBound, ...]:
    """The factors in `R1 S1`, `R=1,S=1`, `M<=8`, a list of these, or keys and values."""
    if isinstance(value, dict):
        value = [
            f"{name}={text(size)}".replace("=<=", "<=").replace("=>=", ">=") for name, size in value.items()
        ]
    written, position = _words(value), 0
    bounds: dict[tuple[str, str], FactorBound] = {}
    while position < len(written):
        if not (match := _FACTOR.match(written, position)):
            raise InputError(f"{excerpt(written[position:])} is no factor; write factors as in R=3 P=16 M<=8")
        dimension, size = match["name"] or match["letters"], int(match["size"])
        if match["last"] and int(match["last"]) != size:
            raise InputError(
                f"the remainder in {match[0].strip()} is not modelled; factors must divide evenly"
            )
        bound = FactorBound(
            dimension, cast(Relation, match["relation"] if match["relation"] in ("<=", ">=") else "="), size
        )
        if bounds.setdefault(bound[:2], bound) != bound:
            raise InputError(f"{dimension} has two factors; keep one")
        position = match.end()
    return tuple(bounds.values())


def parse_permutation(value: Any, dimensions: Collection[str]) -> tuple[str, ...]:
    """The dimensions in `NPQ RS` or a list. A word that is one of `dimensions` is not taken as letters."""
    order: list[str] = []
    for word in _words(value).replace(",", " ").split():
        order += [word] if word in dimensions else word
    if len(set(order)) < len(order):
        raise InputError(f"{excerpt(_words(value))} names a dimension twice; name each once")
    return tuple(order)


def section_directives(section: Any, origin: Origin, remarks: Remarks) -> Iterator[Directive]:
    """The directives of a section: a list, or its `targets`, `constraints` or the list that this names."""
    if not isinstance(section, LocatedDict):
        yield from directives_of(section, origin)
        return
    named = [
        key for key in timeloop_fields(section, "", origin, None).entries if key.startswith("constraints_")
    ]
    fields = timeloop_fields(
        section, "the mapspace", origin, ("constraints", "targets", "version", "template", *named)
    )
    if (template := fields.text("template", "uber")) != "uber":
        remarks.warn(f"the {template} mapspace is not modelled; factors divide evenly", fields.at("template"))
    chosen = "constraints"
    if isinstance(fields.entries.get(chosen), str) and fields.entries[chosen]:
        chosen = f"constraints_{fields.text(chosen)}".lower().replace("-", "_")
        if chosen not in named:
            raise InputError(
                f"there is no list {chosen}.{did_you_mean(chosen, named)}", fields.at("constraints")
            )
    for key in named:
        if key != chosen:
            remarks.warn(f"{key} is not applied, because `constraints:` does not choose it", fields.at(key))
    for key in (chosen, "targets"):
        if fields.entries.get(key):
            yield from section_directives(fields.entries[key], fields.at(key), remarks)
