"""A plot as SVG, for a page or a notebook."""

from __future__ import annotations

import base64
import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING

from cosa_lattice.reports.plots.common.canvas import offscreen_axes, require_matplotlib

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Text stays text, for the browser to search and to find glyphs for. The salt makes pages repeatable.
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "cosa-lattice",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


@dataclass(frozen=True)
class CaptionedPlot:
    """A function that draws a plot, and the plot's caption."""

    draw: Callable[[Axes], Axes]
    caption: str

    def svg(self) -> str:
        """The plot as the text of an SVG file."""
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
        """The plot as an element of a page, which needs neither XML's prologue nor its namespaces."""
        _, tag, body = re.split("(<svg [^>]*>)", self.svg(), maxsplit=1)
        return re.sub(r' xmlns[:\w]*="[^"]*"', "", tag) + body

    def image(self) -> str:
        """The plot as an image, since a notebook strips inline SVG from output that it does not trust."""
        data = base64.b64encode(self.svg().encode()).decode()
        return f'<p><img alt="{escape(self.caption)}" src="data:image/svg+xml;base64,{data}"></p>'
