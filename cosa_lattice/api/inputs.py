"""Reads the inputs of a call, and passes on what the readers had to say."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from cosa_lattice.errors import InputWarning
from cosa_lattice.formats.common.inputs import Inputs
from cosa_lattice.formats.loading import load as reader


def load(*inputs: object, dims: Mapping[str, int] | None = None, layer: str | Iterable[str] = ()) -> Inputs:
    """Reads and merges inputs, in any order, into an accelerator, layers, a mapping, a cluster and requests.

    An input is a file, a folder, a built-in name, a library object, a dictionary in the form of a file, or
    what this function returned. `dims` sets an ONNX model's symbolic sizes. `layer` picks layers by name.
    """
    picked = [layer] if isinstance(layer, str) else list(layer)
    if len(inputs) == 1 and isinstance(inputs[0], Inputs) and not dims and not picked:
        return inputs[0]
    loaded = reader.load(*inputs, dims=dims, layers=picked)
    for text in loaded.warnings:
        warnings.warn(text, InputWarning, stacklevel=2)
    return loaded


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """Yields a list that afterwards holds the input warnings from inside. They are still shown."""
    texts: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", InputWarning)
        yield texts
    for each in caught:
        warnings.warn(each.message, stacklevel=4)
        if issubclass(each.category, InputWarning):
            texts.append(str(each.message))
