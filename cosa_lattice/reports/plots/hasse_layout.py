"""Lays an order out in rows, so that every edge runs upward and between the boxes of the rows it passes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

_PASSES = 8
_WAYPOINT_WIDTH = 0.12


@dataclass(frozen=True)
class HasseLayout:
    """Where a Hasse diagram's boxes and edges lie.

    Places are (across, row), where a box is 1 wide. An edge lists its places from the lower end.
    """

    boxes: dict[int, tuple[float, int]]
    edges: list[list[tuple[float, int]]]
    width: float
    rows: int


def covers_among(covers: Sequence[Sequence[int]], chosen: Collection[int]) -> dict[int, list[int]]:
    """The covers of the order that the chosen elements inherit. An element covers only earlier ones."""
    below: list[int] = []
    for own in covers:
        below.append(0)
        for lower in own:
            below[-1] |= below[lower] | 1 << lower
    inherited = {}
    for element in sorted(chosen):
        lower_ones = [other for other in sorted(chosen) if below[element] >> other & 1]
        inherited[element] = [
            low for low in lower_ones if not any(below[mid] >> low & 1 for mid in lower_ones)
        ]
    return inherited


def lay_out(covers: dict[int, list[int]]) -> HasseLayout:
    """The layout of an order, given what each element covers, lowest elements first."""
    row_of: dict[int, int] = {}
    for element, lower_ones in covers.items():
        row_of[element] = 1 + max((row_of[lower] for lower in lower_ones), default=-1)
    paths = [_path(lower, upper, row_of) for upper, lower_ones in covers.items() for lower in lower_ones]
    rows = [[each for each in row_of if row_of[each] == row] for row in range(1 + max(row_of.values()))]
    across = _untangled(rows, paths)
    return HasseLayout(
        {element: (across[element], row_of[element]) for element in covers},
        [[(across[each], row_of[each]) for each in path] for path in paths],
        max(sum(map(_width, row)) for row in rows),
        len(rows),
    )


def _path(lower: int, upper: int, row_of: dict[int, int]) -> list[int]:
    """An edge gets a waypoint, with a negative number, in each row that it passes."""
    path = [lower]
    for row in range(row_of[lower] + 1, row_of[upper]):
        path.append(-len(row_of))
        row_of[path[-1]] = row
    return [*path, upper]


def _width(element: int) -> float:
    return _WAYPOINT_WIDTH if element < 0 else 1


def _untangled(rows: list[list[int]], paths: list[list[int]]) -> dict[int, float]:
    """Sorts each row by where its neighbours lie, upward and downward in turn."""
    lower: dict[int, list[int]] = {}
    upper: dict[int, list[int]] = {}
    for low, high in (pair for path in paths for pair in pairwise(path)):
        lower.setdefault(high, []).append(low)
        upper.setdefault(low, []).append(high)
    across = {element: place for row in rows for element, place in _centred(row).items()}
    for turn in range(_PASSES + 1):
        neighbours, ordered = (upper, rows[::-1]) if turn % 2 else (lower, rows)
        for row in ordered:
            pull = {each: fmean(across[other] for other in neighbours.get(each, [each])) for each in row}
            row.sort(key=pull.__getitem__)
            across |= _centred(row)
    return across


def _centred(row: list[int]) -> dict[int, float]:
    edge, places = -sum(map(_width, row)) / 2, {}
    for element in row:
        places[element] = edge + _width(element) / 2
        edge += _width(element)
    return places
