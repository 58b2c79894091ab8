"""Which plots belong to a result, and a plot as SVG."""

from __future__ import annotations

import base64
import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any

from cosa_lattice.allocation.results import Plan, Ranking, Study
from cosa_lattice.reports.plots import buffers, energy, failures, hasse, nodes, pareto, roofline, sweep
from cosa_lattice.reports.plots.common.canvas import can_plot, offscreen_axes, require_matplotlib
from cosa_lattice.reports.plots.common.shown_layers import as_schedule
from cosa_lattice.scheduling.results import LayerSchedule, Schedule
from cosa_lattice.sweeps.results import Sweep

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_FRONTS = 48
# Text stays text, for the browser to search and to find glyphs for. The salt makes pages repeatable.
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "cosa-lattice",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


@dataclass(frozen=True)
class Picture:
    draw: Callable[[Axes], Axes]
    caption: str

    def svg(self) -> str:
        require_matplotlib()
        from matplotlib import style

        text = io.StringIO()
        # The user's own settings stay out: under usetex, say, names would be handed to LaTeX.
        with style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", r"Glyph \d+|Matplotlib currently does not support")
            ax = self.draw(offscreen_axes())
            ax.figure.figure.savefig(text, format="svg", dpi=220, metadata=_NO_METADATA)
        return text.getvalue()

    def inline(self) -> str:
        """For a page, which needs neither XML's prologue nor its namespaces."""
        _, tag, body = re.split("(<svg [^>]*>)", self.svg(), maxsplit=1)
        return re.sub(r' xmlns[:\w]*="[^"]*"', "", tag) + body

    def image(self) -> str:
        """For a notebook, which strips inline SVG from output that it does not trust."""
        data = base64.b64encode(self.svg().encode()).decode()
        return f'<p><img alt="{escape(self.caption)}" src="data:image/svg+xml;base64,{data}"></p>'


def pictures(result: Any) -> Iterator[Picture]:
    if isinstance(result, Schedule):
        yield from _of_schedule(result)
    elif isinstance(result, LayerSchedule):
        yield from _of_schedule(as_schedule(result))
    elif isinstance(result, Study):
        caption = "The share of all requests that each method refuses, on batches from the default generator."
        yield Picture(partial(failures.plot_failures, result), caption)
    elif isinstance(result, Sweep):
        caption = "Totals over the network. A design is on the front if no other beats it in both figures."
        yield Picture(partial(sweep.plot_sweep, result), caption)
    if isinstance(result, Plan):
        caption = "A node's devices stand side by side. A share or a slice fills its part of a cell."
        yield Picture(partial(nodes.plot_nodes, result), caption)
    if isinstance(result, Plan | Ranking):
        caption = "A state that can serve a class can serve every class that a line leads down to."
        yield Picture(partial(hasse.plot_hasse, result), caption)


def _of_schedule(schedule: Schedule) -> Iterator[Picture]:
    if not any(layer.cost for layer in schedule.layers):
        return
    runs = "all the occurrences of its shape" if len(schedule.layers) > 1 else "one run of the layer"
    yield Picture(partial(energy.plot_energy, schedule), f"Each bar is for {runs}.")
    caption = "Below the roof, MACs are idle or another bandwidth binds. The slowest layers are named first."
    yield Picture(partial(roofline.plot_roofline, schedule), caption)
    caption = "The share of a level's usable capacity that its tiles take, and of the MACs that work."
    yield Picture(partial(buffers.plot_buffers, schedule), caption)
    yield from _fronts(schedule.layers)


def _fronts(layers: Sequence[LayerSchedule]) -> Iterator[Picture]:
    """Of a network, a front that is one point gets no plot."""
    for layer in [layer for layer in layers if len(layer.front) > (len(layers) > 1)][:_MOST_FRONTS]:
        caption = "No mapping that is as fast as a point takes less energy than its bound."
        yield Picture(partial(pareto.plot_pareto, layer), caption)


def notebook_images(result: Any) -> str:
    """Without matplotlib there are none, and the tables still show."""
    return "".join(picture.image() for picture in pictures(result)) if can_plot() else ""
