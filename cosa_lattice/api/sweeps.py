"""Schedule a network on every combination of some capacities, fan-outs and bandwidths."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path

from cosa_lattice.api.inputs import load
from cosa_lattice.api.options import accelerator_of, weights_for
from cosa_lattice.errors import InputWarning
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.results.folder import prepare_file
from cosa_lattice.result import PathLike
from cosa_lattice.scheduling.data.options import Objective, Options
from cosa_lattice.scheduling.data.shapes import distinct_shapes
from cosa_lattice.stopping import interrupts_deferred
from cosa_lattice.sweeps.grid_search import GridSearch
from cosa_lattice.sweeps.notes import explain
from cosa_lattice.sweeps.output import POINTS_FILE
from cosa_lattice.sweeps.results import Sweep
from cosa_lattice.sweeps.store import Store
from cosa_lattice.sweeps.vary import Vary, read_grid, read_settings
from cosa_lattice.workers.executors import MANY_PROCESSES, open_backend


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
    bits: Mapping[str, float] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Sweep:
    """Schedules a network on every combination of some capacities, fan-outs and bandwidths.

    Args:
        *inputs: An accelerator and layers, in any form that `load` reads.
        vary: The values of each `LEVEL.KEY`, as in `{"Buffer.fanout": [16, "4x4"]}`, or the text of the
            `--vary` flags. The keys are `capacity`, `fanout`, `read_bandwidth`, `write_bandwidth` and
            `shared_bandwidth`.
        out: A folder for points.csv and the solves. Those that are already there are reused. Without it,
            nothing is stored.
        objective: What each layer's mapping minimises: `edp`, `energy`, `latency` or `cosa`.
        weights: For `cosa`, the weights of utilisation, compute and traffic. By default (0.1, 10, 1).
        gap: A solve stops once it is proved within this fraction. By default 0.01, or 0 for `cosa`.
        time_limit: Seconds for each solve, which is one layer shape on one design.
        max_cycles: A budget of cycles for one occurrence of each layer.
        max_energy: A budget of energy for one occurrence of each layer, in pJ.
        pad: Round dimensions up where that pays.
        span_mesh: Whether one dimension may lie along both axes of a mesh. By default, as the accelerator
            says.
        layer: Take only the layers of these names.
        dims: A language model's `tokens`, `past` and `batch`, or the symbolic sizes of an ONNX model.
        bits: The widths of `weights`, `activations`, `cache` and `sums`, as in `{"weights": 4.25}`.
        jobs: The number of local processes; by default one a core, at most 64. With `scheduler` or
            `executor`, the solves that are handed out at a time; by default 1,024.
        scheduler: The address of a Dask scheduler, on whose workers to solve.
        executor: A `concurrent.futures.Executor` to solve on. It is left running.
        progress: Is called with the number of solves that are done, and their total.

    Returns:
        A point for each design. After Ctrl-C it holds what was done so far, with `interrupted` set.
    """
    options = Options(
        objective, gap, time_limit, weights_for(objective, weights), max_cycles, max_energy, pad
    )
    loaded, remarks = load(*inputs, dims=dims, bits=bits, layer=layer), Remarks()
    grid = read_grid(accelerator_of(loaded, span_mesh), read_settings(vary)[0], (), remarks)
    explain(grid, loaded.notes, remarks)
    for text in remarks.warnings:
        warnings.warn(text, InputWarning, stacklevel=2)
    folder = None if out is None else Path(out)
    if folder is not None:
        prepare_file(folder / POINTS_FILE)
    shapes, store = distinct_shapes(loaded.layers), Store(folder, objective)
    search = GridSearch(grid, shapes, options, store, remarks, progress)
    with (
        open_backend(
            search.solves, jobs, executor=executor, scheduler=scheduler, most_by_default=MANY_PROCESSES
        ) as backend,
        interrupts_deferred(),
    ):
        found = search.run(backend)
        result = replace(
            found,
            notes=remarks.notes,
            warnings=(*loaded.warnings, *remarks.warnings),
            uncounted=loaded.uncounted,
        )
        if folder is not None:
            result.save(folder)
    return result
