"""Timeloop's constraints as ours."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, cast

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.layers import CONV_DIMENSIONS, channel_renames
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import did_you_mean
from cosa_lattice.formats.timeloop.directives import Directive, FactorBound
from cosa_lattice.formats.timeloop.hierarchy import ParallelBranch
from cosa_lattice.scheduling.data.constraints import (
    Constraint,
    Factor,
    Keep,
    KeepOnly,
    LoopKind,
    LoopOrder,
    MinUtilisation,
    Split,
)
from cosa_lattice.scheduling.data.roles import DIMENSION_ROLES, dimensions_called
from cosa_lattice.scheduling.data.workload import ROLES, Workload

_OUTERMOST_MARK = "_"


class ConstraintTranslator:
    """Turns directives into constraints on `levels`. `layers` say what "every dimension" means."""

    def __init__(self, levels: Sequence[str], layers: Sequence[Workload], remarks: Remarks) -> None:
        self._levels, self._remarks = levels, remarks
        self._layers = list({(tuple(layer.sizes), layer.tensors): layer for layer in layers}.values())
        sizes = [name for layer in self._layers for name in layer.sizes]
        self._dimensions = tuple(dict.fromkeys(sizes or (*CONV_DIMENSIONS, "M", "G")))
        tensors = [tensor.name for layer in self._layers for tensor in layer.tensors]
        self._tensors = tuple(dict.fromkeys(tensors or ROLES))
        self._renamed: dict[str, str] = {}
        self._letters: dict[int, dict[str, str]] = {}

    def constraints(self, directives: Sequence[Directive]) -> Iterator[Constraint]:
        """The constraints that the directives stand for."""
        self._match_dimensions(directives)
        spatial: dict[str, list[Directive]] = {}
        for directive in directives:
            if directive.kind == "utilization":
                yield MinUtilisation(directive.fields.number("min"), origin=directive.origin)
            elif directive.target is None:
                self._check_without_level(directive)
            elif directive.kind == "bypass":
                yield from self._keeps(directive)
            else:
                yield from self._factors(directive)
                if directive.kind == "spatial":
                    spatial.setdefault(directive.level(self._levels), []).append(directive)
                elif order := self._order(directive):
                    yield LoopOrder(directive.level(self._levels), order, origin=directive.origin)
        for level, group in spatial.items():
            yield from self._splits(level, group)

    def no_temporal_loops(self, level: str, origin: Origin) -> Iterator[Constraint]:
        """The constraints that leave a level no temporal loop."""
        return (Factor(level, "temporal", name, 1, origin=origin) for name in self._dimensions)

    def parallel_constraints(
        self, branches: list[ParallelBranch], others: Sequence[Directive]
    ) -> Iterator[Constraint]:
        """The constraints of a `!Parallel`: each branch holds only the tensors that it is told to keep."""
        kept: list[dict[str, None]] = []
        for branch in branches:
            directives = branch.directives + [each for each in others if each.target in branch.levels]
            kept.append(dict.fromkeys(name for each in directives for name in self._kept(each)))
        for branch, own in zip(branches, kept, strict=True):
            origin = branch.directives[0].origin if branch.directives else None
            if len(branch.levels) == 1:
                yield KeepOnly(branch.levels[0], tuple(own), origin=origin)
                continue
            elsewhere = [name for tensors in kept for name in tensors if name not in own]
            yield from (
                Keep(level, name, False, origin=origin) for level in branch.levels for name in elsewhere
            )

    def _match_dimensions(self, directives: Sequence[Directive]) -> None:
        named: set[str] = set()
        for directive in directives:
            for key in ("factors", "factors_only"):
                named.update(bound.dimension for bound in directive.factors(key))
            named.update(directive.permutation(self._dimensions))
        self._renamed |= channel_renames(named, self._layers, self._remarks)
        named = {self._renamed.get(name, name) for name in named}
        # Where constraints bind a layer by role, "every dimension" must be spelt in their letters too.
        for place, layer in enumerate(self._layers):
            called = dimensions_called(named, layer).items()
            letters = {own: name for name, owns in called if name not in DIMENSION_ROLES for own in owns}
            self._letters[place] = {name: letters.get(name, name) for name in layer.sizes}
        spelt = (name for letters in self._letters.values() for name in letters.values())
        self._dimensions = tuple(dict.fromkeys(spelt)) or self._dimensions

    def _check_without_level(self, directive: Directive) -> None:
        """What stands on a container or the MACs binds no level, and must need none."""
        fields = directive.fields
        if directive.kind == "spatial":
            idle = all(bound.size == 1 or bound.relation == "<=" for bound in self._bounds(directive))
        else:
            idle = not any(fields.entries.values())
        if not idle:
            needs = "a fan-out" if directive.kind == "spatial" else "a storage component"
            raise InputError(f"{fields.what} cannot be honoured; it needs {needs}", directive.origin)

    def _bounds(self, directive: Directive) -> list[FactorBound]:
        fields = directive.fields
        written = [*directive.factors(), *directive.factors("factors_only")]
        bounds = [
            bound._replace(dimension=self._renamed.get(bound.dimension, bound.dimension)) for bound in written
        ]
        for key, relation in (("default_max_factor", "<="), ("default_min_factor", ">=")):
            if key in fields:
                given = {bound.dimension for bound in bounds if bound.relation in (relation, "=")}
                rest = [name for name in self._dimensions if name not in given]
                bounds += [FactorBound(name, cast(Any, relation), fields.integer(key)) for name in rest]
        still = set(self._indices(directive, "no_iteration_over_dataspaces"))
        if "factors_only" in fields:
            still |= set(self._dimensions) - {bound.dimension for bound in bounds}
        if directive.tensors("must_iterate_over_dataspaces"):
            still |= set(self._dimensions) - set(self._indices(directive, "must_iterate_over_dataspaces"))
        return bounds + [FactorBound(name, "=", 1) for name in self._dimensions if name in still]

    def _indices(self, directive: Directive, key: str) -> Iterator[str]:
        names = self._named(directive, key)
        if names and not self._layers:
            raise InputError(f"{key} depends on the layers; give them in the same call", directive.origin)
        for place, layer in enumerate(self._layers):
            for name in names:
                for tensor in layer.tensors_called(name):
                    yield from (self._letters[place][each] for each in tensor.dimensions)

    def _factors(self, directive: Directive) -> Iterator[Constraint]:
        level, kind = directive.level(self._levels), cast(LoopKind, directive.kind)
        origin = directive.fields.at("factors")
        for dimension, relation, size in self._bounds(directive):
            if size == 0 and relation != "=":
                raise InputError(f"{dimension}{relation}0 is no bound; give 1 or more", origin)
            yield Factor(level, kind, dimension, size or None, relation, origin=origin)

    def _order(self, directive: Directive) -> tuple[str, ...]:
        order = [self._renamed.get(name, name) for name in directive.permutation(self._dimensions)]
        if _OUTERMOST_MARK not in order:
            return tuple(order)
        mark = order.index(_OUTERMOST_MARK)
        free = [name for name in self._dimensions if name not in order]
        fixed = {bound.dimension for bound in self._bounds(directive) if bound[1:] == ("=", 1)}
        if order[mark + 1 :] and len(set(free) - fixed) > 1:
            raise InputError(
                "a permutation that fixes the outermost loops with _ cannot be honoured; "
                "list the loops from the innermost outward",
                directive.fields.at("permutation"),
            )
        return (*order[:mark], *free, *order[mark + 1 :]) if order[mark + 1 :] else tuple(order[:mark])

    def _splits(self, level: str, directives: list[Directive]) -> Iterator[Constraint]:
        """One directive may give a level's permutation, and another its split."""
        orders = [order for directive in directives if (order := self._order(directive))]
        splits = [each.fields.integer("split") for each in directives if "split" in each.fields]
        origin = directives[0].origin
        yield from (Split(level, order, splits[0] if splits else None, origin=origin) for order in orders)
        yield from (Split(level, orders[0] if orders else (), split, origin=origin) for split in splits)

    def _named(self, directive: Directive, key: str) -> tuple[str, ...]:
        names = directive.tensors(key)
        if "*" in names:
            return self._tensors
        for name in names:
            if (
                self._layers
                and name.title() not in ROLES
                and not any(layer.tensors_called(name) for layer in self._layers)
            ):
                advice = did_you_mean(name, self._tensors) or f" The tensors are {', '.join(self._tensors)}."
                raise InputError(f"no layer has a tensor {name}.{advice}", directive.fields.at(key))
        return names

    def _kept(self, directive: Directive) -> tuple[str, ...]:
        kept = self._named(directive, "keep") + self._named(directive, "keep_only")
        if "bypass_only" not in directive.fields:
            return kept
        bypassed = self._named(directive, "bypass_only")
        alike = {
            each.name for layer in self._layers for name in bypassed for each in layer.tensors_called(name)
        }
        return kept + tuple(name for name in self._tensors if name not in (*bypassed, *alike))

    def _keeps(self, directive: Directive) -> Iterator[Constraint]:
        level, fields = directive.level(self._levels), directive.fields
        yield from (Keep(level, name, origin=fields.at("keep")) for name in self._kept(directive))
        for key in ("bypass", "bypass_only"):
            yield from (
                Keep(level, name, False, origin=fields.at(key)) for name in self._named(directive, key)
            )
        if "keep_only" in fields:
            yield KeepOnly(level, self._named(directive, "keep_only"), origin=fields.at("keep_only"))
