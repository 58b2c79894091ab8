"""The flags of the commands that take a grid of designs."""

from __future__ import annotations

from typing import Any

import click

from cosa_lattice.cli import flags


def _sizes(
    context: click.Context, flag: click.Parameter, settings: tuple[str, ...]
) -> dict[str, int | list[str]]:
    """The sizes that are set, and the values of those that vary."""
    lists: dict[str, list[str]] = {}
    single = []
    for setting in settings:
        name, _, values = setting.rpartition("=")
        if not name or "," not in values:
            single.append(setting)
        elif lists.setdefault(name, values.split(",")) != values.split(","):
            raise click.BadParameter(f"{name!r} is given twice; give all its values in one list")
    sizes = flags._sizes(context, flag, tuple(single))
    for name in sizes.keys() & lists:
        raise click.BadParameter(f"{name!r} is given twice; give all its values in one list")
    return {**sizes, **lists}


class _Vary(click.Option):
    """`--vary`, which is required unless `--dim` lists values."""

    def process_value(self, ctx: click.Context, value: Any) -> Any:
        try:
            return super().process_value(ctx, value)
        except click.MissingParameter:
            # Flags that are given are processed before those that are not.
            if any(isinstance(each, list) for each in ctx.params.get("dims", {}).values()):
                return ()
            raise


vary = click.option(
    "--vary",
    cls=_Vary,
    multiple=True,
    required=True,
    metavar="LEVEL.KEY=A,B,C",
    help="Values of a level's capacity, fanout, read_bandwidth, write_bandwidth or shared_bandwidth, of "
    "vector.lanes, or of a size such as dim.batch. Repeatable.",
)
tie = click.option(
    "--tie",
    multiple=True,
    metavar="KEY,KEY",
    help="Change these varied keys together: their first values make one design, and so on. Repeatable.",
)
network = click.option(
    "--network",
    "networks",
    multiple=True,
    metavar="INPUT[=WEIGHT]",
    help="One more network, which the totals count WEIGHT times. Repeatable.",
)
dim = click.option(
    "--dim",
    "dims",
    multiple=True,
    callback=_sizes,
    metavar="NAME=A[,B]",
    help="Set or vary a language model's tokens, past or batch, or a symbolic size of an ONNX model. "
    "Repeatable.",
)
jobs = click.option(
    "--jobs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Solves at a time.  [default: one a core; 1,024 with --scheduler]",
)
scheduler = click.option(
    "--scheduler", metavar="ADDRESS", help="Solve on the workers of this Dask scheduler."
)
fuse = click.option(
    "--fuse", is_flag=True, help="Keep tensors on chip between layers, and share loops among layers."
)
online_softmax = click.option(
    "--online-softmax", is_flag=True, help="With --fuse, let a loop run across what a softmax normalises."
)
