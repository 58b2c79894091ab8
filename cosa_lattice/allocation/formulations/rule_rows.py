"""The rows for rules between pieces: anti-affinity, affinity and spread."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pulp

from cosa_lattice.allocation.batch.pieces import Piece
from cosa_lattice.allocation.batch.roles import PairRule
from cosa_lattice.allocation.formulations.pool_variables import PoolVariables, Presence
from cosa_lattice.milp.formulation import Index, Linear, Row, Rows, weighted_sum


class _Sides(NamedTuple):
    """The pieces in one domain, by what they are to one rule."""

    both: list[Presence]
    holders: list[Presence]
    matches: list[Presence]


def _sides(rule: PairRule, present: Iterable[Presence], stays: bool) -> _Sides:
    sides = _Sides([], [], [])
    for each in present:
        role = each.piece.role
        if role.stays != stays:
            continue
        if rule not in role.matches:
            sides.holders.append(each)
        elif rule not in role.holds:
            sides.matches.append(each)
        else:
            sides.both.append(each)
    return sides


def _total(present: Iterable[Presence]) -> Linear:
    present = list(present)
    constant = sum(each.copies for each in present if isinstance(each.copies, int))
    variables = [(each.copies, 1) for each in present if not isinstance(each.copies, int)]
    return weighted_sum(variables) + constant if variables else constant


def _any(model: PoolVariables, present: list[Presence], rows: list[Row], index: Index) -> Linear:
    """What is 1 if any of the pieces is there. The rows that make it so are added to `rows`."""
    if not present or any(isinstance(each.copies, int) for each in present):
        return int(bool(present))
    if len(present) == 1 and present[0].most == 1:
        return present[0].copies
    there = model.numbered("any", 1, whole=True)
    rows += [((*index, there.name, n), each.copies <= each.most * there) for n, each in enumerate(present)]
    return there


def _rules(model: PoolVariables, kind: str) -> Iterator[tuple[int, PairRule, dict[int, list[Presence]]]]:
    """Each rule of a kind, with its pieces by domain. Larger pools cannot tell single nodes apart."""
    for r, rule in enumerate(model.batch.coupling_rules):
        if (
            rule.kind == kind
            and rule not in model.relaxed_rules
            and rule in model.present
            and (model.single_nodes or not rule.domains.are_nodes)
        ):
            yield r, rule, model.present[rule]


def pieces_keep_away(model: PoolVariables) -> Rows:
    """No piece starts in a domain with a piece that it must keep away from, or that must keep away from it.

        sum over i in both[r] of n[i, d] + any[holders[r], d] + any[matches[r], d]  <=  1
            for each anti-affinity r and domain d

    `both` hold the rule and match it. Running work that may stay takes one row for each of the three kinds,
    since it may be in breach among itself.

    Source: docs/allocation-formulation.md, "Rules between pieces".
    """
    for r, rule, by_domain in _rules(model, "away"):
        for d, present in by_domain.items():
            started, staying, rows = _sides(rule, present, False), _sides(rule, present, True), list[Row]()
            if (
                d < 0
                or not any(started)
                or (len(present) == 1 and (present[0].most == 1 or not started.both))
            ):
                continue
            rivals = bool(started.both or staying.both)
            held = _any(
                model, started.holders if rivals or started.matches or staying.matches else [], rows, (r, d)
            )
            matched = _any(
                model, started.matches if rivals or started.holders or staying.holders else [], rows, (r, d)
            )
            both = _total(started.both)
            rows.append(((r, d, 0), both + held + matched + _any(model, staying.both, rows, (r, d)) <= 1))
            if staying.holders and (started.both or started.matches):
                rows.append(((r, d, 1), both + matched + _any(model, staying.holders, rows, (r, d)) <= 1))
            if staying.matches and (started.both or started.holders):
                rows.append(((r, d, 2), both + held + _any(model, staying.matches, rows, (r, d)) <= 1))
            yield from rows


def pools_keep_pieces_apart(model: PoolVariables) -> Rows:
    """Each node of a pool takes one piece of those that keep away from each other.

        sum over i in both[r] of h[p, i]  <=  N[p]    for each anti-affinity r by node, and each pool p

    Source: docs/allocation-formulation.md, "Rules between pieces".
    """
    rules = {rule: r for r, rule in enumerate(model.batch.coupling_rules) if rule.domains.are_nodes}
    for p, pool in enumerate(() if model.single_nodes else model.pools):
        both: dict[int, list[pulp.LpVariable]] = {}
        for piece, h in model.holds[pool].items():
            role = piece.role
            for rule in role.holds if role.alone else ():
                if (
                    rule.kind == "away"
                    and rule in rules
                    and rule in role.matches
                    and rule.domains.of_node.min() >= 0
                ):
                    both.setdefault(rules[rule], []).append(h)
        for r, holds in both.items():
            yield (r, p), len(holds) < 2 or weighted_sum((h, 1) for h in holds) <= pool.size


def work_is_spread(model: PoolVariables) -> Rows:
    """A domain in which a holder starts passes the emptiest by no more than the skew.

        least[r]  <=  F[r, d] + sum over i in matches[r] of n[i, d]    for each spread r and domain d
        F[r, d] + sum over i in counted[r] of n[i, d] - least[r]  <=  skew[r] + big * (1 - any[holders[r], d])
            for each spread r and domain d

    Matching pieces that start under no spread are not `counted`: they can start last.

    Source: docs/allocation-formulation.md, "Rules between pieces".
    """
    for r, rule, by_domain in _rules(model, "spread"):
        fixed, rows = rule.matching[:-1].tolist(), list[Row]()
        matches = [
            [e for e in by_domain.get(d, ()) if rule in e.piece.role.matches] for d in range(len(fixed))
        ]
        most = min(
            (count + sum(e.most for e in own) for count, own in zip(fixed, matches, strict=True)), default=0
        )
        least: Linear = (
            model.numbered("least", most, whole=model.single_nodes) if most and rule.has_least else 0
        )
        for d, (count, own) in enumerate(zip(fixed, matches, strict=True)):
            if count < most and rule.has_least:
                rows.append(((r, d, "least"), least <= count + _total(own)))
            started = _sides(rule, by_domain.get(d, ()), False)
            others = [
                e
                for e in own
                if e.piece.role.stays or (e.piece.role.spreads and rule not in e.piece.role.holds)
            ]
            if started.both or started.holders:
                big = max(count + sum(each.most for each in others) - rule.skew, 0)
                there = _any(model, [*started.both, *started.holders], rows, (r, d)) if big else 1
                rows.append(
                    (
                        (r, d),
                        count + _total([*others, *started.both]) - least <= rule.skew + big * (1 - there),
                    )
                )
        yield from rows


def pieces_start_near_others(model: PoolVariables) -> Rows:
    """A holder starts only in a domain that a matching piece has opened, or as the first of its kind.

        n[i, d]  <=  big * (open[r, d] + first[r, d])    for each affinity r, holder i and domain d
        open[r, d]  <=  sum over i in matches[r] of n[i, d]    for each affinity r and domain d
        sum over d of first[r, d] + any[staying[r]]  <=  1    for each affinity r

    Only a holder that matches can be first. A piece that opens a domain must itself have started before:
    where rules depend on each other in a circle, each opening has a `turn`, later than those that it needs.

    Source: docs/allocation-formulation.md, "Rules between pieces".
    """
    rules = list(_rules(model, "near"))
    firsts = {
        (rule, d): model.numbered("first", 1, whole=True)
        for _, rule, by_domain in rules
        for d, present in by_domain.items()
        if not rule.matching.any() and _sides(rule, present, False).both
    }
    circular = _in_circles(model) if model.single_nodes else set()
    places = [(rule, d) for _, rule, by_domain in rules if rule in circular for d in by_domain]
    turns = {place: model.numbered("turn", len(places), whole=False) for place in places}
    for r, rule, by_domain in rules:
        rows = list[Row]()
        for d, present in by_domain.items():
            started, first = _sides(rule, present, False), firsts.get((rule, d), 0)
            if rule.matching[d] or not (started.both or started.holders):
                continue
            openers = [
                *started.matches,
                *(e for e in present if e.piece.role.stays and rule in e.piece.role.matches),
            ]
            if rule in circular:
                openers = [
                    _in_turn(model, (rule, d), each, turns, firsts, rows)
                    for each in (*openers, *started.both)
                ]
            for holders, beside, is_first in (
                (started.both, openers, first),
                (started.holders, openers if rule in circular else [*openers, *started.both], 0),
            ):
                if holders:
                    opened = model.numbered("open", 1, whole=False)
                    rows.append(((r, d, opened.name), opened <= _total(beside) + is_first))
                    rows += [
                        ((r, d, opened.name, n), e.copies <= e.most * opened) for n, e in enumerate(holders)
                    ]
        if own := [(first, 1) for (each, _), first in firsts.items() if each is rule]:
            staying = [e for present in by_domain.values() for e in _sides(rule, present, True).matches]
            rows.append(((r,), weighted_sum(own) + _any(model, staying, rows, (r,)) <= 1))
        yield from rows


_Place = tuple[PairRule, int]


def _in_turn(
    model: PoolVariables,
    place: _Place,
    opener: Presence,
    turns: dict[_Place, pulp.LpVariable],
    firsts: dict[_Place, pulp.LpVariable],
    rows: list[Row],
) -> Presence:
    """What is 1 only if a piece is there, and has started before it opens `place`."""
    role = opener.piece.role
    needs = [(rule, int(rule.domains.of_node[opener.node])) for rule in role.holds]
    if not (needs := [(rule, d) for rule, d in needs if (rule, d) in turns and not rule.matching[d]]):
        return opener
    opens, big = model.numbered("opens", 1, whole=True), len(turns) + 1
    rows.append(((opens.name,), opens <= opener.copies))
    for number, need in enumerate(needs):
        is_first = firsts.get(need, 0) if need[0] in role.matches else 0
        late = big * (1 - opens + is_first)
        rows.append(
            ((opens.name, number), late >= 1 if need == place else turns[place] + late >= turns[need] + 1)
        )
    return opener._replace(copies=opens, most=1)


def _in_circles(model: PoolVariables) -> set[PairRule]:
    """The affinities that a match can only meet after another affinity that, in turn, depends on them."""
    after: dict[PairRule, set[PairRule]] = {}
    for role in {piece.role for piece in model.batch.pieces}:
        for rule in role.matches:
            if rule.kind == "near":
                after.setdefault(rule, set()).update(
                    r for r in role.holds if r.kind == "near" and r is not rule
                )
    while ends := {rule for rule, others in after.items() if others.isdisjoint(after)}:
        after = {rule: others for rule, others in after.items() if rule not in ends}
    return set(after)


def counted_pieces_are_in_use(model: PoolVariables) -> Rows:
    """A piece that could help another to start is on a node only if its request is served.

        sum over p in d of h[p, i]  <=  sum over c of a[c, i] * y[c, d]
            for each piece i that an affinity or a spread matches, and each domain d

    Where some nodes are left as they are, it holds for every piece.

    Source: docs/allocation-formulation.md, "Rules between pieces".
    """

    def helps(piece: Piece) -> bool:
        return bool(model.elsewhere) or any(rule.kind != "away" for rule in piece.role.matches)

    return (((number,), held <= needed) for number, needed, held in model.needed_and_held(helps))
