"""A result as one page that runs no script and fetches nothing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from html import escape
from typing import Any

from cosa_lattice.allocation.replay.results import Replay
from cosa_lattice.reports.blocks import Block, Heading, visible
from cosa_lattice.reports.formatting import counted, energy
from cosa_lattice.reports.html.fragment import as_html
from cosa_lattice.reports.html.result_plots import plots_of
from cosa_lattice.reports.html.svg import CaptionedPlot
from cosa_lattice.reports.layer import layer_report, loop_nest, tile_sizes
from cosa_lattice.reports.replay import replay_headline
from cosa_lattice.scheduling.fusion.results import FusedLayer, FusedSchedule
from cosa_lattice.scheduling.results import LayerSchedule, Schedule

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 62rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; margin: 0 0 .5rem; }
h2 { font-size: 1.15rem; margin: 2.2rem 0 .6rem; padding-top: .8rem; border-top: 1px solid #ddd; }
h3 { font-size: 1rem; margin: 1.6rem 0 .1rem; }
p, li { margin: .3rem 0; }
p:has(> strong) { margin-top: 1rem; }
figure { margin: 1.8rem 0; }
figure, section > div, details > div { overflow-x: auto; }
svg { max-width: 100%; min-width: 40rem; height: auto; }
figcaption, summary, .aside { color: #555; font-size: .9rem; }
summary { cursor: pointer; }
table { border-collapse: collapse; margin: .7rem 0; font-size: .88rem; font-variant-numeric: tabular-nums;
  overflow-wrap: normal; }
th, td { padding: .12rem .65rem; vertical-align: top; }
thead th { border-bottom: 1px solid #888; white-space: normal !important; vertical-align: bottom; }
tfoot th { border-top: 1px solid #888; }
tbody tr:nth-child(even) { background: #f5f7f9; }
"""


def page(result: Any, blocks: Iterable[Block], notes: Sequence[str], warnings: Sequence[str]) -> str:
    """The HTML of a result's page. `blocks` is its report, whose first block is its title."""
    first, *rest = blocks
    headline = list(replay_headline(result)) if isinstance(result, Replay) else []
    rest = [block for block in rest if block not in headline]
    title = _text(first.text if isinstance(first, Heading) else "cosa-lattice")
    cut_short = ["The run was interrupted; these are its results so far."] * getattr(result, "interrupted", 0)
    parts = (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{_STYLE}</style></head><body><h1>{title}</h1>",
        *(f"<p><strong>Warning:</strong> {_text(text)}</p>" for text in (*cut_short, *warnings)),
        *([f"<section>{as_html(headline)}</section>"] if headline else ()),
        *map(_figure, plots_of(result)),
        f"<section><h2>Figures</h2>{as_html(rest)}</section>",
        *(_loop_nests(result) if _has_layers_apart(result) else ()),
        *(["<h2>Notes</h2><ul>", *(f"<li>{_text(note)}</li>" for note in notes), "</ul>"] if notes else ()),
        "</body></html>\n",
    )
    return "\n".join(parts)


def _has_layers_apart(result: Any) -> bool:
    """Whether a result is a schedule whose own report leaves its loop nests out."""
    if isinstance(result, FusedSchedule) and result.groups:
        return True
    return isinstance(result, Schedule) and len(result.layers) > 1


def _text(text: str) -> str:
    return escape(visible(text))


def _figure(plot: CaptionedPlot) -> str:
    return f"<figure>{plot.inline()}<figcaption>{_text(plot.caption)}</figcaption></figure>"


def _loop_nests(schedule: Schedule) -> Iterator[str]:
    yield "<h2>Loop nests</h2>"
    yield "<p>The outermost loop is first. A tensor's column has its tile, in words, where it is kept.</p>"
    for layer in schedule.layers:
        yield f"<section><h3>{_text(layer.workload.name)}</h3>{_loop_nest(layer)}</section>"


def _loop_nest(layer: LayerSchedule) -> str:
    if layer.cost is None:
        return as_html([f"No result: {layer.reason}"])
    sizes = " ".join(f"{name}={size}" for name, size in layer.workload.sizes.items())
    if isinstance(layer, FusedLayer) and layer.tile != layer.workload.sizes:
        sizes = f"A tile of {tile_sizes(layer)}, over all its steps"
    summary = f"{sizes}: {counted(layer.cost.cycles, 'cycle')}, {energy(layer.cost.energy_pj)}"
    # The title, and the nest under its heading, are already there.
    _, *details = layer_report(layer)
    nest: Block = "It is elementwise, so it has no mapping."
    if layer.mapping:
        nest = loop_nest(layer.mapped_workload, layer.mapping, layer.cost)
        at = details.index(nest)
        del details[at - 1 : at + 1]
    return (
        f'<p class="aside">{_text(summary)}</p>{as_html([nest])}'
        f"<details><summary>Bound, levels, traffic and energy</summary>{as_html(details)}</details>"
    )
