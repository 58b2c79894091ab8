"""`show` and `list`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from cosa_lattice.cli import files, flags, output

if TYPE_CHECKING:
    from cosa_lattice.formats.common.inputs import Inputs


@click.command()
@flags.inputs
@flags.dim
@flags.bits
@flags.technology
@flags.clock
@flags.layer
@flags.device_resource
@flags.as_json
@click.option("--native", is_flag=True, help="Print the problem as a native YAML file.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="Also write the problem in native form: to FILE.yaml, FILE.json or DIR/problem.yaml.",
)
def show(
    inputs: tuple[str, ...],
    dims: dict[str, int],
    bits: dict[str, float],
    technology: str | None,
    clock: str | None,
    layer: tuple[str, ...],
    device_resource: tuple[str, ...],
    as_json: bool,
    native: bool,
    out: Path | None,
) -> None:
    """Print what was understood, with every default assumed.

    \b
      cosa-lattice show nodes.csv pods.csv
      cosa-lattice show live/state.json dump.json --out live/state.json
    """
    from cosa_lattice.cli import show_report
    from cosa_lattice.formats.common.output import json_text, yaml_text
    from cosa_lattice.formats.loading.load import load
    from cosa_lattice.formats.native import writer

    if as_json and native:
        raise click.UsageError("give --json or --native, not both")
    loaded = load(
        *inputs,
        dims=dims,
        bits=bits,
        layers=layer,
        device_resources=device_resource,
        technology=technology,
        clock=clock,
    )
    problem = show_report.checked(loaded)
    output.print_remarks(problem.notes if as_json or native else (), problem.warnings)
    with files.saving(lambda path: [_save(problem, path)], out):
        if as_json:
            remarks = {
                "total": show_report.totals(problem),
                "notes": problem.notes,
                "warnings": problem.warnings,
            }
            output.print_text(json_text(writer.native_data(problem) | remarks))
        elif native:
            output.print_text(yaml_text(writer.native_data(problem)))
        else:
            output.print_blocks(show_report.blocks(problem))


def _save(problem: Inputs, path: Path) -> Path:
    from cosa_lattice.formats.native import writer
    from cosa_lattice.formats.state import is_state, save_problem
    from cosa_lattice.writing.files import write_whole

    path = writer.native_path(path)
    if not is_state(path):
        write_whole(path, writer.native_text(problem, path))
    elif removed := save_problem(problem, path):
        names = ", ".join(each.name for each in removed)
        output.say("note", f"The state has changed, so these files of its last plan are removed: {names}.")
    return path


@click.command("list")
@flags.as_json
def list_builtins(as_json: bool) -> None:
    """List the built-in models and instances."""
    from cosa_lattice.formats.common.output import json_text
    from cosa_lattice.formats.loading.builtin import catalogue
    from cosa_lattice.formats.native.keys import FORMAT
    from cosa_lattice.reports.blocks import Table, TableColumn

    rows = [{"name": each.name, "kind": each.kind, "summary": each.summary} for each in catalogue()]
    if as_json:
        output.print_text(json_text({"format": FORMAT, "builtins": rows}))
    else:
        columns = [TableColumn("Name", wraps=False), TableColumn("Kind", wraps=False), TableColumn("Summary")]
        output.print_blocks([Table(columns, [list(row.values()) for row in rows])])
