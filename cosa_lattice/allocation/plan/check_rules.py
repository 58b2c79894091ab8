"""Checks the rules that tie a plan's work together: affinity, spread and gangs, on names and labels."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cosa_lattice.allocation.batch.affinity import Affinity, Spread
from cosa_lattice.allocation.batch.cluster import Work
from cosa_lattice.allocation.batch.eligibility import counted_nodes
from cosa_lattice.allocation.batch.gangs import least_of
from cosa_lattice.allocation.batch.own_rules import away_rules, labels_of, near_rules
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.batch.selector import LabelIndex
from cosa_lattice.allocation.batch.start_order import Place, Starter, never_start
from cosa_lattice.allocation.node.node import Node
from cosa_lattice.allocation.time_limit import in_time


class _Piece(NamedTuple):
    request: Request
    node: Node
    started: bool


def broken_rules(nodes: Sequence[Node], staying: Sequence[Work], started: Sequence[Work]) -> Iterator[str]:
    """The words for each rule between pieces that the started work breaks."""
    by_name, unlabelled = {node.name: node for node in nodes}, Request("any")
    pieces = [
        _Piece(work.request or unlabelled, by_name[name], is_new)
        for works, is_new in ((staying, False), (started, True))
        for work in in_time(works)
        for name in work.piece_nodes
    ]
    index = LabelIndex([labels_of(piece.request) for piece in pieces])
    yield from _not_away(pieces, index)
    yield from _not_near(pieces, index)
    yield from _not_spread(nodes, pieces, index)


def _not_away(pieces: Sequence[_Piece], index: LabelIndex) -> Iterator[str]:
    holders: dict[Affinity, set[int]] = {}
    for place, piece in enumerate(pieces):
        for rule, _ in away_rules(piece.request):
            holders.setdefault(rule, set()).add(place)
    for rule, holding in in_time(holders.items()):
        matching = set(index.matching(rule.labels))
        for own, others in ((holding, matching), (matching, holding)):
            present = Counter(pieces[place].node.domain(rule.within) for place in others)
            for place in own:
                domain = pieces[place].node.domain(rule.within)
                if pieces[place].started and domain is not None and present[domain] > (place in others):
                    yield f"{pieces[place].request.name} shares the {rule.within} {domain} against a rule"


def _not_near(pieces: Sequence[_Piece], index: LabelIndex) -> Iterator[str]:
    needs = {
        place: frozenset((rule, piece.node.domain(rule.within)) for rule, _ in near_rules(piece.request))
        for place, piece in enumerate(pieces)
        if piece.started
    }
    rules = {rule for places in needs.values() for rule, _ in places}
    gives: dict[int, set[Place]] = {place: set() for place in needs}
    given: set[Place] = set()
    for rule in in_time(rules):
        for place in index.matching(rule.labels):
            gives.get(place, given).add((rule, pieces[place].node.domain(rule.within)))
    starters = {Starter(needs[place], frozenset(gives[place])): place for place in needs}
    for stuck in never_start(starters, given, {*rules} - {rule for rule, _ in given}):
        yield f"{pieces[starters[stuck]].request.name} cannot start near the work that it must be near"


def _not_spread(nodes: Sequence[Node], pieces: Sequence[_Piece], index: LabelIndex) -> Iterator[str]:
    counted: dict[object, frozenset[str]] = {}
    holders: dict[tuple[Spread, frozenset[str]], set[int]] = {}
    for place, (request, _, started) in enumerate(pieces):
        for spread in request.spread if started else ():
            if (tests := tuple(counted_nodes(request, spread))) not in counted:
                counted[tests] = frozenset(n.name for n in in_time(nodes) if all(t.admits(n) for t in tests))
            rule = Spread(spread.labels, spread.across, spread.skew, spread.min_domains)
            holders.setdefault((rule, counted[tests]), set()).add(place)
    for (rule, names), holding in in_time(holders.items()):
        domains = {node.domain(rule.across) for node in nodes if node.name in names}
        matching = [place for place in index.matching(rule.labels) if pieces[place].node.name in names]
        final = Counter(pieces[place].node.domain(rule.across) for place in matching)
        early = (place for place in matching if pieces[place].request.spread or not pieces[place].started)
        before_the_rest = Counter(pieces[place].node.domain(rule.across) for place in early)
        least = min(map(final.__getitem__, domains), default=0) if len(domains) >= rule.min_domains else 0
        for place in holding:
            if before_the_rest[pieces[place].node.domain(rule.across)] - least > rule.skew:
                yield f"{pieces[place].request.name} is not spread across {rule.across}"


def broken_gangs(
    running: Sequence[Work], evicted: Sequence[Work], requests: Sequence[Request], served: Sequence[Work]
) -> Iterator[str]:
    """The words for each gang that is evicted in part, or that starts with too few members."""
    members: dict[str, list[Request]] = {}
    for request in (*requests, *(work.request for work in running)):
        if request and request.member_of:
            members.setdefault(request.member_of.name, []).append(request)
    before, gone, new = (
        Counter(work.request.member_of.name for work in works if work.request and work.request.member_of)
        for works in (running, evicted, served)
    )
    for name, own in members.items():
        if gone[name] and (gone[name] < before[name] or new[name]):
            yield f"gang {name} is evicted in part"
        if new[name] and before[name] + new[name] < least_of(own):
            yield f"gang {name} starts with too few members"
