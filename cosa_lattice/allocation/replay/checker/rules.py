"""Checks each decision of a replay against `apart`, affinity and spread, by running counts of pieces."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from cosa_lattice.allocation.batch.affinity import Affinity, Spread
from cosa_lattice.allocation.batch.eligibility import counted_nodes
from cosa_lattice.allocation.batch.own_rules import labels_of, near_rules
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.selector import LabelIndex
from cosa_lattice.allocation.batch.start_order import Starter, never_start
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.allocation.node.terms import Singleton
from cosa_lattice.allocation.replay.checker.times import JobRun


@dataclass(eq=False, slots=True)
class _Count:
    """How many running pieces of some jobs each domain of a label has. An empty domain has no entry."""

    label: str
    nodes: frozenset[str] | None = None
    """The nodes that count, if not all."""
    pieces: dict[str | None, int] = field(default_factory=dict)

    def domains(self, nodes: Sequence[Node]) -> list[str | None]:
        """The domain of each of some nodes that counts."""
        return [node.domain(self.label) for node in nodes if self.nodes is None or node.name in self.nodes]


@dataclass(slots=True)
class _OwnRules:
    """The counts that a job's pieces add to, and those that bind it."""

    counted_in: list[_Count] = field(default_factory=list)
    away_from: list[_Count] = field(default_factory=list)
    near: list[_Count] = field(default_factory=list)
    spread: list[tuple[Spread, _Count, int]] = field(default_factory=list)
    """Each with its number of domains."""


class Rules:
    """The rules between the jobs of a trace, and where their pieces are."""

    def __init__(self, nodes: Sequence[Node], requests: Sequence[Request]) -> None:
        self._nodes = {node.name: node for node in nodes}
        self._rules = defaultdict[int, _OwnRules](_OwnRules)
        self._index = LabelIndex([labels_of(request) for request in requests])
        self._add_apart(requests)
        self._add_affinities(requests)
        self._add_spreads(requests)

    def _count_of(self, label: str, places: Sequence[int], nodes: frozenset[str] | None = None) -> _Count:
        count = _Count(label, nodes)
        for place in places:
            self._rules[place].counted_in.append(count)
        return count

    def _keep_away(self, label: str, holders: Sequence[int], selected: Sequence[int]) -> None:
        for own, others in ((holders, selected), (selected, holders))[: 1 if holders == selected else 2]:
            count = self._count_of(label, others)
            for place in own:
                self._rules[place].away_from.append(count)

    def _add_apart(self, requests: Sequence[Request]) -> None:
        """Keeps copies apart. A job that is apart only from itself needs no count."""
        copies, holders = defaultdict[str, list[int]](list), defaultdict[tuple[str, str], list[int]](list)
        for place, request in enumerate(requests):
            if request.copy_of and request.gang == 1:
                copies[request.copy_of].append(place)
                if request.apart:
                    holders[request.copy_of, request.apart].append(place)
        for (name, label), places in holders.items():
            self._keep_away(label, places, copies[name])

    def _add_affinities(self, requests: Sequence[Request]) -> None:
        away, near = defaultdict[Affinity, list[int]](list), defaultdict[Affinity, list[int]](list)
        for place, request in enumerate(requests):
            for rule in request.away_from and dict.fromkeys(request.away_from):
                away[rule].append(place)
            for rule, _ in near_rules(request):
                near[rule].append(place)
        for rule, places in away.items():
            self._keep_away(rule.within, places, self._index.matching(rule.labels))
        for rule, places in near.items():
            count = self._count_of(rule.within, self._index.matching(rule.labels))
            for place in places:
                self._rules[place].near.append(count)

    def _add_spreads(self, requests: Sequence[Request]) -> None:
        counted: dict[object, tuple[frozenset[str], int]] = {}
        counts: dict[Hashable, _Count] = {}
        for place, request in enumerate(requests):
            for spread in request.spread:
                tests, across = tuple(counted_nodes(request, spread)), spread.across
                if (tests, across) not in counted:
                    nodes = [node for node in self._nodes.values() if all(t.admits(node) for t in tests)]
                    domains = len({node.domain(across) for node in nodes})
                    counted[tests, across] = frozenset(node.name for node in nodes), domains
                names, domains = counted[tests, across]
                if (key := (spread.labels, across, names)) not in counts:
                    counts[key] = self._count_of(across, self._index.matching(spread.labels), names)
                self._rules[place].spread.append((spread, counts[key], domains))

    def count(self, each: JobRun, sign: int) -> None:
        """Adds the pieces of a run, or with a `sign` of -1 takes them away."""
        if own := self._rules.get(each.place):
            nodes = self._piece_nodes(each)
            for count in own.counted_in:
                for domain in count.domains(nodes):
                    if pieces := count.pieces.pop(domain, 0) + sign:
                        count.pieces[domain] = pieces

    def start(self, runs: Sequence[JobRun]) -> Iterator[str]:
        """Counts the runs that one decision starts, and gives the words for each rule that they break."""
        for each in runs:
            if label := each.request.apart:
                domains = [node.domain(label) for node in self._piece_nodes(each)]
                if len(set(domains)) < len(domains):
                    yield f"{each.request.name} is not apart by {label}"
        if bound := [each for each in runs if each.place in self._rules]:
            yield from self._not_near(bound)
            for each in bound:
                self.count(each, 1)
            yield from self._not_away(bound)
            yield from self._not_spread(bound)

    def _piece_nodes(self, each: JobRun) -> list[Node]:
        if each.work and not each.run.decision:
            return [self._nodes[name] for name in each.work.piece_nodes]
        need = each.request.any_of[each.run.alternative] if each.request.any_of else each.request.need
        nodes = []
        for placement in each.run.placements:
            single = need and isinstance(need[placement.term], Singleton)
            nodes += [self._nodes[placement.node]] * (len(placement.devices) if single else 1)
        return nodes

    def _not_near(self, runs: Sequence[JobRun]) -> Iterator[str]:
        """It goes before the runs are counted, to tell the work that stays from the work that starts."""
        counts = {count for each in runs for count in self._rules[each.place].near}
        starters, given = {}, set[tuple[Hashable, Hashable]]()
        for each in runs if counts else ():
            own = self._rules[each.place]
            for node in self._piece_nodes(each):
                needs = {(count, node.domain(count.label)) for count in own.near}
                gives = {(count, node.domain(count.label)) for count in own.counted_in if count in counts}
                starters[Starter(frozenset(needs), frozenset(gives))] = each
                given.update((count, domain) for count, domain in needs if domain in count.pieces)
        for stuck in never_start(starters, given, {c for c in counts if not c.pieces}) if counts else ():
            yield f"{starters[stuck].request.name} cannot start near the work that it must be near"

    def _not_away(self, runs: Sequence[JobRun]) -> Iterator[str]:
        for each in runs:
            own = self._rules[each.place]
            for count in own.away_from:
                for domain in count.domains(self._piece_nodes(each)):
                    if domain is not None and count.pieces.get(domain, 0) > (count in own.counted_in):
                        yield f"{each.request.name} shares the {count.label} {domain} against a rule"

    def _not_spread(self, runs: Sequence[JobRun]) -> Iterator[str]:
        spreading = [each for each in runs if each.request.spread]
        # What starts under no spread may start last, so it does not count against its domain.
        last = Counter(
            (count, domain)
            for each in (runs if spreading else ())
            if not each.request.spread
            for count in self._rules[each.place].counted_in
            for domain in count.domains(self._piece_nodes(each))
        )
        for each in spreading:
            for spread, count, domains in self._rules[each.place].spread:
                none_is_empty = len(count.pieces) == domains >= spread.min_domains
                least = min(count.pieces.values()) if none_is_empty else 0
                for node in self._piece_nodes(each):
                    domain = node.domain(count.label)
                    if count.pieces.get(domain, 0) - last[count, domain] - least > spread.skew:
                        yield f"{each.request.name} is not spread across {count.label}"
