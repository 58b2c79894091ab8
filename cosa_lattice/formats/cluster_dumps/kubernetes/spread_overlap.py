"""Finds waiting pods whose different spreads count each other.

A plan judges a spread as if its holders started before all other pods. Of two such pods, only one can.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace

from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.selector import EVERYTHING, LabelIndex

_WORDS = "it and a waiting pod with another spread count each other; give them one spread, or labels apart"


def with_overlaps_marked(requests: list[Request]) -> list[Request]:
    """The requests, with each that has such a spread marked as unchecked."""
    holders = [each for each in requests if each.spread and not each.blocked]
    numbers: dict[frozenset[Hashable], int] = {}
    kinds = {each.name: numbers.setdefault(frozenset(_rules(each)), len(numbers)) for each in holders}
    index = LabelIndex([each.labels for each in holders])
    counted = {
        kind: {kinds[holders[place].name] for rule in pod.spread for place in index.matching(rule.labels)}
        for kind, pod in {kinds[each.name]: each for each in holders}.items()
    }
    mutual = {
        kind for kind, others in counted.items() if any(kind in counted[each] for each in others - {kind})
    }
    return [
        replace(each, unchecked=(*each.unchecked, _WORDS)) if kinds.get(each.name) in mutual else each
        for each in requests
    ]


def _rules(request: Request) -> Iterator[Hashable]:
    """Each spread, with what decides the nodes that it counts."""
    for each in request.spread:
        where = EVERYTHING if each.ignores_where else request.where
        yield replace(each, ignores_where=False), where, each.ignores_taints or frozenset(request.tolerates)
