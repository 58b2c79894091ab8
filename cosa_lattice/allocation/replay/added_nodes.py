"""Copies of one kind of node: their names and racks, and how many of them a job can take."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from cosa_lattice.allocation.batch.eligibility import broken_rule
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import NODE, Node
from cosa_lattice.allocation.node.taints import CORDON
from cosa_lattice.allocation.node.terms import BaseTerm, Singleton, Slice, Term
from cosa_lattice.allocation.replay.trace import Trace


class AddedNodes:
    """The nodes that trials add to a trace's cluster. A larger count has those of a smaller one, and more.

    `kind` is the node that they copy, with no busy device or cordon. `domain_sizes` has, for each of its
    labels that jobs are held within or apart by, how many of them share one new value.
    """

    def __init__(self, trace: Trace, node: Node) -> None:
        taints = tuple(each for each in node.taints if each.partition(":")[0] != CORDON)
        self.kind = replace(node, busy=(), cordoned=False, taints=taints)
        self._nodes, self._requests = trace.cluster.nodes, [job.request for job in trace.jobs]
        held = {r.within for r in self._requests} | {
            r.member_of.within for r in self._requests if r.member_of
        }
        held |= {r.apart for r in self._requests}
        self.domain_sizes = {
            label: size for label in node.labels if label in held and (size := self._domain_size(label))
        }
        self._block = max(self.domain_sizes.values(), default=1)

    def _domain_size(self, label: str) -> int:
        """The commonest size of the domains that have such a node, or else of all; 0 if there are none."""
        labelled = [node for node in self._nodes if label in node.labels]
        sizes = Counter(node.labels[label] for node in labelled)
        kind = self.kind.model, self.kind.devices
        alike = {node.labels[label] for node in labelled if (node.model, node.devices) == kind}
        counts = Counter(sizes[value] for value in alike or sizes)
        return max(counts, key=lambda size: (counts[size], size), default=0)

    def first(self, count: int) -> tuple[Node, ...]:
        """The first `count` copies."""
        kind = self.kind
        names = _fresh(f"{kind.name}-added", {node.name for node in self._nodes}, count)
        domains = {
            label: _fresh(f"added-{label}", {node.labels.get(label) for node in self._nodes}, count)
            for label in self.domain_sizes
        }
        # Such as the hostname of Kubernetes.
        own_name = [label for label, value in kind.labels.items() if value == kind.name]

        def copy(number: int, name: str) -> Node:
            new = {label: domains[label][number // size] for label, size in self.domain_sizes.items()}
            return replace(kind, name=name, labels={**kind.labels, **dict.fromkeys(own_name, name), **new})

        return tuple(itertools.starmap(copy, enumerate(names)))

    def idle(self, count: int, used: Collection[str]) -> int:
        """How many of `count` copies are in whole new domains of which no node was `used`."""
        nodes, size = self.first(count), self._block
        blocks = (nodes[start : start + size] for start in range(0, count - size + 1, size))
        return size * sum(all(node.name not in used for node in block) for block in blocks)

    def enough_for(self, places: Collection[int]) -> int:
        """A count of idle copies that has room for any one of these jobs with its gang, if any count has."""
        gangs: Counter[str] = Counter()
        for request in self._requests:
            if request.member_of:
                gangs[request.member_of.name] += self._most_nodes(request)
        requests = (self._requests[place] for place in places)
        most = max(
            (gangs[r.member_of.name] if r.member_of else self._most_nodes(r) for r in requests), default=1
        )
        return self._block * math.ceil(most / self._block)

    def _most_nodes(self, request: Request) -> int:
        """A node for each piece, or a domain for each if a rule may keep them in different domains."""
        needs = request.any_of or [request.need]
        pieces = max(sum(term.size if isinstance(term, Singleton) else 1 for term in need) for need in needs)
        kept_apart = request.apart not in (None, NODE) or request.spread or request.away_from
        return max(pieces, 1) * request.gang * (self._block if kept_apart else 1)

    def of_no_use_to(self, places: Sequence[int]) -> Iterator[Request]:
        """Those of some jobs of which a copy can hold no term, by its labels, devices and resources."""
        [node] = self.first(1)
        for request in (self._requests[place] for place in places):
            needs = request.any_of or [request.need]
            terms = (each for need in needs for each in enumerate(need or [None]))
            if not any(_may_hold(node, request, term, number == 0) for number, term in terms):
                yield request


def _may_hold(node: Node, request: Request, term: BaseTerm | None, with_resources: bool) -> bool:
    if with_resources and any(n > node.resources.get(name, 0) for name, n in request.resources.items()):
        return False
    if isinstance(term, Slice) and not (node.mig and node.mig.profile(term.profile)):
        return False
    devices = term.size if isinstance(term, Term) and not isinstance(term, Singleton) else int(bool(term))
    return devices <= node.devices and broken_rule(request, term, node) is None


def _fresh(stem: str, taken: Collection[str | None], count: int) -> list[str]:
    names = (f"{stem}-{number}" for number in itertools.count())
    return list(itertools.islice((name for name in names if name not in taken), count))
