"""The commands `schedule` and `evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import cosa_lattice
from cosa_lattice.cli import exit_codes, files, flags, output
from cosa_lattice.cli.progress import showing_progress
from cosa_lattice.errors import ExportError
from cosa_lattice.stopping import interrupts_deferred

if TYPE_CHECKING:
    from cosa_lattice.scheduling.results import Schedule


@click.command()
@flags.inputs
@flags.objective
@flags.weights
@flags.layer_gap
@flags.layer_time_limit
@flags.max_cycles
@flags.max_energy
@click.option("--pareto", is_flag=True, help="Also find each layer's energy-latency front.")
@flags.pad
@click.option(
    "--fuse", is_flag=True, help="Keep tensors on chip between layers, and share loops among layers."
)
@click.option(
    "--online-softmax", is_flag=True, help="With --fuse, let a loop run across what a softmax normalises."
)
@click.option(
    "--whole-network",
    is_flag=True,
    help="Without --fuse, minimise and prove the network's EDP, not each layer's.",
)
@flags.span_mesh
@flags.layer
@flags.dim
@flags.bits
@flags.technology
@flags.clock
@flags.jobs
@flags.as_json
@flags.out
@click.option(
    "--store",
    type=click.Path(),
    metavar="DIR",
    help="Keep each solve here, and reuse those of earlier runs, sweeps and designs.",
)
@flags.report
@flags.export
def schedule(
    inputs: tuple[str, ...],
    layer: tuple[str, ...],
    dims: dict[str, int],
    bits: dict[str, float],
    technology: str | None,
    clock: str | None,
    as_json: bool,
    out: Path | None,
    report: Path | None,
    **options: Any,
) -> None:
    """Find the best mapping of each layer on an accelerator.

    \b
      cosa-lattice schedule simba resnet50
      cosa-lattice schedule npu.yaml config.json --dim tokens=1 --dim past=511 --bits weights=4
      cosa-lattice schedule simba mobilenet-v2 --fuse
      cosa-lattice schedule arch.yaml mapspace.yaml layer.yaml --out results
    """
    loaded = cosa_lattice.load(*inputs, layer=layer, dims=dims, bits=bits, technology=technology, clock=clock)
    files.prepare(out, report)
    with interrupts_deferred():
        try:
            with showing_progress("Scheduling") as progress:
                result = cosa_lattice.schedule(loaded, progress=progress, **options)
        except ExportError as error:
            _deliver(error.result, as_json, out, report)
            raise
        _deliver(result, as_json, out, report)
        _finish(result)


@click.command()
@flags.inputs
@click.option("--pad", is_flag=True, help="Count what the mapping covers beyond the layer as padding.")
@flags.layer
@flags.dim
@flags.bits
@flags.technology
@flags.clock
@flags.as_json
@flags.out
@flags.report
def evaluate(
    inputs: tuple[str, ...], as_json: bool, out: Path | None, report: Path | None, **options: Any
) -> None:
    """Cost a given mapping or a saved schedule, or say why it is illegal.

    \b
      cosa-lattice evaluate arch.yaml layer.yaml mapping.yaml
      cosa-lattice evaluate simba resnet50 results/schedule.json
    """
    result = cosa_lattice.evaluate(*inputs, **options)
    files.prepare(out, report)
    _deliver(result, as_json, out, report)
    _finish(result)


def _deliver(result: Schedule, as_json: bool, out: Path | None, report: Path | None) -> None:
    from cosa_lattice.api.remarks import narrowing_warnings
    from cosa_lattice.formats.results.timeloop_files import timeloop_notes
    from cosa_lattice.scheduling.fusion.results import FusedLayer

    with files.reporting(result, report), files.saving(result.save, out):
        output.print_remarks((), narrowing_warnings(result))
        output.print_result(result, as_json)
    if out is not None and any(isinstance(layer, FusedLayer) for layer in result.layers):
        output.print_remarks(["No Timeloop files are written: Timeloop cannot cost a layer of a fused plan."])
    elif out is not None:
        output.print_remarks(f"in the whole Timeloop files, {note}" for note in timeloop_notes(result))


def _finish(result: Schedule) -> None:
    exit_codes.finish(result.interrupted, all(layer.cost for layer in result.layers))
