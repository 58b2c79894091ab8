"""The commands `allocate`, `rank` and `study`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import cosa_lattice
from cosa_lattice.cli import exit_codes, files, flags, output
from cosa_lattice.cli.garbage import NEVER, collecting_rarely
from cosa_lattice.cli.progress import showing_progress
from cosa_lattice.errors import ExportError
from cosa_lattice.stopping import interrupts_deferred

if TYPE_CHECKING:
    from cosa_lattice.allocation.results import Plan

_OBJECTS_PER_ENTRY = 40
"""More than a node or a request adds to a search and its plan. None of those is garbage."""


@click.command()
@flags.inputs
@click.option(
    "--method",
    type=click.Choice(["milp", "ranked", "fifo"], case_sensitive=False),
    default="milp",
    show_default=True,
    help="Optimise, or place greedily: greatest height first, or in input order.",
)
@click.option(
    "--policy",
    type=click.Choice(["count", "height", "devices"], case_sensitive=False),
    default="count",
    show_default=True,
    help="What to maximise. Under overload, each can starve large requests, unless you --reserve.",
)
@click.option("--gap", type=float, default=0.0, metavar="G", help="Stop once proved within this fraction.")
@click.option("--time-limit", type=float, metavar="SECONDS", help="Time for the batch. 0 skips the search.")
@flags.release
@click.option(
    "--reserve",
    is_flag=True,
    help="Carry refused requests in the state, and reserve room for the oldest. --release withdraws one.",
)
@click.option(
    "--moves",
    type=click.IntRange(min=0),
    default=0,
    metavar="N",
    help="Let up to N running jobs stop and start again elsewhere. As few as possible do.",
)
@flags.preempt
@flags.drain
@flags.fail
@flags.device_resource
@flags.as_json
@flags.out
@flags.report
@flags.export
def allocate(
    inputs: tuple[str, ...], as_json: bool, out: Path | None, report: Path | None, **options: Any
) -> None:
    """Give a cluster's devices to a batch of requests.

    \b
      cosa-lattice allocate nodes.csv pods.csv --out monday
      cosa-lattice allocate monday/state.json more.yaml --release job-7
      cosa-lattice allocate monday/state.json big.yaml --moves 3 --drain gpu07
    """
    with collecting_rarely(every=NEVER):
        loaded = cosa_lattice.load(*inputs, device_resource=options.pop("device_resource"))
    files.prepare(out, report)
    if out is not None and loaded.cluster is not None:
        from cosa_lattice.formats.state import STATE_FILE, check_replaceable

        start = loaded.cluster.release(options["release"]) if options["release"] else loaded.cluster
        check_replaceable(out / STATE_FILE, start)
    entries = len(loaded.requests) + (len(loaded.cluster.nodes) if loaded.cluster else 0)
    with interrupts_deferred(), collecting_rarely(every=100_000 + _OBJECTS_PER_ENTRY * entries):
        try:
            with showing_progress("Allocating"):
                plan = cosa_lattice.allocate(loaded, **options)
        except ExportError as error:
            _deliver(error.result, as_json, out, report)
            raise
        _deliver(plan, as_json, out, report)
        exit_codes.finish(plan.interrupted, complete=plan.status in ("optimal", "feasible"))


@click.command()
@flags.inputs
@flags.device_resource
@flags.as_json
@flags.report
def rank(
    inputs: tuple[str, ...], device_resource: tuple[str, ...], as_json: bool, report: Path | None
) -> None:
    """Show the order and heights of requests on a cluster."""
    files.prepare(None, report)
    loaded = [cosa_lattice.load(*inputs, device_resource=device_resource)] if device_resource else inputs
    result = cosa_lattice.rank(*loaded)
    with files.reporting(result, report):
        output.print_result(result, as_json)


@click.command()
@click.option(
    "--batches",
    type=click.IntRange(min=1),
    default=800,
    show_default=True,
    metavar="N",
    help="Batches for each generator and size.",
)
@click.option("--seed", type=int, default=0, show_default=True, metavar="N", help="Seed of the generators.")
@flags.jobs
@flags.as_json
@flags.out
@flags.report
@collecting_rarely(every=20_000)
def study(as_json: bool, out: Path | None, report: Path | None, **options: Any) -> None:
    """Compare fifo, ranked and milp on random batches.

    This is the experiment of Yu et al., "Relation-oriented resource allocation for multi-accelerator
    systems", ASAP 2016.
    """
    files.prepare(out, report)
    with interrupts_deferred():
        with showing_progress("Allocating batches") as progress:
            result = cosa_lattice.study(progress=progress, **options)
        with files.reporting(result, report), files.saving(result.save, out):
            output.print_result(result, as_json)
        exit_codes.finish(result.interrupted, result.complete)


def _deliver(plan: Plan, as_json: bool, out: Path | None, report: Path | None) -> None:
    # A plan that the state does not hold is never shown: its devices may be given to others.
    with files.saving(plan.save, out, only_if_saved=True), files.reporting(plan, report):
        output.print_result(plan, as_json)
