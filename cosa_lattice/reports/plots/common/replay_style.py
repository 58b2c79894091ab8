"""How the plots of a replay tell its methods apart."""

from __future__ import annotations

from typing import NamedTuple

from cosa_lattice.reports.plots.common import canvas
from cosa_lattice.reports.replay_words import RECORDED


class Style(NamedTuple):
    """The colour, the line and the marker of one method."""

    colour: str
    line: str
    marker: str


STYLES = {
    "milp": Style(canvas.BLUE, "-", "o"),
    "ranked": Style(canvas.GREEN, "-.", "^"),
    "fifo": Style(canvas.ORANGE, ":", "s"),
    "backfill": Style(canvas.VERMILION, "--", "D"),
    RECORDED: Style(canvas.GREY, "-", "v"),
}
