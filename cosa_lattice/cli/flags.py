"""Arguments and flags that several commands have."""

from __future__ import annotations

from pathlib import Path

import click


def _sizes(context: click.Context, flag: click.Parameter, settings: tuple[str, ...]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for setting in settings:
        name, _, value = setting.rpartition("=")
        if not name:
            raise click.BadParameter(f"write NAME=VALUE, as in batch=1, not {setting!r}")
        size = click.IntRange(min=0)(click.INT(value, flag, context), flag, context)
        if sizes.setdefault(name, size) != size:
            raise click.BadParameter(f"{name!r} is given two values")
    return sizes


def _widths(context: click.Context, flag: click.Parameter, texts: tuple[str, ...]) -> dict[str, float]:
    widths: dict[str, float] = {}
    for setting in (setting for text in texts for setting in text.split(",")):
        kind, _, value = (part.strip() for part in setting.lower().rpartition("="))
        if not kind:
            raise click.BadParameter(f"write KIND=BITS, as in weights=4,activations=8, not {setting!r}")
        width = click.FLOAT(value, flag, context)
        if kind in widths and widths[kind] != width:
            raise click.BadParameter(f"{kind!r} is given two values")
        widths[kind] = width
    return widths


def _weights(context: click.Context, flag: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    if text.count(",") != 2:
        raise click.BadParameter(f"give three numbers, as in 0.1,10,1, not {text!r}")
    return tuple(click.FLOAT(part, flag, context) for part in text.split(","))


inputs = click.argument("inputs", nargs=-1, required=True, metavar="INPUT...")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
out = click.option(
    "--out", type=click.Path(path_type=Path), metavar="DIR", help="Also write the result's files here."
)
report = click.option(
    "--report",
    type=click.Path(path_type=Path),
    metavar="FILE.html",
    help="Also write a page with the result's plots and tables.",
)
export = click.option(
    "--export", type=click.Path(path_type=Path), metavar="FILE", help="Write the MILP as FILE.lp or FILE.mps."
)
jobs = click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Processes to solve in.  [default: one a core, at most 4]",
)
dim = click.option(
    "--dim",
    "dims",
    multiple=True,
    callback=_sizes,
    metavar="NAME=VALUE",
    help="Set a language model's tokens, past or batch, or a symbolic size of an ONNX model. Repeatable.",
)
bits = click.option(
    "--bits",
    multiple=True,
    callback=_widths,
    metavar="KIND=BITS,...",
    help="Set the widths of weights, activations, cache and sums, as in weights=4.25,cache=8.",
)
technology = click.option(
    "--technology", metavar="NODE", help="Price what has no figures of its own in this process, as in 22nm."
)
clock = click.option("--clock", metavar="RATE", help="Set the accelerator's clock, as in 1GHz or 800MHz.")
layer = click.option("--layer", multiple=True, metavar="NAME", help="Take only this layer. Repeatable.")
device_resource = click.option(
    "--device-resource",
    multiple=True,
    metavar="NAME",
    help="The resource of Kubernetes that counts devices. Repeatable.",
)
release = click.option(
    "--release",
    multiple=True,
    metavar="NAME",
    help="First end this running work, or all that 'job-*' or 'job-[8-11]' names. Repeatable.",
)
preempt = click.option(
    "--preempt", is_flag=True, help="Evict work for a higher priority, and borrowers for work within quota."
)
drain = click.option(
    "--drain",
    multiple=True,
    metavar="NODE",
    help="Empty and cordon this node, or all that 'gpu*' or 'gpu[08-11]' names. Repeatable.",
)
fail = click.option(
    "--fail",
    multiple=True,
    metavar="NODE[:DEVICES]",
    help="Mark nodes, or devices as in gpu01:0,2-3, as broken. Their work waits again. Repeatable.",
)
objective = click.option(
    "--objective",
    type=click.Choice(["edp", "energy", "latency", "cosa"], case_sensitive=False),
    default="edp",
    show_default=True,
    help="What to minimise.",
)
weights = click.option(
    "--weights",
    callback=_weights,
    metavar="U,C,T",
    help="Weights of utilisation, compute and traffic in the cosa objective.  [default: 0.1,10,1]",
)
layer_gap = click.option(
    "--gap",
    type=float,
    metavar="G",
    help="Stop once proved within this fraction of the optimum.  [default: 0.01; 0 for cosa]",
)
layer_time_limit = click.option(
    "--time-limit", type=float, metavar="SECONDS", help="Time for each layer; with --fuse, for all."
)
max_cycles = click.option("--max-cycles", type=int, metavar="N", help="A budget of cycles for each layer.")
max_energy = click.option(
    "--max-energy", type=float, metavar="PJ", help="A budget of energy for each layer, in pJ."
)
pad = click.option("--pad", is_flag=True, help="Round dimensions up where that pays.")
span_mesh = click.option(
    "--span-mesh/--no-span-mesh",
    default=None,
    help="Let one dimension lie along both axes of a mesh.  [default: as the accelerator says]",
)
