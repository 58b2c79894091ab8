"""A design's constraints as they bind one layer: in the layer's own names, and with its tensors' homes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from collections.abc import Mapping as Table
from dataclasses import dataclass, field, replace
from itertools import product

from cosa_lattice.errors import InputError
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.constraints import (
    Constraint,
    Factor,
    JointFactor,
    Keep,
    KeepOnly,
    LoopOrder,
    Split,
    dimensions_named,
)
from cosa_lattice.scheduling.data.roles import dimensions_called
from cosa_lattice.scheduling.data.workload import Tensor, Workload


@dataclass(frozen=True)
class _HomeRule(Keep):
    """A keep or a bypass that follows from a tensor's home."""

    home: str = field(default="", kw_only=True)

    def __str__(self) -> str:
        bypass = "" if self.kept else f", so it bypasses {self.level}"
        return f"the home of {self.tensor} is {self.home}{bypass}"


def constraints_on(accelerator: Accelerator, layer: Workload) -> tuple[Constraint, ...]:
    """The constraints that a mapping of the layer must obey."""
    called = dimensions_called(dimensions_named(accelerator.constraints), layer)
    # A role that the layer lacks stays as a dimension of size 1, under a name that is not the layer's.
    called = {name: own or (f"{name}'" if name in layer.sizes else name,) for name, own in called.items()}
    rules = [each for rule in accelerator.constraints for each in _in_own_names(rule, called, layer)]
    homes = list(_home_rules(accelerator, layer))
    for home, rule in product(homes, rules):
        if rule.level == home.level and any(
            tensor.name == home.tensor and kept != home.kept for tensor, kept in keeps_set_by(rule, layer)
        ):
            raise InputError(f"in layer {layer.name} {home}, but the design says: {rule}", rule.origin)
    return (*rules, *homes)


def _in_own_names(
    rule: Constraint, called: Table[str, tuple[str, ...]], layer: Workload
) -> Iterator[Constraint]:
    def own(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each for name in names for each in called.get(name, (name,))))

    match rule:
        case Factor(dimension=name):
            looped = tuple(each for each in own([name]) if layer.sizes.get(each, 1) > 1)
            if len(looped) > 1 and rule.size not in (1, None):
                joint = rule.level, rule.kind, "*".join(looped), rule.size, rule.relation
                yield JointFactor(*joint, parts=looped, origin=rule.origin)
            else:
                yield from (replace(rule, dimension=each) for each in looped or own([name])[:1])
        case LoopOrder(innermost=names):
            yield replace(rule, innermost=own(names))
        case Split(order=names, split=split):
            if split is not None:
                split += len(own(names[:split])) - len(names[:split])
            yield replace(rule, order=own(names), split=split)
        case _:
            yield rule


def _home_rules(accelerator: Accelerator, layer: Workload) -> Iterator[Keep]:
    levels = [level.name for level in accelerator.levels]
    for tensor in layer.tensors:
        if tensor.home is None:
            continue
        if tensor.home not in levels:
            problem = f"the home of {tensor.name} in layer {layer.name} is {tensor.home}"
            raise InputError(f"{problem}; the levels are {', '.join(levels)}")
        for level in levels[: levels.index(tensor.home) + 1]:
            yield _HomeRule(level, tensor.name, level == tensor.home, home=tensor.home)


def keeps_set_by(rule: Constraint, layer: Workload) -> Iterator[tuple[Tensor, bool]]:
    """The tensors that a constraint decides on, each with whether it is kept."""
    if isinstance(rule, Keep):
        yield from ((tensor, rule.kept) for tensor in layer.tensors_called(rule.tensor))
    elif isinstance(rule, KeepOnly):
        kept = {tensor for name in rule.tensors for tensor in layer.tensors_called(name)}
        yield from ((tensor, tensor in kept) for tensor in layer.tensors)


def bypasses(rules: Iterable[Constraint], layer: Workload) -> set[tuple[str | None, str]]:
    """The names of each level and tensor of which the constraints say that the tensor passes it by."""
    return {
        (rule.level, tensor.name) for rule in rules for tensor, kept in keeps_set_by(rule, layer) if not kept
    }
