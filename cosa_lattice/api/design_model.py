"""Build one layer's model over a grid of designs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

from cosa_lattice.api.grids import load_grid
from cosa_lattice.api.options import only_shape
from cosa_lattice.designs.options import DesignOptions
from cosa_lattice.designs.results import DesignObjective
from cosa_lattice.errors import InputError
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.sweeps.vary import Tie, Vary

if TYPE_CHECKING:
    from cosa_lattice.designs.one_layer.model import DesignModel


def formulate_design(
    *inputs: object,
    vary: Vary,
    tie: Tie = (),
    max_area: float | None = None,
    max_cycles: int | None = None,
    objective: DesignObjective = "edp",
    gap: float | None = None,
    time_limit: float | None = None,
    layer: str | Iterable[str] = (),
    dims: Mapping[str, int] | None = None,
    bits: Mapping[str, float] | None = None,
    technology: str | int | None = None,
    clock: str | None = None,
    span_mesh: bool | None = None,
) -> DesignModel:
    """One MILP that chooses both a design of a grid and one layer's mapping, to read, change and solve.

    Args:
        *inputs: An accelerator and one layer, in any form that `load` reads.
        vary: The values of each `LEVEL.KEY`, as for `sweep`. The layer's own sizes cannot vary.
        tie: Keys that change together, as for `sweep`.
        max_area: A budget of area, in mm2.
        max_cycles: A budget of cycles for one occurrence of the layer.
        objective: What the model minimises: `edp`, `energy`, `latency` or `area`.
        gap: A solve stops once it is proved within this fraction of the whole grid's best. By default 0.01.
        time_limit: Seconds for each call of `solve`.
        layer: The name of the layer, where the inputs have several.
        dims: A language model's `tokens`, `past` and `batch`, or the symbolic sizes of an ONNX model.
        bits: The widths of `weights`, `activations`, `cache` and `sums`, as in `{"weights": 4.25}`.
        technology: A process, such as `22nm`, whose tables give the figures that the accelerator lacks.
        clock: The accelerator's clock, such as `1 GHz`.
        span_mesh: Whether one dimension may lie along both axes of a mesh. By default, as the accelerator
            says.

    Returns:
        A `DesignModel`, whose `solve` returns a `Design`.
    """
    from cosa_lattice.designs.one_layer.model import DesignModel

    options = DesignOptions(objective, Options(gap=gap).target_gap, time_limit, max_area, max_cycles)
    loaded = load_grid(
        *inputs,
        vary=vary,
        tie=tie,
        span_mesh=span_mesh,
        layer=layer,
        dims=dims,
        bits=bits,
        technology=technology,
        clock=clock,
    )
    grid = loaded.grid
    for key in (key for key in grid.variations if key.is_dim):
        raise InputError(
            f"a model is for one layer, so {key.name} cannot vary. Use `design`, which takes any grid"
        )
    (network,) = loaded.networks({})
    return DesignModel(grid, only_shape(network.layers), options, loaded.remarks)
