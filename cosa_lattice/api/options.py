"""Checks the arguments that `schedule`, `sweep` and `formulate_schedule` have in common."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from cosa_lattice.errors import InputError
from cosa_lattice.formats.common.inputs import Inputs
from cosa_lattice.scheduling.data.accelerator import Accelerator
from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.scheduling.data.options import Objective, Options, Weights
from cosa_lattice.scheduling.data.shapes import Shape, distinct_shapes
from cosa_lattice.scheduling.data.workload import Workload


def weights_for(objective: Objective, weights: Weights | None) -> Weights:
    """The weights that were given, which only `cosa` takes, or else the default ones."""
    if weights is not None and objective != "cosa":
        raise InputError(
            f"weights belong to the objective cosa, not {objective}; choose it, or leave them out"
        )
    return Options.weights if weights is None else weights


def accelerator_of(loaded: Inputs, span_mesh: bool | None = None) -> Accelerator:
    """The accelerator among inputs that must hold one, and some layers."""
    if loaded.accelerator is None:
        raise InputError("the inputs hold no accelerator; add its file, or a built-in name such as simba")
    if not loaded.layers and isinstance(loaded._graph, Graph) and loaded._graph.nodes:
        raise InputError(
            "the inputs hold only layers with no MACs, such as pools; add a conv, a gemm or an einsum"
        )
    if not loaded.layers:
        raise InputError(
            "the inputs hold no layer; add a file of layers, or a built-in name such as resnet50"
        )
    return loaded.accelerator if span_mesh is None else replace(loaded.accelerator, span_mesh=span_mesh)


def only_shape(layers: Iterable[Workload]) -> Shape:
    """The one shape of layer that a model is for."""
    shapes = distinct_shapes(layers)
    if len(shapes) > 1:
        example = f"layer={shapes[0].workload.name!r}"
        raise InputError(f"a model is for one layer, and there are {len(shapes)}; pick one, as in {example}")
    return shapes[0]
