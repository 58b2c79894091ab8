"""Reads the inputs of a call, and passes on what the readers had to say."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, cast

from cosa_lattice.errors import InputWarning, SolverWarning
from cosa_lattice.formats.common.inputs import Inputs
from cosa_lattice.formats.loading import load as loading

if TYPE_CHECKING:
    from cosa_lattice.formats.common.tree import LocatedDict
    from cosa_lattice.formats.results.stored import StoredSchedule
    from cosa_lattice.formats.results.stored_plan import StoredPlan


def load(
    *inputs: object,
    dims: Mapping[str, int] | None = None,
    bits: Mapping[str, float] | None = None,
    technology: str | int | None = None,
    clock: str | None = None,
    layer: str | Iterable[str] = (),
    device_resource: str | Iterable[str] = (),
) -> Inputs:
    """Reads inputs, and merges them into an accelerator, layers, a mapping, a cluster and requests.

    What was corrected or left out is warned of with an `InputWarning`.

    Args:
        *inputs: In any order: files, folders, built-in names such as "simba", library objects such as a
            `Workload` or a `Node`, dictionaries in the form of a native file, what this function returned,
            or lists of these.
        dims: A language model's new `tokens`, the `past` ones in its cache, and its `batch`; or the size of
            each symbolic axis of an ONNX model, such as `{"sequence_length": 128}`.
        bits: The widths of `weights`, `activations`, `cache` and `sums`, as in `{"weights": 4.25}`. They
            replace those that the inputs give. `cache` is that of keys and values, by default `activations`.
        technology: A process, such as `"22nm"`, whose tables give the figures that the accelerator lacks.
        clock: A clock rate, such as `"1 GHz"`, in place of the accelerator's own.
        layer: The name of the layer to keep, or several names. By default all layers are kept.
        device_resource: The resource of Kubernetes that counts devices, or several. By default the well-known
            ones do, such as `nvidia.com/gpu`.

    Returns:
        The problem, as `accelerator`, `layers`, `mapping`, `cluster` and `requests`, with the readers'
        `notes` and `warnings`. It is itself an input to every other function.

    Raises:
        InputError: An input cannot be read, or the inputs do not go together.
    """
    names, resources = _names(layer), _names(device_resource)
    if _is_loaded(inputs, dims, bits, names, resources, technology is not None, clock is not None):
        return cast(Inputs, inputs[0])
    return _warned(
        loading.load(
            *inputs,
            dims=dims,
            bits=bits,
            layers=names,
            device_resources=resources,
            technology=technology,
            clock=clock,
        )
    )


def load_with_schedules(
    *inputs: object,
    dims: Mapping[str, int] | None = None,
    bits: Mapping[str, float] | None = None,
    technology: str | int | None = None,
    clock: str | None = None,
    layer: str | Iterable[str] = (),
) -> tuple[Inputs, list[StoredSchedule | StoredPlan]]:
    """What `load` returns, and the stored schedules among the inputs, which `load` refuses."""
    from cosa_lattice.formats.results.stored import is_schedule

    names = _names(layer)
    if _is_loaded(inputs, dims, bits, names, technology is not None, clock is not None):
        return cast(Inputs, inputs[0]), []
    sections = loading.read_sections(inputs, dims, bits, technology, clock)
    schedules = [
        _stored(result, sections.remarks.renamed) for result in sections.results if is_schedule(result)
    ]
    sections.results = [result for result in sections.results if not is_schedule(result)]
    return _warned(loading.merge(sections, names)), schedules


def _stored(result: LocatedDict, renamed: Mapping[str, str]) -> StoredSchedule | StoredPlan:
    from cosa_lattice.formats.results.stored import read_stored_schedule

    schedule = replace(read_stored_schedule(result), renamed=renamed)
    if "groups" not in result:
        return schedule
    from cosa_lattice.formats.results.stored_plan import read_stored_plan

    return read_stored_plan(result, schedule)


def _is_loaded(inputs: tuple[object, ...], *options: object) -> bool:
    return len(inputs) == 1 and isinstance(inputs[0], Inputs) and not any(options)


def _names(layer: str | Iterable[str]) -> list[str]:
    return [layer] if isinstance(layer, str) else list(layer)


def _warned(loaded: Inputs) -> Inputs:
    for text in loaded.warnings:
        warnings.warn(text, InputWarning, stacklevel=3)
    return loaded


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Yields a list that afterwards holds the warnings about input and the solver from inside.

    They are still shown.
    """
    texts: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        yield texts
    for each in caught:
        warnings.warn(each.message, stacklevel=4)
        if issubclass(each.category, InputWarning | SolverWarning):
            texts.append(str(each.message))
