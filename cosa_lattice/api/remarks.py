"""Adds to a schedule what its inputs and its layers have to say."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from cosa_lattice.formats.common.inputs import Inputs
from cosa_lattice.formats.timeloop.window_reuse import window_reuse_notes
from cosa_lattice.reports.formatting import some_of
from cosa_lattice.scheduling.cost.narrowing import narrowed_sums
from cosa_lattice.scheduling.data.graph import Graph
from cosa_lattice.scheduling.fusion.results import FusedLayer, FusedSchedule
from cosa_lattice.scheduling.results import LayerSchedule, Schedule

_Schedule = TypeVar("_Schedule", bound=Schedule)


def narrowing_warnings(result: Schedule) -> Iterator[str]:
    """Those of a result's `warnings` that are of its sums. They are the only ones that are not raised."""
    return _said_once(result, _narrowed_sums)


def with_remarks(result: _Schedule, inputs: Inputs, notes: Iterable[str] = ()) -> _Schedule:
    """`result`, with what the readers said of its inputs and the solves of its layers."""
    all_notes = tuple(dict.fromkeys((*inputs.notes, *result.notes, *notes, *_said_once(result, _notes))))
    warnings = (*inputs.warnings, *result.warnings, *narrowing_warnings(result))
    return _with_unfused(replace(result, notes=all_notes, warnings=warnings), uncounted=inputs.uncounted)


def with_run(result: _Schedule, inputs: Inputs) -> _Schedule:
    """`result`, with the tokens and the inferences of one run. Layers that were picked make neither."""
    if inputs._is_part:
        return _with_unfused(result, tokens=None, inferences=None)
    if isinstance(graph := inputs._network.graph, Graph):
        return _with_unfused(result, tokens=graph.tokens, inferences=graph.batch)
    return result


def _with_unfused(result: _Schedule, **changes: Any) -> _Schedule:
    """`result` with some changes, which its `unfused` gets too."""
    if isinstance(result, FusedSchedule) and result.unfused:
        changes |= {"unfused": replace(result.unfused, **changes)}
    return replace(result, **changes)


def _notes(layer: LayerSchedule) -> Iterable[str]:
    # Timeloop cannot run a fused layer, so there is no figure of its to differ from.
    if layer.mapping is None or isinstance(layer, FusedLayer):
        return layer.notes
    return *layer.notes, *window_reuse_notes(layer.mapped_workload, layer.mapping)


def _narrowed_sums(layer: LayerSchedule) -> Iterable[str]:
    whole = layer.padded or layer.workload
    return narrowed_sums(layer.accelerator, whole, layer.cost) if layer.mapping else ()


def _said_once(result: Schedule, remarks: Callable[[LayerSchedule], Iterable[str]]) -> Iterator[str]:
    """Each remark once, with the layers that it is about."""
    holders: dict[str, list[str]] = {}
    for layer in result.layers:
        for note in remarks(layer):
            holders.setdefault(note, []).append(layer.name)
    for note, names in holders.items():
        yield note if len(names) == len(result.layers) else f"{some_of(names, 3)}: {note}"
