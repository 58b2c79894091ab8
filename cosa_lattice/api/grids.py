"""Reads a grid of designs, and the networks that each of them runs."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from cosa_lattice import limits
from cosa_lattice.api.grid_networks import ReadNetwork, read_networks, weighted
from cosa_lattice.api.inputs import load
from cosa_lattice.api.options import accelerator_of
from cosa_lattice.errors import InputError, InputWarning
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.loading.load import flat
from cosa_lattice.sweeps.grid import Grid
from cosa_lattice.sweeps.networks import WeightedNetwork
from cosa_lattice.sweeps.notes import explain
from cosa_lattice.sweeps.vary import MOST_DESIGNS, Tie, Vary, first_sizes, read_grid, read_settings
from cosa_lattice.sweeps.weights import Networks, WeightedInput, read_weights

MOST_SETTINGS = 1_000
"""The combinations of varied sizes. The networks of each are held in memory."""

_Setting = frozenset[tuple[str, int]]


@dataclass(frozen=True)
class LoadedGrid:
    """A grid, with its networks at every setting of its sizes.

    Attributes:
        grid: The designs.
        remarks: The notes and warnings of the inputs and the grid. The warnings have been raised.
        uncounted: The nodes of an ONNX model that may compute, and are missing from its layers.
    """

    grid: Grid
    remarks: Remarks
    uncounted: tuple[str, ...]
    _networks: Mapping[_Setting, tuple[WeightedNetwork, ...]]

    def networks(self, dims: Mapping[str, int]) -> tuple[WeightedNetwork, ...]:
        """The networks that a design runs, whose sizes are `grid.dims(values)`."""
        return self._networks[frozenset(dims.items())]


def load_grid(
    *inputs: object,
    vary: Vary,
    tie: Tie = (),
    networks: Networks | None = None,
    span_mesh: bool | None = None,
    layer: str | Iterable[str] = (),
    dims: Mapping[str, int | Iterable[int]] | None = None,
    bits: Mapping[str, float] | None = None,
    technology: str | int | None = None,
    clock: str | None = None,
    most_designs: int = MOST_DESIGNS,
) -> LoadedGrid:
    """The grid and the networks that the arguments of `sweep` describe, with every value and size checked."""
    settings, fixed = read_settings(vary, dims)
    names = [layer] if isinstance(layer, str) else list(layer)
    plain, others = WeightedInput("inputs", list(flat(inputs)), 1), read_weights(networks)
    first = first_sizes(settings)
    sizes = fixed | first
    read = read_networks([plain, *others], sizes, bits) if others else []
    _check_others(read[1:])
    # Constraints may name the dimensions of any network, so the accelerator is read against them all.
    sources = (*flat(plain.source), *(network.as_input for network in read[1:]))
    picks = [_renamed(name, read) for name in names]
    own_sizes = read[0].dims if read else sizes
    loaded = load(*sources, dims=own_sizes, bits=bits, layer=picks, technology=technology, clock=clock)

    said, remarks = Remarks(), Remarks()
    for text in loaded.warnings:
        remarks.warn(text)
    grid = read_grid(accelerator_of(loaded, span_mesh), settings, tie, remarks, most_designs)
    by_setting: dict[_Setting, tuple[WeightedNetwork, ...]] = {}
    for setting in _settings(grid):
        key = frozenset(setting.items())
        if setting == first and not others:
            by_setting[key] = (weighted(plain, loaded._network, loaded._is_part),)
        else:
            again = read if setting == first else read_networks([plain, *others], fixed | setting, bits)
            by_setting[key] = tuple(_picked(again, names, setting, said))
    explain(grid, (*loaded.notes, *said.notes), remarks)
    for text in said.warnings:
        remarks.warn(text)
    for text in remarks.warnings[len(loaded.warnings) :]:
        warnings.warn(text, InputWarning, stacklevel=3)
    uncounted = tuple(dict.fromkeys((*loaded.uncounted, *said.uncounted)))
    return LoadedGrid(grid, remarks, uncounted, by_setting)


def _check_others(networks: Sequence[ReadNetwork]) -> None:
    for network in networks:
        name = network.given.name
        if not network.whole.layers:
            raise InputError(f"--network takes layers, and {name} has none that multiplies")
        if any(network.sections.native[key] for key in ("accelerator", "constraints")):
            network.sections.remarks.warn(f"--network takes only the layers of {name}, and not its hardware")


def _renamed(name: str, networks: Sequence[ReadNetwork]) -> str:
    """What a layer is called, which its file may call otherwise."""
    tables = (network.sections.remarks.renamed for network in networks)
    return next((table[name] for table in tables if name in table), name)


def _settings(grid: Grid) -> list[dict[str, int]]:
    """Each combination of sizes that some design has. Those of the first design come first."""
    axes = []
    for axis in grid.axes:
        keys = [key for key in map(grid.variations.__getitem__, axis) if key.is_dim]
        columns = ([(key.key, key.values[text]) for text in key.texts] for key in keys)
        axes.append(dict.fromkeys(zip(*columns, strict=True)) or {(): None})
    limits.check(math.prod(map(len, axes)), MOST_SETTINGS, "combinations of sizes")
    return [dict(pair for row in rows for pair in row) for rows in product(*axes)]


def _picked(
    networks: Sequence[ReadNetwork], names: Sequence[str], setting: Mapping[str, int], said: Remarks
) -> Iterator[WeightedNetwork]:
    """The networks that have layers to run. What their readers remarked is added to `said`."""
    parts = [network.picked(names) for network in networks]
    if not any(parts):
        sizes = ", ".join(f"{name}={size}" for name, size in setting.items())
        raise InputError(f"with {sizes} there is no layer {', '.join(names) or 'that multiplies'}")
    for network, part in zip(networks, parts, strict=True):
        remarks = network.sections.remarks
        # `load` has said of all the networks together whether they have a cache.
        for note in (note for note in remarks.notes if not note.startswith("--bits sets cache")):
            said.note(note)
        for warning in remarks.warnings:
            said.warn(warning)
        said.uncounted += [] if names else remarks.uncounted
        if part:
            yield part
        elif network.whole.layers:
            said.note(f"No layer of {network.given.name} is picked by --layer, so the totals leave it out.")
