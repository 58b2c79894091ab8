"""Choose the best design of a grid, with a bound on all of them."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path

from cosa_lattice.api.grids import LoadedGrid, load_grid
from cosa_lattice.designs.choose import choose
from cosa_lattice.designs.knowledge.solves import Solves
from cosa_lattice.designs.knowledge.space import DesignSpace
from cosa_lattice.designs.knowledge.work import Work
from cosa_lattice.designs.options import DEFAULT_GAP, DesignOptions
from cosa_lattice.designs.remarks import check_grid, winner_warnings
from cosa_lattice.designs.results import Design, DesignObjective
from cosa_lattice.designs.table import DesignTable
from cosa_lattice.errors import InputWarning
from cosa_lattice.formats.loading.load import flat
from cosa_lattice.formats.results.design_files import check_folder
from cosa_lattice.formats.results.folder import prepare_folder
from cosa_lattice.result import PathLike
from cosa_lattice.scheduling.data.options import Options
from cosa_lattice.stopping import Deadline, interrupts_deferred, stop_requested
from cosa_lattice.sweeps.output import POINTS_FILE
from cosa_lattice.sweeps.problems import Problems
from cosa_lattice.sweeps.store import Store
from cosa_lattice.sweeps.vary import Tie, Vary
from cosa_lattice.sweeps.weights import Networks
from cosa_lattice.workers.dispatcher import dispatching
from cosa_lattice.workers.executors import MANY_PROCESSES, open_backend

# How long after the time limit a remote worker's answer is still waited for.
_LATE_SECONDS = 5.0


def design(
    *inputs: object,
    vary: Vary = (),
    tie: Tie = (),
    networks: Networks | None = None,
    objective: DesignObjective = "edp",
    max_area: float | None = None,
    max_cycles: int | None = None,
    max_watts: float | None = None,
    per: str | None = None,
    front: bool = False,
    gap: float | None = None,
    time_limit: float | None = None,
    pad: bool = False,
    span_mesh: bool | None = None,
    fuse: bool = False,
    online_softmax: bool = False,
    layer: str | Iterable[str] = (),
    dims: Mapping[str, int | Iterable[int]] | None = None,
    bits: Mapping[str, float] | None = None,
    technology: str | int | None = None,
    clock: str | None = None,
    out: PathLike | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Design:
    """The best design of a grid within limits on area, time and power, with a bound on all its designs.

    Args:
        *inputs: An accelerator and layers, in any form that `load` reads.
        vary: The values of each `LEVEL.KEY`, as for `sweep`.
        tie: Groups of varied keys that change together, as for `sweep`.
        networks: More networks, with how many runs of each the totals count, as in `{"resnet50": 3}`.
        objective: What is minimised: the totals' `edp`, `energy` or `latency`, or the design's `area`.
        max_area: The most area, in mm2.
        max_cycles: The most cycles of all layers together. Mappings are chosen to meet it.
        max_watts: The most mean power of a design that runs its best schedule. None is slowed to meet it.
        per: `token` or `inference`, to compare designs whose sizes differ by the cost of one of those.
        front: Prove the whole front of area against the objective, and not only the best design.
        gap: The search stops once the design is proved within this fraction. By default 0.02.
        time_limit: Seconds for the whole run.
        pad: Round dimensions up where that pays.
        span_mesh: Whether one dimension may lie along both axes of a mesh. By default, as the accelerator
            says.
        fuse: Give each network a fused plan.
        online_softmax: With `fuse`, let a group's loop run across what a softmax normalises over.
        layer: Take only the layers of these names.
        dims: A language model's `tokens`, `past` and `batch`, or the symbolic sizes of an ONNX model. One
            that has a list of values is varied.
        bits: The widths of `weights`, `activations`, `cache` and `sums`, as in `{"weights": 4.25}`.
        technology: A process, such as `"22nm"`, whose tables give the figures that the accelerator lacks.
        clock: A clock rate, such as `"1 GHz"`, in place of the accelerator's own.
        out: A folder for the result's files and the solves. Those that are already there, a sweep's too,
            are reused. Without it, nothing is stored.
        jobs: The number of local processes; by default one a core, but no more than the layer shapes.
        scheduler: The address of a Dask scheduler, on whose workers to solve.
        executor: A `concurrent.futures.Executor` to solve on. It is left running.
        progress: Is called with the number of designs that are closed, and their total.

    Returns:
        The best design, or why there is none. After Ctrl-C it is the best so far, with `interrupted` set.
    """
    gap = DEFAULT_GAP if gap is None else gap
    options = DesignOptions(
        objective, gap, time_limit, max_area, max_cycles, max_watts, per, front, pad, fuse, online_softmax
    )
    deadline = Deadline(time_limit)
    patience = None if time_limit is None else Deadline(time_limit + _LATE_SECONDS)
    inputs = tuple(flat(inputs))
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
    table, parts = _checked_table(loaded, options)
    folder, remarks = None if out is None else Path(out), loaded.remarks
    if folder is not None:
        prepare_folder(folder)
        check_folder(folder, inputs)
    store, has_sweep = Store(folder, objective), bool(folder and (folder / POINTS_FILE).exists())
    with (
        open_backend(
            parts, jobs, executor=executor, scheduler=scheduler, most_by_default=MANY_PROCESSES
        ) as backend,
        interrupts_deferred(),
    ):
        with dispatching(backend, patience) as dispatcher:
            solves = Solves(store, dispatcher, remarks, online_softmax)
            found = choose(
                DesignSpace(table, loaded.networks, options, solves), options, deadline, has_sweep, progress
            )
        result = replace(
            found,
            solved=solves.solved,
            reused=solves.reused,
            solve_seconds=solves.seconds,
            interrupted=stop_requested(),
            notes=(*remarks.notes, *solves.notes(), *found.notes),
            warnings=(*remarks.warnings, *found.warnings, *winner_warnings(found)),
            uncounted=loaded.uncounted,
        )
        if folder is not None:
            result.save(folder)
    return result


def _checked_table(loaded: LoadedGrid, options: DesignOptions) -> tuple[DesignTable, int]:
    """The grid's table and the most parts of a design, once all that can be refused has been."""
    grid, remarks = loaded.grid, loaded.remarks
    for text in check_grid(grid, options):
        remarks.warn(text)
        warnings.warn(text, InputWarning, stacklevel=3)
    settings = [loaded.networks(sizes) for sizes in grid.settings]
    for networks in settings:
        Problems(networks, Options(), options.fuse, options.online_softmax).check(
            grid.design(next(iter(grid)))
        )
    layers = [layer for networks in settings for network in networks for layer in network.layers]
    table = DesignTable(grid, layers, options.pad, options.fuse or grid.base.vector is not None)
    return table, max(len(Work(networks, options).parts) for networks in settings)
