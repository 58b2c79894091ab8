"""Timeloop's list of directives as a `Mapping`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.common.spelling import did_you_mean
from cosa_lattice.formats.timeloop.directives import Directive
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.binding import constraints_on, keeps_set_by
from cosa_lattice.scheduling.data.constraints import Factor
from cosa_lattice.scheduling.data.mapping import LevelMapping, Loop, Mapping
from cosa_lattice.scheduling.data.workload import Workload


@dataclass
class _Nest:
    """One level's temporal or spatial loops. `along_y` is the part of a loop that a mesh's Y takes."""

    sizes: dict[str, int] = field(default_factory=dict)
    order: tuple[str, ...] = ()
    split: int | None = None
    along_y: dict[str, int] | None = None

    def loops(self, layer: Workload) -> list[Loop]:
        """A loop for each dimension, innermost first."""
        order = [*self.order, *(name for name in layer.sizes if name not in self.order)]
        return [Loop(name, self.sizes.get(name, 1)) for name in order]

    def x_and_y(self, layer: Workload) -> tuple[list[Loop], list[Loop]]:
        """The spatial loops along X, and those along Y."""
        loops = self.loops(layer)
        if self.along_y is None:
            return loops[: self.split], [] if self.split is None else loops[self.split :]
        y = [Loop(name, self.along_y.get(name, 1)) for name, _ in loops]
        return [Loop(name, size // part.size) for (name, size), part in zip(loops, y, strict=True)], y


def mapping_of(
    directives: Sequence[Directive], accelerator: Accelerator, layer: Workload, remarks: Remarks
) -> Mapping:
    """The mapping that directives give. What they leave out follows the constraints, with a note."""
    levels = [level.name for level in accelerator.levels]
    nests = {(level, kind): _Nest() for level in levels for kind in ("temporal", "spatial")}
    kept: dict[tuple[str, str], bool] = {}
    for directive in directives:
        if directive.kind == "bypass":
            _read_keeps(directive, directive.level(levels), layer, kept)
        elif directive.kind != "utilization":
            _read_loops(directive, nests[directive.level(levels), directive.kind], layer)
    _complete_loops(nests, accelerator, layer, remarks)
    _complete_keeps(kept, accelerator, layer, remarks)
    entries = []
    for level in accelerator.levels:
        temporal, spatial = nests[level.name, "temporal"], nests[level.name, "spatial"]
        if spatial.split is None and level.fanout[1] > 1 and math.prod(spatial.sizes.values()) > 1:
            axis, spatial.split = ("Y", 0) if level.fanout[0] == 1 else ("X", None)
            remarks.note(f"the mapping gives {level.name} no split; its spatial loops lie along {axis}")
        loops = [
            tuple(loop for loop in nest if loop.size > 1)
            for nest in (temporal.loops(layer), *spatial.x_and_y(layer))
        ]
        if len([loop for loop in loops[0] if loop.dimension not in temporal.order]) > 1:
            order = " ".join(loop.dimension for loop in loops[0])
            remarks.note(
                f"the mapping leaves the loop order of {level.name} open; {order} is assumed, innermost first"
            )
        keeps = tuple(tensor.name for tensor in layer.tensors if kept.get((level.name, tensor.name), True))
        entries.append(LevelMapping(level.name, keeps, *loops))
    return Mapping(tuple(entries))


def _read_loops(directive: Directive, nest: _Nest, layer: Workload) -> None:
    fields = directive.fields
    for name, size in (
        _sizes(directive, "factors", layer) | _sizes(directive, "factors_only", layer)
    ).items():
        if nest.sizes.setdefault(name, size) != size:
            raise InputError(f"{fields.what} gives {name} a second factor; keep one", fields.at("factors"))
    order = directive.permutation(layer.sizes)
    _check_dimensions(order, directive, "permutation", layer)
    nest.order = order or nest.order
    nest.split = fields.integer("split", nest.split)
    if nest.split is not None and nest.split < 0:
        raise InputError(f"{fields.what} has split {nest.split}; give 0 or more", fields.at("split"))
    if "factors_x" in fields or "factors_y" in fields:
        x, nest.along_y = _sizes(directive, "factors_x", layer), _sizes(directive, "factors_y", layer)
        for name in layer.sizes:
            product = x.get(name, 1) * nest.along_y.get(name, 1)
            if nest.sizes.setdefault(name, product) != product:
                problem = f"factors_x and factors_y give {name}={product}, and factors {nest.sizes[name]}"
                raise InputError(f"{problem}; make them agree", fields.at("factors"))


def _sizes(directive: Directive, key: str, layer: Workload) -> dict[str, int]:
    # Timeloop's front end copies bounds from the constraints into a mapping, where they set no loop.
    fixed = {name: size for name, relation, size in directive.factors(key) if relation == "="}
    _check_dimensions([name for name, size in fixed.items() if size != 1], directive, key, layer)
    return {name: size or layer.sizes[name] for name, size in fixed.items() if name in layer.sizes}


def _check_dimensions(names: Sequence[str], directive: Directive, key: str, layer: Workload) -> None:
    unit = {name for name, _, size in directive.factors() if size == 1}
    if unknown := [name for name in names if name not in layer.sizes and name not in unit]:
        raise InputError(
            f"the mapping has a loop over {unknown[0]}, but the dimensions of layer {layer.name} are "
            + ", ".join(layer.sizes),
            directive.fields.at(key),
        )


def _read_keeps(directive: Directive, level: str, layer: Workload, kept: dict[tuple[str, str], bool]) -> None:
    everything = [tensor.name for tensor in layer.tensors]
    for key, keeps in (("keep", True), ("bypass", False), ("keep_only", True), ("bypass_only", False)):
        origin, named = directive.fields.at(key), []
        for name in directive.tensors(key):
            found = everything if name == "*" else [tensor.name for tensor in layer.tensors_called(name)]
            if not found:
                advice = did_you_mean(name, everything) or f" Its tensors are {', '.join(everything)}."
                raise InputError(f"layer {layer.name} has no tensor {name}.{advice}", origin)
            named += found
        only = key.endswith("_only") and key in directive.fields
        for name in everything if only else named:
            wanted = keeps == (name in named)
            if kept.setdefault((level, name), wanted) != wanted:
                raise InputError(f"the mapping has {level} both keep and bypass {name}; choose one", origin)


def _complete_loops(
    nests: dict[tuple[str, str], _Nest], accelerator: Accelerator, layer: Workload, remarks: Remarks
) -> None:
    """A version 0.4 mapping may leave out the factors that its architecture fixes."""
    for rule in constraints_on(accelerator, layer):
        if isinstance(rule, Factor) and rule.relation == "=" and rule.dimension in layer.sizes:
            whole = layer.sizes[rule.dimension]
            size, sizes = rule.size or whole, nests[rule.level, rule.kind].sizes
            covered = math.prod(nest.sizes.get(rule.dimension, 1) for nest in nests.values())
            if size > 1 and rule.dimension not in sizes and whole % (covered * size) == 0:
                sizes[rule.dimension] = size
                remarks.note(f"the mapping leaves out {rule}, which is taken from the constraints")


def _complete_keeps(
    kept: dict[tuple[str, str], bool], accelerator: Accelerator, layer: Workload, remarks: Remarks
) -> None:
    """Where a mapping is silent a tensor is kept, unless a constraint has it bypass the level."""
    stated = set(kept)
    for rule in constraints_on(accelerator, layer):
        for tensor, keeps in keeps_set_by(rule, layer):
            kept.setdefault((str(rule.level), tensor.name), keeps)
    for level in accelerator.levels:
        silent = [tensor.name for tensor in layer.tensors if (level.name, tensor.name) not in stated]
        if level is accelerator.levels[0]:  # that it keeps a tensor goes without saying
            silent = [name for name in silent if not kept.get((level.name, name), True)]
        if silent and level.capacity_bits != 0:
            choices = [
                f"{name} {'kept' if kept.get((level.name, name), True) else 'bypassed'}" for name in silent
            ]
            remarks.note(f"the mapping does not say what {level.name} keeps; assumed: {', '.join(choices)}")
