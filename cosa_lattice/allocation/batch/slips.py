"""Finds the names in rules that are probably mistyped, and so switch a rule off or refuse every node.

What comes from a dump is passed over: there, a rule often names what the cluster does not have yet.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from cosa_lattice.allocation.batch.cluster import Cluster, suggestion
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.selector import Selector, conditions_of
from cosa_lattice.allocation.node.node import NODE
from cosa_lattice.errors import InputError, Origin

MOST_SLIPS = 20
"""How many unknown names of each kind are looked into. A near match is slow to find."""


def slips(cluster: Cluster, requests: Sequence[Request]) -> Iterator[str]:
    """The text of a warning for each."""
    running = [work.request for work in cluster.running if work.request]
    finder = _Finder(cluster, [*requests, *running])
    for kind, group in (("request", requests), ("running work", running)):
        for request in (each for each in group if not each.managed_by):
            for problem in finder.of_rules(request):
                yield _warning(f"{kind} {request.name}", problem, request.origin)
    for request in (each for each in running if each.queue and not each.managed_by):
        for problem in finder.of_queue(str(request.queue)):
            yield _warning(f"running work {request.name}", problem, request.origin)
    for budget in (each for each in cluster.budgets if ("budget", each.name) not in cluster._limits_by_dump):
        for problem in finder.of_work_selector("labels", budget.labels):
            yield _warning(f"budget {budget.name}", problem, budget.origin)
    for queue in (each for each in cluster.queues if ("queue", each.name) not in cluster._limits_by_dump):
        for problem in finder.of_work_selector("labels", queue.labels) if queue.labels else ():
            yield _warning(f"queue {queue.name}", problem, queue.origin)


def _warning(owner: str, problem: str, origin: Origin | None) -> str:
    return str(InputError(f"{owner}: {problem}", origin))


class _Finder:
    """Words each unknown name once."""

    def __init__(self, cluster: Cluster, work: Sequence[Request]) -> None:
        self._cluster, self._work = cluster, work
        self._queues = {queue.name for queue in cluster.queues}
        self._seen: dict[str, set[str]] = {}

    @cached_property
    def _node_labels(self) -> set[str]:
        return {NODE, *(label for node in self._cluster.nodes for label in node.labels)}

    @cached_property
    def _work_labels(self) -> dict[str, set[str]]:
        values: dict[str, set[str]] = {}
        for label, value in (item for each in self._work for item in each.labels.items()):
            values.setdefault(label, set()).add(value)
        return values

    def _is_new(self, kind: str, name: str) -> bool:
        seen = self._seen.setdefault(kind, set())
        if name in seen or len(seen) >= MOST_SLIPS:
            return False
        seen.add(name)
        return True

    def of_rules(self, request: Request) -> Iterator[str]:
        """The unknown labels of nodes, and of other work, in a request's rules."""
        for each in conditions_of(request.where):
            # To test that a label is absent is no slip, unless the name is close to another.
            yield from self._of_node_label("where", each.label, only_if_near=each.holds(None))
        if not request.has_rules_on_work:
            return
        rules = [("near", each.within, each.labels) for each in request.near]
        rules += [("away_from", each.within, each.labels) for each in request.away_from]
        rules += [("spread", each.across, each.labels) for each in request.spread]
        for key, label, selector in rules:
            yield from self._of_node_label(key, label)
            yield from self.of_work_selector(key, selector)
        yield from self._of_node_label("apart", request.apart)
        yield from self._of_node_label("member_of", request.member_of.within if request.member_of else None)

    def _of_node_label(self, key: str, label: str | None, only_if_near: bool = False) -> Iterator[str]:
        if not label or label in self._node_labels or not self._is_new(key, label):
            return
        if not only_if_near or _nearest(label, self._node_labels):
            yield f"no node has the label {label} of its `{key}`; {suggestion(label, self._node_labels)}"

    def of_work_selector(self, key: str, selector: Selector) -> Iterator[str]:
        """The labels that no work has, though some has one that is spelt nearly so."""
        known = self._work_labels
        for each in conditions_of(selector):
            label = each.label
            if label not in known:
                if self._is_new("label of work", label) and (near := _nearest(label, known)):
                    yield f"no work has the label {label} of its `{key}`; did you mean {near}?"
            elif each.one_of and each.one_of.isdisjoint(known[label]):
                value = min(each.one_of)
                if self._is_new("value", f"{label}={value}") and (near := _nearest(value, known[label])):
                    yield f"no work has the label {label}={value} of its `{key}`; did you mean {near}?"

    def of_queue(self, name: str) -> Iterator[str]:
        """The queue of running work, if it is unknown and close to a known one."""
        is_unknown = name not in self._queues and self._is_new("queue", name)
        if is_unknown and (near := _nearest(name, self._queues)):
            yield f"the cluster has no queue {name}, so no limit of it applies; did you mean {near}?"


def _nearest(name: str, known: Collection[str]) -> str | None:
    """A name that is close. Names that differ only in their numbers are siblings, and no slips."""
    stem = re.sub("[0-9]", "", name)
    others = [each for each in sorted(known)[:5000] if re.sub("[0-9]", "", each) != stem]
    return next(iter(difflib.get_close_matches(name, others, n=1, cutoff=0.75)), None)
