"""Rules between pieces of work, counted: each rule once, and for each request the role that it has in them.

What cordons and fixed running work settle is reduced to nodes that a role is barred from.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from cosa_lattice.allocation.batch.affinity import Affinity, Spread
from cosa_lattice.allocation.batch.cluster import Work
from cosa_lattice.allocation.batch.eligibility import Eligibility, Mask, counted_nodes
from cosa_lattice.allocation.batch.own_rules import away_rules, labels_of, near_rules
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.selector import LabelIndex, Selector
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.allocation.node.taints import CORDON, is_tolerated
from cosa_lattice.allocation.time_limit import in_time

Counts = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Domains:
    """Each node's domain, as a number from 0, or -1 for a node that is in none."""

    of_node: Counts
    count: int

    @property
    def are_nodes(self) -> bool:
        """Whether no two nodes share a domain."""
        return self.count == int((self.of_node >= 0).sum())

    def zeros(self) -> Counts:
        """A count for each domain, and a last one, at -1, for the nodes that are in none."""
        return np.zeros(self.count + 1, dtype=np.int64)

    def nodes(self, chosen: Mask) -> Mask:
        """The nodes of the chosen domains."""
        return chosen[self.of_node] & (self.of_node >= 0)


@dataclass(eq=False)
class PairRule:
    """A rule that its holders have about the work that matches it. The counts are of fixed work."""

    kind: Literal["away", "near", "spread"]
    selector: Selector
    domains: Domains
    words: str
    """What a refusal calls it."""
    skew: int = 0
    has_least: bool = True
    """For a spread: whether there are enough domains for the emptiest to count."""
    matching: Counts = field(init=False)
    holding: Counts = field(init=False)

    def __post_init__(self) -> None:
        self.matching, self.holding = self.domains.zeros(), self.domains.zeros()


@dataclass(frozen=True, eq=False)
class Role:
    """The rules that a piece holds, those that it matches, and the nodes that it cannot start on."""

    holds: tuple[PairRule, ...] = ()
    matches: tuple[PairRule, ...] = ()
    bars: tuple[tuple[str, Mask], ...] = ()
    """Each reason for keeping it off some nodes, with those nodes."""
    stays: bool = False
    alone: bool = False
    """Whether no node can take two of its pieces."""
    spreads: bool = False
    """Whether it starts under any spread. Other matching pieces can start last, and so break none."""

    @cached_property
    def waits_for_others(self) -> bool:
        """Whether a node that fails it now may pass once other pieces are placed."""
        return any(rule.kind != "away" for rule in self.holds)


NO_ROLE = Role()


class Roles:
    """The roles of one batch's requests and residents. `rules` are those that tie their pieces together.

    `reserved` has, by a request's name, the nodes that reservations keep it off.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        eligibility: Eligibility,
        asked: Sequence[Request],
        fixed: Sequence[Work],
        closed: frozenset[str],
        reserved: Mapping[str, frozenset[str]] | None = None,
    ) -> None:
        self._nodes, self._eligibility, self._reserved = nodes, eligibility, reserved or {}
        self._domains: dict[object, Domains] = {}
        self._rules: dict[object, PairRule] = {}
        self._roles: dict[object, Role] = {}
        self._closed = closed
        self._has_shut_nodes = any(node.cordoned or node.name in closed for node in nodes)
        self._holds = {request.name: held for request in in_time(asked) if (held := self._held_by(request))}
        self._matches: dict[str, list[PairRule]] = {}
        self.rules = self._count(asked, fixed)
        self._live = set(self.rules)

    def _held_by(self, request: Request, only_away: bool = False) -> tuple[PairRule, ...]:
        if not request.has_rules_on_work:
            return ()
        rules = [self._affinity("away", *each) for each in away_rules(request)]
        if not only_away:
            rules += [self._affinity("near", *each) for each in near_rules(request)]
            rules += [self._spread(request, each) for each in request.spread]
        return tuple(dict.fromkeys(rules))

    def _affinity(self, kind: Literal["away", "near"], affinity: Affinity, words: str) -> PairRule:
        if (key := (kind, affinity)) not in self._rules:
            self._rules[key] = PairRule(kind, affinity.labels, self.domains_of(affinity.within), words)
        return self._rules[key]

    def _spread(self, request: Request, spread: Spread) -> PairRule:
        counted = self._eligibility.passing(tuple(counted_nodes(request, spread)))
        key = spread.labels, spread.across, spread.skew, spread.min_domains, counted
        if key not in self._rules:
            domains = self.domains_of(spread.across, counted.mask)
            words = f"its spread across {spread.across}, with a skew of at most {spread.skew}"
            enough = domains.count >= spread.min_domains
            self._rules[key] = PairRule("spread", spread.labels, domains, words, spread.skew, enough)
        return self._rules[key]

    def domains_of(self, label: str, counted: Mask | None = None) -> Domains:
        """The domains of a label, among the `counted` nodes or among all."""
        if (key := (label, None if counted is None else counted.tobytes())) not in self._domains:
            numbers: dict[str, int] = {}
            values = (
                n.domain(label) if counted is None or counted[i] else None for i, n in enumerate(self._nodes)
            )
            of_node = [-1 if value is None else numbers.setdefault(value, len(numbers)) for value in values]
            self._domains[key] = Domains(np.array(of_node, dtype=np.int64), len(numbers))
        return self._domains[key]

    def _count(self, asked: Sequence[Request], fixed: Sequence[Work]) -> list[PairRule]:
        """Finds who matches each rule. Returns the rules that both a holder and a match of the batch have."""
        held = {rule for rules in self._holds.values() for rule in rules}
        settled = [
            (work, self._held_by(work.request, only_away=True) if work.request else ()) for work in fixed
        ]
        if not self._rules:
            return []
        numbers = {node.name: number for number, node in enumerate(self._nodes)}
        homes = [[numbers[name] for name in work.piece_nodes] for work in in_time(fixed)]
        for (_, rules), nodes in zip(settled, homes, strict=True):
            for rule in rules:
                np.add.at(rule.holding, rule.domains.of_node[nodes], 1)
        running = LabelIndex([labels_of(work.request) if work.request else {} for work in fixed])
        waiting, live = LabelIndex([labels_of(request) for request in asked]), []
        for rule in in_time(self._rules.values()):
            places = waiting.matching(rule.selector)
            for place in places:
                self._matches.setdefault(asked[place].name, []).append(rule)
            if rule in held:
                nodes = [node for place in running.matching(rule.selector) for node in homes[place]]
                np.add.at(rule.matching, rule.domains.of_node[nodes], 1)
                live += [rule] if places else []
        return live

    def of(self, request: Request, stays: bool = False) -> Role:
        """The role of a request's pieces if they start, or if they are running work that `stays`."""
        holds, matches = self._holds.get(request.name, ()), tuple(self._matches.get(request.name, ()))
        reserved = self._reserved.get(request.name)
        if not (holds or matches or stays or reserved or request.blocked or self._has_shut_nodes):
            return NO_ROLE
        if stays:
            holds = tuple(rule for rule in holds if rule.kind == "away" and rule in self._live)
            matches = tuple(rule for rule in matches if rule in self._live)
            return self._roles.setdefault((holds, matches), Role(holds, matches, stays=True))
        shut = bool(request.blocked), self._has_shut_nodes and not is_tolerated(CORDON, request.tolerates)
        if (key := (holds, matches, shut, reserved)) not in self._roles:
            bars = tuple((why, nodes) for why, nodes in self._bars(holds, matches, *shut) if nodes.any())
            if reserved:
                bars += (("a reservation", np.array([node.name in reserved for node in self._nodes])),)
            holds, matches = (tuple(rule for rule in each if rule in self._live) for each in (holds, matches))
            alone = any(r.kind == "away" and r in matches and r.domains.of_node.min() >= 0 for r in holds)
            self._roles[key] = (
                Role(holds, matches, bars, False, alone, bool(request.spread))
                if holds or matches or bars
                else NO_ROLE
            )
        return self._roles[key]

    @cached_property
    def _shut_nodes(self) -> tuple[Mask, Mask]:
        """The nodes that are closed, and the others that are cordoned."""
        closed = np.array([node.name in self._closed for node in self._nodes])
        return closed, np.array([node.cordoned for node in self._nodes]) & ~closed

    def _bars(
        self, holds: Sequence[PairRule], matches: Sequence[PairRule], blocked: bool, heeds_cordons: bool
    ) -> Iterator[tuple[str, Mask]]:
        yield "a block", np.full(len(self._nodes), blocked)
        closed, cordoned = self._shut_nodes
        yield "a drain or a failure", closed
        yield "a cordon", cordoned & heeds_cordons
        for rule in holds:
            if rule.kind == "away":
                yield rule.words, rule.domains.nodes(rule.matching > 0)
            elif rule not in self._live:
                yield rule.words, ~rule.domains.nodes(admitted(rule, rule.matching, rule.matching))
        for rule in matches:
            if rule.kind == "away":
                yield held_by_others(rule), rule.domains.nodes(rule.holding > 0)


def admitted(rule: PairRule, counted: Counts, matching: Counts) -> Mask:
    """The domains in which an affinity or a spread holds, with so many pieces `counted` against a skew."""
    if rule.kind == "near":
        return matching > 0
    least = matching[:-1].min() if rule.has_least and rule.domains.count else 0
    return np.asarray(counted - least <= rule.skew)


def held_by_others(rule: PairRule) -> str:
    """The words for a rule of anti-affinity, to a request that other work keeps away from."""
    return rule.words.replace("its rule", "other work's rule", 1)
