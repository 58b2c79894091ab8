"""Labels for points, placed so that they cover nothing."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product
from typing import TYPE_CHECKING

from cosa_lattice.reports.plots.common.axes import Position
from cosa_lattice.reports.plots.common.canvas import FONT_SIZE, INK, fix_layout, size_in_points
from cosa_lattice.reports.plots.common.names import literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike

_Box = tuple[float, float, float, float]

# Lengths are in points.
_TEXT = FONT_SIZE - 1
_CHARACTER = 0.64 * _TEXT
_MARKER_RADIUS = 4.0
_DISTANCES = (11, 20, 30, 42)
ANY_SIDE = ((1, 1), (-1, 1), (1, -1), (-1, -1), (1, 0), (-1, 0), (0, 1), (0, -1))
LEFT_OR_BELOW = ((-1, -1), (-1, 0), (0, -1))


def label_points(
    ax: Axes,
    labels: Sequence[tuple[Position, str]],
    others: Iterable[Position] = (),
    sides: Sequence[tuple[int, int]] = ANY_SIDE,
) -> None:
    """Labels each point that has room clear of labels, markers and lines. Earlier ones choose first."""
    fix_layout(ax)
    width, height = size_in_points(ax)
    to_axes = ax.transData + ax.transAxes.inverted()

    def _in_points(position: ArrayLike) -> Position:
        x, y = to_axes.transform(position)
        return x * width, y * height

    markers = {_in_points(position) for position in (*(position for position, _ in labels), *others)}
    taken = [_around(marker, _MARKER_RADIUS) for marker in markers]
    for line in ax.lines:
        corners = (_in_points(corner) for corner, _ in line.get_path().iter_segments(simplify=False))
        taken += (box for start, end in pairwise(corners) for box in _along(start, end))
    labelled: list[_Box] = []
    for position, text in labels:
        x, y = _in_points(position)
        for distance, (across, up) in product(_DISTANCES, sides):
            anchor = x + across * distance, y + up * distance
            box, leader = _text_box(anchor, across, up, len(text)), list(_along((x, y), anchor))
            inside = box[0] >= 2 and box[1] >= 2 and box[2] <= width and box[3] <= height
            if inside and _clear([box], taken) and _clear([box, *leader[2:]], labelled):
                labelled += [box, *(_around(each[:2], 1.5) for each in leader[2:])]
                _annotate(ax, position, text, distance, across, up)
                break


def _around(centre: Position, radius: float) -> _Box:
    return centre[0] - radius, centre[1] - radius, centre[0] + radius, centre[1] + radius


def _along(start: Position, end: Position) -> Iterator[_Box]:
    """A line as a row of small boxes."""
    steps = math.ceil(math.dist(start, end) / 3)
    for part in (step / steps for step in range(steps)):
        yield _around((start[0] + part * (end[0] - start[0]), start[1] + part * (end[1] - start[1])), 0.8)


def _text_box(anchor: Position, across: int, up: int, characters: int) -> _Box:
    width, height = characters * _CHARACTER, _TEXT + 2
    left, bottom = anchor[0] + (across - 1) * width / 2, anchor[1] + (up - 1) * height / 2
    return left, bottom, left + width, bottom + height


def _clear(boxes: list[_Box], others: list[_Box]) -> bool:
    return not any(a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3] for a in boxes for b in others)


def _annotate(ax: Axes, position: Position, text: str, distance: float, across: int, up: int) -> None:
    corner = (1 - across) / 2, (1 - up) / 2
    leader = {"arrowstyle": "-", "linewidth": 0.5, "color": INK, "shrinkA": 0, "shrinkB": 4, "relpos": corner}
    ax.annotate(
        literal(text),
        position,
        (across * distance, up * distance),
        textcoords="offset points",
        ha=("right", "center", "left")[across + 1],
        va=("top", "center", "bottom")[up + 1],
        fontsize=_TEXT,
        color=INK,
        arrowprops={**leader, "patchA": None},
        in_layout=False,
    )
