"""The command `replay`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import cosa_lattice
from cosa_lattice.cli import exit_codes, files, flags, output
from cosa_lattice.cli.progress import showing_progress
from cosa_lattice.stopping import interrupts_deferred

if TYPE_CHECKING:
    from cosa_lattice.formats.common.inputs import Inputs

_METHODS = click.Choice(["milp", "ranked", "fifo", "backfill"], case_sensitive=False)


def _methods(context: click.Context, flag: click.Parameter, texts: tuple[str, ...]) -> list[str]:
    return [_METHODS.convert(name.strip(), flag, context) for text in texts for name in text.split(",")]


def _loaded(inputs: tuple[str, ...], device_resources: tuple[str, ...]) -> Inputs:
    """The inputs, without the warnings of `load` that hold only for a batch."""
    from cosa_lattice.formats.loading.load import load

    loaded = load(*inputs, device_resources=device_resources, for_replay=True)
    output.print_remarks((), loaded.trace_warnings)
    return loaded


@click.command()
@flags.inputs
@click.option(
    "--method",
    multiple=True,
    default=["milp"],
    callback=_methods,
    metavar="NAME[,NAME]",
    help="milp, ranked, fifo or backfill, which always runs beside the others. Repeatable.  [default: milp]",
)
@click.option(
    "--from", "arrives_from", metavar="WHEN", help="Replay only the jobs that arrive then or later."
)
@click.option(
    "--until", "arrives_until", metavar="WHEN", help="Replay only the jobs that arrive before then."
)
@click.option(
    "--durations",
    type=click.Choice(["true", "limits"], case_sensitive=False),
    help="What every method knows of a job's length.  [default: limits, if any job has one]",
)
@click.option("--every", metavar="TIME", help="Decide only this often.  [default: at each arrival and end]")
@click.option("--speedup", type=float, default=1.0, metavar="X", help="Let jobs arrive X times as fast.")
@click.option(
    "--moves",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Let each decision of milp stop up to N running jobs, and start them again elsewhere.",
)
@flags.preempt
@click.option(
    "--restart-cost",
    default="60s",
    show_default=True,
    metavar="TIME",
    help="How much longer a job runs for each move or eviction.",
)
@click.option(
    "--reserve-after",
    default="24h",
    show_default=True,
    metavar="TIME",
    help="A job that is the oldest waiting for this long goes before every priority and quota. Or never.",
)
@flags.release
@flags.drain
@flags.fail
@click.option(
    "--seeds",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Also replay N copies with shifted arrivals, to tell a difference from noise and test --add-node.",
)
@click.option(
    "--add-node",
    metavar="NODE",
    help="Find how many more of this node meet --target: the name of one of the cluster's, or a file.",
)
@click.option(
    "--target", metavar="WAIT=TIME", help="The wait to reach: mean, max or a percentile, as in p95=10m."
)
@click.option(
    "--max-nodes",
    type=click.IntRange(min=1),
    default=1024,
    show_default=True,
    metavar="N",
    help="The most nodes to try adding.",
)
@click.option("--time-limit", metavar="TIME", help="Time for the whole run. It gives the figures so far.")
@click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Replays at a time.  [default: one a core, for several methods, seeds or --add-node]",
)
@click.option("--scheduler", metavar="ADDRESS", help="Replay on the workers of this Dask scheduler.")
@flags.device_resource
@flags.as_json
@flags.out
@flags.report
def replay(
    inputs: tuple[str, ...],
    device_resource: tuple[str, ...],
    as_json: bool,
    out: Path | None,
    report: Path | None,
    **options: Any,
) -> None:
    """Replay a trace of jobs, and compare the methods' waits.

    \b
      cosa-lattice replay ring-trace
      cosa-lattice replay nodes.csv jobs.csv --method milp,fifo --seeds 5 --report month.html
      cosa-lattice replay nodes.csv jobs.csv --add-node gpu01 --target p95=10m

    A TIME is seconds, or has units, as in 90s, 5m, 1h30m or 2d. A WHEN is a date, or a TIME of the trace.
    """
    from cosa_lattice.formats.results.replay_tables import check_folder

    files.prepare(out, report)
    if out is not None:
        check_folder(out)
    loaded = [_loaded(inputs, device_resource)] if device_resource else inputs
    with interrupts_deferred():
        with showing_progress("Replaying jobs") as progress:
            result = cosa_lattice.replay(*loaded, progress=progress, **options)
        with files.reporting(result, report), files.saving(result.save, out):
            output.print_result(result, as_json)
        # The figures at a time limit are what was asked for. Without one, only a crash leaves them short.
        exit_codes.finish(result.interrupted, result.complete or options["time_limit"] is not None, "figures")
