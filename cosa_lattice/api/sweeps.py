"""Schedule a network on every combination of some capacities, fan-outs and bandwidths."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path

from cosa_lattice.api.grids import load_grid
from cosa_lattice.api.options import weights_for
from cosa_lattice.errors import InputError
from cosa_lattice.formats.results.folder import prepare_file
from cosa_lattice.result import PathLike
from cosa_lattice.scheduling.data.options import Objective, Options
from cosa_lattice.stopping import interrupts_deferred
from cosa_lattice.sweeps.grid_search import GridSearch
from cosa_lattice.sweeps.output import POINTS_FILE
from cosa_lattice.sweeps.problems import Problems
from cosa_lattice.sweeps.results import Sweep
from cosa_lattice.sweeps.store import Store
from cosa_lattice.sweeps.vary import Tie, Vary
from cosa_lattice.sweeps.weights import Networks
from cosa_lattice.workers.executors import MANY_PROCESSES, open_backend


def sweep(
    *inputs: object,
    vary: Vary = (),
    tie: Tie = (),
    networks: Networks | None = None,
    out: PathLike | None = None,
    objective: Objective = "edp",
    weights: tuple[float, float, float] | None = None,
    gap: float | None = None,
    time_limit: float | None = None,
    max_cycles: int | None = None,
    max_energy: float | None = None,
    pad: bool = False,
    span_mesh: bool | None = None,
    fuse: bool = False,
    online_softmax: bool = False,
    layer: str | Iterable[str] = (),
    dims: Mapping[str, int | Iterable[int]] | None = None,
    bits: Mapping[str, float] | None = None,
    technology: str | int | None = None,
    clock: str | None = None,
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
            `shared_bandwidth`. `vector.lanes` can vary too, and a size such as `dim.batch`.
        tie: Groups of varied keys that change together, as in `[("Buffer.fanout", "Buffer.read_bandwidth")]`,
            or the text of the `--tie` flags. Their first values make one design, and so on.
        networks: More networks, with how many runs of each the totals count, as in `{"resnet50": 3}` or as
            pairs. Layers among `inputs` are one network of weight 1.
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
        fuse: Give each network a fused plan. A solve is then one network on one design, and `objective`,
            `gap` and `time_limit` are that network's.
        online_softmax: With `fuse`, let a group's loop run across what a softmax normalises over.
        layer: Take only the layers of these names.
        dims: A language model's `tokens`, `past` and `batch`, or the symbolic sizes of an ONNX model. One
            that has a list of values is varied.
        bits: The widths of `weights`, `activations`, `cache` and `sums`, as in `{"weights": 4.25}`.
        technology: A process, such as `"22nm"`, whose tables give the figures that the accelerator lacks.
        clock: A clock rate, such as `"1 GHz"`, in place of the accelerator's own.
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
    if online_softmax and not fuse:
        raise InputError("an online softmax only matters to fusion; add --fuse, or leave it out")
    loaded = load_grid(
        *inputs,
        vary=vary,
        tie=tie,
        networks=networks,
        span_mesh=span_mesh,
        layer=layer,
        dims=dims,
        bits=bits,
        technology=technology,
        clock=clock,
    )
    grid, remarks = loaded.grid, loaded.remarks
    problems = {
        tuple(sizes.values()): Problems(loaded.networks(sizes), options, fuse, online_softmax)
        for sizes in grid.settings
    }
    for each in problems.values():
        each.check(grid.design(next(iter(grid))))
    folder = None if out is None else Path(out)
    if folder is not None:
        prepare_file(folder / POINTS_FILE)
    store = Store(folder, objective)
    search = GridSearch(grid, problems, options, store, remarks, progress, whole=not loaded.uncounted)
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
            warnings=remarks.warnings,
            uncounted=loaded.uncounted,
            networks=tuple((each.name, each.weight) for each in loaded.networks(grid.settings[0])),
            fused=fuse,
        )
        if folder is not None:
            result.save(folder)
    return result
