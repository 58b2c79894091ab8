"""Matches the names in constraints to the layers' tensors and dimensions.

A constraint on a name that no layer has does nothing, so a misspelling must not pass in silence.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from cosa_lattice.errors import InputError, Origin
from cosa_lattice.formats.common.einsum_syntax import einsum_text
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
    dimensions_named,
)
from cosa_lattice.scheduling.data.roles import DIMENSION_ROLES, dimension_roles, dimensions_called
from cosa_lattice.scheduling.data.workload import ROLES, Workload

_OPTIONAL = ("G", "D", "T")
_STOCK = (*CONV_DIMENSIONS, *_OPTIONAL, "M", "B")


def with_layer_names(design: Accelerator, layers: Sequence[Workload], remarks: Remarks) -> Accelerator:
    """The design with its constraints in the layers' names."""
    named = set(dimensions_named(design.constraints))
    if renames := channel_renames(named, layers, remarks):
        design = replace(design, constraints=tuple(_renamed(rule, renames) for rule in design.constraints))
    # Layers of one form bind alike, and a network has few forms.
    forms = list({(tuple(layer.sizes), layer.tensors): layer for layer in reversed(layers)}.values())[::-1]
    _check_tensors(design, forms)
    _check_dimensions(design, forms, remarks)
    _remark_on_roles(design, forms, remarks)
    _check_operand_order(design, forms, remarks)
    return design


def _renamed(rule: Constraint, renames: dict[str, str]) -> Constraint:
    names = tuple(renames.get(name, name) for name in dimensions_named([rule]))
    match rule:
        case Factor():
            return replace(rule, dimension=names[0])
        case LoopOrder():
            return replace(rule, innermost=names)
        case Split():
            return replace(rule, order=names)
    return rule


def _check_tensors(design: Accelerator, layers: Sequence[Workload]) -> None:
    tensors = dict.fromkeys([*(tensor.name for layer in layers for tensor in layer.tensors), *ROLES])
    lower_case = {name.lower() for name in tensors}
    for name, where, origin in _tensors(design):
        if name.lower() not in lower_case:
            advice = did_you_mean(name, tensors) or f" The tensors are {', '.join(list(tensors)[:20])}."
            raise InputError(f"{where}: no layer has a tensor {name}.{advice}", origin)


def _check_dimensions(design: Accelerator, layers: Sequence[Workload], remarks: Remarks) -> None:
    """A misspelt dimension is refused. Any other that no layer has may serve other networks."""
    named = dimensions_named(design.constraints)
    dimensions = dict.fromkeys(name for layer in layers for name in layer.sizes)
    understood = {*dimensions, *(name for layer in layers for name in dimensions_called(named, layer))}
    idle: dict[str, Origin | None] = {}
    for rule in design.constraints:
        for name in (name for name in dimensions_named([rule]) if name not in understood):
            if name not in _STOCK and (advice := did_you_mean(name, [*dimensions, *DIMENSION_ROLES])):
                raise InputError(f"{rule}: no layer has a dimension {name}.{advice}", rule.origin)
            if name not in _OPTIONAL or (isinstance(rule, Factor) and rule.size != 1):
                idle.setdefault(name, rule.origin)
    if idle:
        known = ", ".join(list(dimensions)[:20])
        problem = f"constraints on {', '.join(idle)} bind nothing: the layers have only {known}"
        remarks.warn(problem, next(iter(idle.values())))


def _remark_on_roles(design: Accelerator, layers: Sequence[Workload], remarks: Remarks) -> None:
    """Notes where a letter binds another dimension by its role, and warns where it binds different roles."""
    named = dict.fromkeys(
        name for name in dimensions_named(design.constraints) if name not in DIMENSION_ROLES
    )
    meanings: dict[str, dict[str, str]] = {}
    lacking: dict[str, str] = {}
    for layer in layers:
        called, roles = dimensions_called(named, layer), dimension_roles(layer)
        bound = {name: called.get(name, (name,) if name in layer.sizes else ()) for name in named}
        if others := [
            f"{name} is {' and '.join(own)}" for name, own in bound.items() if own not in ((), (name,))
        ]:
            remarks.note(f"Constraints bind by role in {einsum_text(layer)}: {', '.join(others)}.")
        for name, own in bound.items():
            if not own and name not in called and name not in _OPTIONAL:
                lacking.setdefault(name, layer.name)
            if role := next(
                (word for word, each in DIMENSION_ROLES.items() if own and roles[own[0]] in each), None
            ):
                meanings.setdefault(name, {}).setdefault(role, layer.name)
    for name, holders in meanings.items():
        if len(holders) > 1:
            each = " and ".join(f"the {role} of layer {layer}" for role, layer in holders.items())
            remarks.warn(
                f"constraints on {name} bind {each}; to bind one role in all, write it in place of {name}"
            )
        elif name in lacking and name in _STOCK:
            [(role, holder)] = holders.items()
            remarks.warn(
                f"constraints on {name} bind the {role} of layer {holder}, and nothing in layer "
                f"{lacking[name]}; to bind that role in all, write it in place of {name}"
            )


def _check_operand_order(design: Accelerator, layers: Sequence[Workload], remarks: Remarks) -> None:
    """Warns of an einsum that seems to give its weights first, on a design that tells them from inputs."""
    names = {*dimensions_named(design.constraints), *(name.title() for name, _, _ in _tensors(design))}
    if names.isdisjoint({"Weights", "Inputs", "output_channels", "positions"}):
        return
    for layer in (layer for layer in layers if len(layer.inputs) == 2):
        first, second = layer.inputs
        windows = [any(len(axis) > 1 for axis in each.axes) for each in layer.inputs]
        by_order = layer.role(second) == "Weights" and second.name[0] not in "Ww"
        if by_order and (first.name[0] in "Ww" or windows == [False, True]):
            remarks.warn(
                f"in {einsum_text(layer)}, the design's Weights are {second.name}, the second input; if "
                f"{first.name} holds the weights, write it second or call it Weights"
            )


def _tensors(design: Accelerator) -> Iterator[tuple[str, str, Origin | None]]:
    for level in design.levels:
        yield from ((name, f"tensor_bits of level {level.name}", None) for name in level.tensor_bits)
    for rule in design.constraints:
        if isinstance(rule, KeepOnly):
            yield from ((name, str(rule), rule.origin) for name in rule.tensors)
        elif isinstance(rule, Keep | CapacityShare):
            yield rule.tensor, str(rule), rule.origin
