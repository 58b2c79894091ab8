"""Finds waiting pods whose different spreads count each other.

A plan judges a spread as if its holders started before all other pods. Of two such pods, only one can.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from cosa_lattice.allocation.batch.affinity import Spread
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.formats.cluster_dumps.kubernetes import marks

_WORDS = "it and a waiting pod with another spread count each other; give them one spread, or labels apart"

_Labels = frozenset[tuple[str, str]]


def with_overlaps_marked(requests: list[Request]) -> list[Request]:
    """The requests, with each that has such a spread marked as unchecked."""
    kinds: defaultdict[tuple[frozenset[Hashable], _Labels], list[int]] = defaultdict(list)
    for index, each in enumerate(requests):
        if each.spread and not each.blocked:
            kinds[frozenset(_rules(each)), frozenset(each.labels.items())].append(index)
    holders: defaultdict[frozenset[Hashable], list[Request]] = defaultdict(list)
    for (rules, _), indices in kinds.items():
        holders[rules].append(requests[indices[0]])
    counted = _counted(list(holders.values()))
    keys = list(holders)
    mutual = {keys[own] for own, others in enumerate(counted) if any(own in counted[each] for each in others)}
    marked = {index for (rules, _), indices in kinds.items() if rules in mutual for index in indices}
    return [
        replace(each, unchecked=(*each.unchecked, _WORDS)) if index in marked else each
        for index, each in enumerate(requests)
    ]


def _rules(request: Request) -> Iterator[Hashable]:
    """Each spread, with what decides the nodes that it counts."""
    for each in request.spread:
        yield each, each.ignores_where or request.where, each.ignores_taints or frozenset(request.tolerates)


def _counted(groups: Sequence[list[Request]]) -> list[set[int]]:
    """For each group of pods with the same spreads, the other groups that have a pod which these count."""
    by_label: defaultdict[tuple[str, str], list[tuple[int, Request]]] = defaultdict(list)
    for number, group in enumerate(groups):
        for pod in group:
            for pair in pod.labels.items():
                by_label[pair].append((number, pod))

    def candidates(spread: Spread, namespace: str) -> list[tuple[int, Request]]:
        tests = spread.labels.plain() or {}
        pairs = [(key, each[0]) for key, each in tests.items() if isinstance(each, list) and len(each) == 1]
        return min((by_label[pair] for pair in (*pairs, (marks.NAMESPACE, namespace))), key=len)

    return [
        {
            number
            for spread in first.spread
            for number, pod in candidates(spread, first.labels[marks.NAMESPACE])
            if number != own and spread.labels.matches(pod.labels)
        }
        for own, (first, *_) in enumerate(groups)
    ]
