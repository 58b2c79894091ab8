"""The command `sweep`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import cosa_lattice
from cosa_lattice.cli import exit_codes, files, flags, grid_flags, output
from cosa_lattice.cli.progress import showing_progress
from cosa_lattice.stopping import interrupts_deferred


@click.command()
@flags.inputs
@grid_flags.vary
@grid_flags.tie
@grid_flags.network
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    required=True,
    metavar="DIR",
    help="Write points.csv here, and keep each solve here for later runs.",
)
@flags.objective
@flags.weights
@flags.layer_gap
@flags.layer_time_limit
@flags.max_cycles
@flags.max_energy
@flags.pad
@grid_flags.fuse
@grid_flags.online_softmax
@flags.span_mesh
@flags.layer
@grid_flags.dim
@flags.bits
@flags.technology
@flags.clock
@grid_flags.jobs
@grid_flags.scheduler
@flags.as_json
@flags.report
def sweep(inputs: tuple[str, ...], as_json: bool, out: Path, report: Path | None, **options: Any) -> None:
    """Schedule a network on many variants of an accelerator.

    \b
      cosa-lattice sweep simba resnet50 --out designs \\
        --vary GlobalBuffer.capacity=32KiB,64KiB,128KiB --vary GlobalBuffer.fanout=16,8x4

    Run it again to resume, or with more values to widen it: no solve is made twice.
    """
    from cosa_lattice.sweeps.output import POINTS_FILE

    files.prepare(None, report)
    with interrupts_deferred():
        with showing_progress("Sweeping") as progress:
            result = cosa_lattice.sweep(*inputs, out=out, progress=progress, **options)
        with files.reporting(result, report):
            output.print_result(result, as_json)
            output.say("saved", str(out / POINTS_FILE))
        exit_codes.finish(result.interrupted, all(point.cycles is not None for point in result.points))
