"""Which counts of nodes to try next, in search of the least that meets a target."""

from __future__ import annotations

from collections.abc import Mapping

COUNTS_BELOW = 3
"""How many counts just below the least so far are tried, since waiting is not monotone in nodes."""
COUNTS_ABOVE = 2
"""How many just above it are tried, to show whether it is a lucky one."""
ALL_UP_TO = 8
"""Below a count of at most this, every count is tried."""


def next_counts(met: Mapping[int, bool], most: int) -> list[int]:
    """The counts to try side by side, given whether each so far has `met` the target; none at the end.

    The counts double until one meets it or `most` is reached. Then come bisection, and the neighbours.
    """
    if not met:
        return [0]

    def untried(start: int, stop: int) -> list[int]:
        return [count for count in range(start, stop) if count not in met]

    least = min((count for count in met if met[count]), default=None)
    if least is None:
        if (largest := max(met)) < most:
            return [min(max(2 * largest, 1), most)]
        return untried(0, largest) if largest <= ALL_UP_TO else []
    missed = max((count for count in met if count < least), default=-1)
    if least - missed > 1:
        return [(least + missed) // 2]
    below = untried(0 if least <= ALL_UP_TO else least - COUNTS_BELOW, least)
    return below or untried(least + 1, min(least + COUNTS_ABOVE, most) + 1)


def next_counts_from(first: int, met: Mapping[int, bool], most: int) -> list[int]:
    """As `next_counts`, but upwards from `first`, and with none above a count that has `met` the target."""
    steps = next_counts({count - first: each for count, each in met.items()}, most - first)
    least = min((count for count in met if met[count]), default=most)
    return [first + step for step in steps if first + step <= least]
