"""Matches the names in constraints to the layers' tensors and dimensions.

A constraint on a name that no layer has does nothing, so a misspelling must not pass in silence.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.layers import CONV_DIMENSIONS, channel_renames
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import did_you_mean
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.constraints import (
    CapacityShare,
    Constraint,
    Factor,
    Keep,
    KeepOnly,
    LoopOrder,
    Split,
)
from cosa_lattice.scheduling.data.workload import ROLES, Workload

_OPTIONAL = ("G", "D", "T")
_STOCK = (*CONV_DIMENSIONS, *_OPTIONAL, "M", "B")


def with_layer_names(design: Accelerator, layers: Sequence[Workload], remarks: Remarks) -> Accelerator:
    """The design with its constraints in the layers' names."""
    named = {name for rule in design.constraints for name in _dimensions(rule)}
    if renames := channel_renames(named, layers, remarks):
        design = replace(design, constraints=tuple(_renamed(rule, renames) for rule in design.constraints))
    _check(design, layers, remarks)
    return design


def _renamed(rule: Constraint, renames: dict[str, str]) -> Constraint:
    names = tuple(renames.get(name, name) for name in _dimensions(rule))
    match rule:
        case Factor():
            return replace(rule, dimension=names[0])
        case LoopOrder():
            return replace(rule, innermost=names)
        case Split():
            return replace(rule, order=names)
    return rule


def _check(design: Accelerator, layers: Sequence[Workload], remarks: Remarks) -> None:
    """An unknown tensor or a misspelt dimension is refused. Other dimensions may serve other networks."""
    tensors = dict.fromkeys([*(tensor.name for layer in layers for tensor in layer.tensors), *ROLES])
    lower_case = {name.lower() for name in tensors}
    for name, where, origin in _tensors(design):
        if name.lower() not in lower_case:
            advice = did_you_mean(name, tensors) or f" The tensors are {', '.join(list(tensors)[:20])}."
            raise InputError(f"{where}: no layer has a tensor {name}.{advice}", origin)
    dimensions = dict.fromkeys(name for layer in layers for name in layer.sizes)
    idle: dict[str, Origin | None] = {}
    for rule in design.constraints:
        for name in (name for name in _dimensions(rule) if name not in dimensions):
            if name not in _STOCK and (advice := did_you_mean(name, dimensions)):
                raise InputError(f"{rule}: no layer has a dimension {name}.{advice}", rule.origin)
            if name not in _OPTIONAL or (isinstance(rule, Factor) and rule.size != 1):
                idle.setdefault(name, rule.origin)
    if idle:
        known = ", ".join(list(dimensions)[:20])
        problem = f"constraints on {', '.join(idle)} bind nothing: the layers have only {known}"
        remarks.warn(problem, next(iter(idle.values())))


def _tensors(design: Accelerator) -> Iterator[tuple[str, str, Origin | None]]:
    for level in design.levels:
        yield from ((name, f"tensor_bits of level {level.name}", None) for name in level.tensor_bits)
    for rule in design.constraints:
        if isinstance(rule, KeepOnly):
            yield from ((name, str(rule), rule.origin) for name in rule.tensors)
        elif isinstance(rule, Keep | CapacityShare):
            yield rule.tensor, str(rule), rule.origin


def _dimensions(rule: Constraint) -> Sequence[str]:
    match rule:
        case Factor(dimension=dimension):
            return (dimension,)
        case LoopOrder(innermost=names) | Split(order=names):
            return names
    return ()
