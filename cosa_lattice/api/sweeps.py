"""Schedule a network on every combination of some capacities, fan-outs and bandwidths."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cosa_lattice.api.display import Result, field_values
from cosa_lattice.api.inputs import PathLike, load
from cosa_lattice.api.scheduling import _accelerator, _weights
from cosa_lattice.budget import interrupts_deferred
from cosa_lattice.errors import InputWarning
from cosa_lattice.formats.common.remarks import Remarks
from cosa_lattice.formats.results.folder import prepare_file, write_files
from cosa_lattice.reports.blocks import Block
from cosa_lattice.reports.sweep import sweep_report
from cosa_lattice.scheduling.data.options import Objective, Options
from cosa_lattice.scheduling.data.shapes import distinct_shapes
from cosa_lattice.sweeps import results
from cosa_lattice.sweeps.executors import workers
from cosa_lattice.sweeps.run import Run
from cosa_lattice.sweeps.store import Store
from cosa_lattice.sweeps.table import points_csv, sweep_document
from cosa_lattice.sweeps.vary import Vary, explain, read_grid

POINTS_FILE = "points.csv"


@dataclass(frozen=True, kw_only=True)
class Sweep(results.Sweep, Result):
    """A point for each design, in a fixed order: the last varied key changes fastest."""

    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {**sweep_document(self), "notes": list(self.notes), "warnings": list(self.warnings)}

    def save(self, folder: PathLike) -> tuple[Path, ...]:
        """Writes points.csv, and returns its path."""
        return write_files(Path(folder), [(POINTS_FILE, points_csv(self))])

    def _report(self) -> Iterable[Block]:
        return sweep_report(self)

    def _notes(self) -> Iterable[str]:
        return self.notes

    def __repr__(self) -> str:
        return f"<Sweep of {len(self.points):,} designs, {len(self.front):,} on the front>"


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
        found = field_values(run.on(chosen))
        result = Sweep(**found, notes=remarks.notes, warnings=(*loaded.warnings, *remarks.warnings))
        if folder is not None:
            result.save(folder)
    return result
