"""The command `design`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

import cosa_lattice
from cosa_lattice.cli import amounts, exit_codes, files, flags, grid_flags, output
from cosa_lattice.cli.progress import showing_progress
from cosa_lattice.stopping import interrupts_deferred


@click.command()
@flags.inputs
@grid_flags.vary
@grid_flags.tie
@grid_flags.network
@click.option(
    "--objective",
    type=click.Choice(["edp", "energy", "latency", "area"], case_sensitive=False),
    default="edp",
    show_default=True,
    help="What to minimise: a total of all layers, or the design's area.",
)
@click.option("--max-area", type=amounts.area_mm2, metavar="MM2", help="A budget of area, in mm2.")
@click.option(
    "--max-cycles", type=amounts.cycles, metavar="N", help="A budget of cycles for all layers together."
)
@click.option(
    "--max-watts", type=amounts.watts, metavar="W", help="A budget of mean power. It needs a clock."
)
@click.option(
    "--per",
    type=click.Choice(["token", "inference"], case_sensitive=False),
    help="Where sizes vary, compare designs by the cost of one of these.",
)
@click.option("--front", is_flag=True, help="Prove the whole front of area against the objective.")
@click.option(
    "--gap",
    type=float,
    metavar="G",
    help="Stop once proved within this fraction of the whole grid's best.  [default: 0.02]",
)
@click.option("--time-limit", type=float, metavar="SECONDS", help="Time for the whole run.")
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
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Write the best design and the front here, and keep each solve here for later runs.",
)
@flags.as_json
@flags.report
def design(
    inputs: tuple[str, ...], as_json: bool, out: Path | None, report: Path | None, **options: Any
) -> None:
    """Choose the best variant of an accelerator, within limits.

    \b
      cosa-lattice design simba resnet50 --technology 22nm --max-area 3 \\
        --vary GlobalBuffer.capacity=32KiB,64KiB,128KiB --vary GlobalBuffer.fanout=8,16,32

    It takes the grid that sweep takes, and proves a bound on all of it without solving most of it.
    With --out, run it again to resume.
    """
    from cosa_lattice.views.design import DesignView

    files.prepare(None, report)
    with interrupts_deferred():
        with showing_progress("Closing designs") as progress:
            result = cosa_lattice.design(*inputs, out=out, progress=progress, **options)
        with files.reporting(result, report):
            output.print_result(result, as_json)
            if out is not None:
                output.say("saved", ", ".join(str(out / name) for name in DesignView(result).files()))
        exit_codes.finish(result.interrupted, result.design is not None)
