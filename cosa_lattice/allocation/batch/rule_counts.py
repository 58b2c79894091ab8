"""Where the pieces of a growing plan are, as the rules between them see it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from cosa_lattice.allocation.batch.eligibility import Mask
from cosa_lattice.allocation.batch.roles import PairRule, Role, admitted, held_by_others
from cosa_lattice.allocation.batch.start_order import Starter, never_start


class _Tally:
    """For one rule, the pieces in each domain.

    `started_both` are those that start, match it and hold it; or for a spread, that hold any spread.
    """

    def __init__(self, rule: PairRule) -> None:
        self.matching, self.staying = rule.matching.copy(), rule.matching.copy()
        self.holding, self.started_holding, self.started_both = (rule.domains.zeros() for _ in range(3))


class RuleCounts:
    """The pieces in each domain of each rule, starting from the running work that cannot move."""

    def __init__(self, rules: Sequence[PairRule]) -> None:
        self._tallies = {rule: _Tally(rule) for rule in rules}

    def add(self, role: Role, node: int, count: int = 1) -> None:
        """Counts a piece on a node, or with -1 takes it off."""
        for rule in role.matches:
            tally, domain = self._tallies[rule], rule.domains.of_node[node]
            tally.matching[domain] += count
            if role.stays:
                tally.staying[domain] += count
            elif role.spreads if rule.kind == "spread" else rule in role.holds:
                tally.started_both[domain] += count
        for rule in role.holds:
            tally, domain = self._tallies[rule], rule.domains.of_node[node]
            tally.holding[domain] += count
            if not role.stays:
                tally.started_holding[domain] += count

    def barred(self, role: Role, own_spread: bool = True) -> Iterator[tuple[str, Mask]]:
        """For each rule of a role: its words, and the nodes on which one more piece would break it."""
        for rule in role.holds:
            tally = self._tallies[rule]
            if rule.kind == "away":
                others = tally.matching - tally.staying if role.stays else tally.matching
                yield rule.words, rule.domains.nodes(others > 0)
            elif rule.kind == "spread":
                if own_spread:
                    yield rule.words, ~rule.domains.nodes(_even_after(rule, tally, rule in role.matches))
            elif rule not in role.matches or tally.staying.any() or tally.started_both.any():
                yield rule.words, ~rule.domains.nodes(tally.matching > 0)
        for rule in role.matches:
            tally = self._tallies[rule]
            if rule.kind == "away":
                holders = tally.started_holding if role.stays else tally.holding
                yield held_by_others(rule), rule.domains.nodes(holders > 0)
            elif rule.kind == "spread":
                if role.stays or (role.spreads and rule not in role.holds):
                    yield (
                        rule.words,
                        rule.domains.nodes((tally.started_holding > 0) & ~_even_after(rule, tally, True)),
                    )
            elif role.stays and tally.started_both.any() and not tally.staying.any():
                # The holders may have started as the first of their kind.
                yield rule.words, ~rule.domains.nodes(tally.started_both == tally.started_both.sum())

    def allowed(self, role: Role, own_spread: bool = True) -> Mask | None:
        """The nodes that may take one more piece of a role; None if it has no rule."""
        masks = [nodes for _, nodes in self.barred(role, own_spread)]
        return ~np.logical_or.reduce(masks) if masks else None

    def is_spread(self, role: Role, nodes: list[int]) -> bool:
        """Whether each spread of a role holds on some nodes, whose pieces have been counted."""
        return all(
            rule.domains.nodes(_even_after(rule, self._tallies[rule], matches=False))[nodes].all()
            for rule in role.holds
            if rule.kind == "spread"
        )

    def breaking(self, placed: Iterable[tuple[Role, int]]) -> list[int]:
        """The places in `placed` of started pieces that break a rule. All of them must have been counted."""
        pieces = list(placed)
        uneven = {
            rule: ~admitted(rule, tally.staying + tally.started_both, tally.matching)
            for rule, tally in self._tallies.items()
            if rule.kind == "spread"
        }
        starters = {place: _starter(*each) for place, each in enumerate(pieces) if not each[0].stays}
        near = [(rule, tally) for rule, tally in self._tallies.items() if rule.kind == "near"]
        given = {(rule, int(d)) for rule, tally in near for d in tally.staying.nonzero()[0]}
        stuck = never_start(set(starters.values()), set(given), {r for r, t in near if not t.staying.any()})
        return [
            place
            for place, starter in starters.items()
            if starter in stuck or self._clashes(*pieces[place], uneven)
        ]

    def _clashes(self, role: Role, node: int, uneven: dict[PairRule, Mask]) -> bool:
        for rule in {*role.holds, *role.matches}:
            tally, domain = self._tallies[rule], rule.domains.of_node[node]
            holds, matches = rule in role.holds, rule in role.matches
            if rule.kind == "spread" and holds and uneven[rule][domain]:
                return True
            others = holds and tally.matching[domain] > matches, matches and tally.holding[domain] > holds
            if rule.kind == "away" and domain >= 0 and any(others):
                return True
        return False


def _even_after(rule: PairRule, tally: _Tally, matches: bool) -> Mask:
    """The domains that stay within the skew with one more piece. It cannot break it in the emptiest."""
    return admitted(rule, tally.staying + tally.started_both + matches, tally.matching)


def _starter(role: Role, node: int) -> Starter:
    needs, gives = (
        frozenset((rule, int(rule.domains.of_node[node])) for rule in rules if rule.kind == "near")
        for rules in (role.holds, role.matches)
    )
    return Starter(needs, gives)
