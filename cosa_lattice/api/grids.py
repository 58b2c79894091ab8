"""Reads a grid of designs, and the networks that each of them runs."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from cosa_lattice import limits
from cosa_lattice.api.grid_networks import ReadNetwork, read_networks, weighted
from cosa_lattice.api.inputs import load
from cosa_lattice.api.options import accelerator_of
from cosa_lattice.errors import InputError, InputWarning
from cosa_lattice.formats.common.inputs import Inputs
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.loading.load import flat
from cosa_lattice.sweeps.grid import Grid
from cosa_lattice.sweeps.networks import WeightedNetwork
from cosa_lattice.sweeps.notes import explain
from cosa_lattice.sweeps.vary import (
    MOST_DESIGNS,
    Tie,
    Vary,
    bare_names_explained,
    first_sizes,
    read_grid,
    read_settings,
)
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
    vary: Vary = (),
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
    given = list(flat(inputs))
    plain, others = WeightedInput("inputs", given, 1), read_weights(networks)
    first = first_sizes(settings)
    with bare_names_explained(settings), warnings.catch_warnings():
        read = read_networks([plain, *others], fixed | first, bits) if others else []
        _check_others(read[1:])
        # What is said of the accelerator as it was given may hold for no design of the grid.
        warnings.simplefilter("ignore", InputWarning)
        # Constraints may name the dimensions of any network, so the accelerator is read against them all.
        loaded = load(
            *given,
            *(network.as_input for network in read[1:]),
            dims=read[0].dims if read else fixed | first,
            bits=bits,
            layer=[_renamed(name, read) for name in names],
            technology=technology,
            clock=clock,
        )
    said, remarks = _remarks_of(loaded), Remarks()
    grid = read_grid(accelerator_of(loaded, span_mesh), settings, tie, said, most_designs)
    limits.check(len(grid.settings), MOST_SETTINGS, "combinations of sizes")
    by_setting: dict[_Setting, tuple[WeightedNetwork, ...]] = {}
    for setting in grid.settings:
        key = frozenset(setting.items())
        if setting == first and not others:
            by_setting[key] = (weighted(plain, loaded._network, loaded._is_part),)
        else:
            again = read if setting == first else read_networks([plain, *others], fixed | setting, bits)
            by_setting[key] = tuple(_picked(again, names, setting, said))
    explain(grid, said, remarks)
    raised = {text for each in given if isinstance(each, Inputs) for text in each.warnings}
    for text in (text for text in remarks.warnings if text not in raised):
        warnings.warn(text, InputWarning, stacklevel=3)
    return LoadedGrid(grid, remarks, tuple(dict.fromkeys(said.uncounted)), by_setting)


def _remarks_of(loaded: Inputs) -> Remarks:
    remarks = Remarks()
    for note in loaded.notes:
        remarks.note(note)
    for warning in loaded.warnings:
        remarks.warn(warning)
    remarks.uncounted += loaded.uncounted
    return remarks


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
