"""Schedule a network on every combination of some capacities, fan-outs and bandwidths."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path

from cosa_lattice.api.inputs import load
from cosa_lattice.api.scheduling import _accelerator, _weights
from cosa_lattice.errors import InputWarning
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.results.folder import prepare_file
from cosa_lattice.result import PathLike
from cosa_lattice.scheduling.data.options import Objective, Options
from cosa_lattice.scheduling.data.shapes import distinct_shapes
from cosa_lattice.stopping import interrupts_deferred
from cosa_lattice.sweeps.executors import workers
from cosa_lattice.sweeps.output import POINTS_FILE
from cosa_lattice.sweeps.results import Sweep
from cosa_lattice.sweeps.run import Run
from cosa_lattice.sweeps.store import Store
from cosa_lattice.sweeps.vary import Vary, explain, read_grid


def sweep(
    *inputs: object,
    vary: Vary,
    out: PathLike | None = None,
    objective: Objective = "edp",
    weights: tuple[float, float, float] | None = None,
    gap: float | None = None,
    time_limit: float | None = None,
    max_cycles: int | None = None,
    max_energy: float | None = None,
    pad: bool = False,
    span_mesh: bool | None = None,
    layer: str | Iterable[str] = (),
    dims: Mapping[str, int] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Sweep:
    """Schedules the layers on each design that `vary` makes, as in `{"Buffer.fanout": [16, "4x4"]}`.

    Options are as the flags of `cosa-lattice sweep`. With `out`, each solve is stored there, those already
    there are reused, and points.csv is written. Solves run in `jobs` local processes; on Dask, given its
    `scheduler`; or on any `executor`. Ctrl-C returns what is done so far, with `interrupted` set.
    """
    options = Options(objective, gap, time_limit, _weights(objective, weights), max_cycles, max_energy, pad)
    loaded, remarks = load(*inputs, dims=dims, layer=layer), Remarks()
    grid = read_grid(_accelerator(loaded, span_mesh), vary, remarks)
    explain(grid, loaded.notes, remarks)
    for text in remarks.warnings:
        warnings.warn(text, InputWarning, stacklevel=2)
    folder = None if out is None else Path(out)
    if folder is not None:
        prepare_file(folder / POINTS_FILE)
    run = Run(grid, distinct_shapes(loaded.layers), options, Store(folder, objective), remarks, progress)
    with workers(executor, scheduler, jobs) as chosen, interrupts_deferred():
        found = run.on(chosen)
        result = replace(found, notes=remarks.notes, warnings=(*loaded.warnings, *remarks.warnings))
        if folder is not None:
            result.save(folder)
    return result
