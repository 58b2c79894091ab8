"""What limits the cycles of several layers together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable


def limit_shares(limited: Iterable[tuple[str, float]]) -> dict[str, float]:
    """Each limit's fraction of all the cycles, largest first, from each layer's `limited_by` and cycles.

    Equal shares are in the order in which they were given. A limit with no cycles is left out.
    """
    cycles: Counter[str] = Counter()
    for limit, count in limited:
        cycles.update({limit: count})
    total = sum(cycles.values())
    return {limit: count / total for limit, count in cycles.most_common() if count}


def main_limit(limited: Iterable[tuple[str, float]]) -> str | None:
    """The limit that has the most cycles in `limit_shares`, or `None` if there are no cycles."""
    return next(iter(limit_shares(limited)), None)
