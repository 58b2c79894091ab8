"""What each placement rule, limit and budget means, written out from its definition.

It takes only the data classes from the package, and reads selectors and taints in their plain forms. A
function that is named `..._faults` yields, in words, each way in which a rule is broken.
"""

import itertools
import json
import re
from collections import Counter
from functools import cache
from typing import NamedTuple

from cosa_lattice import Node, Request

CORDON = "node.kubernetes.io/unschedulable"


class Piece(NamedTuple):
    """What lands on one node."""

    request: Request
    node: Node


@cache
def _plain(selector):
    form = selector.plain()
    return form if isinstance(form, list) else [form]


def matches(selector, labels):
    return any(all(_passes(test, labels.get(key)) for key, test in one.items()) for one in _plain(selector))


def _passes(test, value):
    tests = test if isinstance(test, dict) else {"in": test}
    number = int(value) if value is not None and re.fullmatch(r"[-+]?\d+", value) else None
    return (
        ("in" not in tests or value in tests["in"])
        and value not in tests.get("not", ())
        and ("exists" not in tests or tests["exists"] == (value is not None))
        and ("above" not in tests or (number is not None and number > tests["above"]))
        and ("below" not in tests or (number is not None and number < tests["below"]))
    )


def _taint(text):
    return re.fullmatch(r"([^=:]+)(?:=([^:]*))?(?::(\w+))?", text).groups()


def tolerates(request, taint):
    key, value, effect = _taint(taint)
    if effect == "PreferNoSchedule":
        return True
    return any(
        own_key in ("*", key)
        and (own_value is None or own_value == (value or ""))
        and (own_effect is None or own_effect == (effect or "NoSchedule"))
        for own_key, own_value, own_effect in map(_taint, request.tolerates)
    )


def domain(node, label):
    return node.name if label == "node" else node.labels.get(label)


def _together(one, other, label):
    return domain(one.node, label) is not None and domain(one.node, label) == domain(other.node, label)


def _is_selected(request, node):
    return matches(request.where, {**node.labels, "node": node.name})


def _bears_taints(request, node):
    return all(tolerates(request, taint) for taint in node.taints)


def node_faults(request, node):
    """Of a piece that starts on this node."""
    if not _is_selected(request, node):
        yield f"{request.name} is not for {node.name}"
    if not _bears_taints(request, node):
        yield f"{request.name} does not tolerate {node.name}"
    if node.cordoned and not tolerates(request, CORDON):
        yield f"{request.name} starts on {node.name}, which is cordoned"
    named = [request.within, request.apart, request.member_of and request.member_of.within]
    for label in (*named, *(rule.within for rule in request.near), *(rule.across for rule in request.spread)):
        if label and domain(node, label) is None:
            yield f"{request.name} starts on {node.name}, which has no {label}"


def pair_faults(started, other):
    """Of two different pieces, of which at least the first starts."""
    both = f"{started.request.name} on {started.node.name} and {other.request.name} on {other.node.name}"
    same = started.request.name == other.request.name
    if same and started.request.within and not _together(started, other, started.request.within):
        yield f"{both} are not within one {started.request.within}"
    for one, two in ((started, other), (other, started)):
        mine, theirs = one.request, two.request
        copies = mine.copy_of is not None and mine.copy_of == theirs.copy_of and mine.gang == theirs.gang == 1
        if mine.apart and (same or copies) and _together(one, two, mine.apart):
            yield f"{both} are not apart"
        if any(_together(one, two, r.within) and matches(r.labels, theirs.labels) for r in mine.away_from):
            yield f"{both} are not away from each other"


def _near_rules(request):
    """Each is a selector or a gang's name, and a label."""
    rules = [(rule.labels, rule.within) for rule in request.near]
    if request.member_of and request.member_of.within:
        rules.append((request.member_of.name, request.member_of.within))
    return rules


def _is_sought(sought, request):
    if isinstance(sought, str):
        return request.member_of is not None and request.member_of.name == sought
    return matches(sought, request.labels)


def near_faults(staying, started):
    firsts = {}
    for piece in started:
        for sought, label in _near_rules(piece.request):
            if not any(_is_sought(sought, each.request) for each in staying):
                firsts.setdefault((sought, label), set()).add(domain(piece.node, label))
    choices = (dict(zip(firsts, chosen, strict=True)) for chosen in itertools.product(*firsts.values()))
    if not any(_can_be_ordered(staying, started, first) for first in choices):
        yield "no order of the starts puts each near what it seeks"


def _can_be_ordered(staying, started, first):
    """A piece that may start still may once others have, so any that may can go next."""

    def may_start(piece):
        return all(
            any(_together(piece, each, label) and _is_sought(sought, each.request) for each in there)
            or (first.get((sought, label)) == domain(piece.node, label) and _is_sought(sought, piece.request))
            for sought, label in _near_rules(piece.request)
        )

    there, left = list(staying), list(started)
    while left:
        index = next((index for index, piece in enumerate(left) if may_start(piece)), None)
        if index is None:
            return False
        there.append(left.pop(index))
    return True


def _spread_rules(request, nodes):
    """Each of its spreads, by what makes it the same rule as another request's."""
    rules = {}
    for rule in request.spread:
        counted = frozenset(
            node.name
            for node in nodes
            if all(domain(node, each.across) is not None for each in request.spread)
            and (rule.ignores_where or _is_selected(request, node))
            and (rule.ignores_taints or _bears_taints(request, node))
        )
        rules[json.dumps(_plain(rule.labels)), rule.across, rule.skew, rule.min_domains, counted] = rule
    return rules


def spread_faults(nodes, staying, started):
    held = [_spread_rules(piece.request, nodes) for piece in started]
    spreading = [piece for piece in started if piece.request.spread]
    for key, rule in {key: rule for rules in held for key, rule in rules.items()}.items():
        counted = key[-1]
        holders = [piece for piece, rules in zip(started, held, strict=True) if key in rules]
        domains = {domain(node, rule.across) for node in nodes if node.name in counted}
        final, own = (
            _tally(rule, counted, [*staying, *started]),
            _tally(rule, counted, [*staying, *spreading]),
        )
        least = min(final[each] for each in domains) if len(domains) >= rule.min_domains else 0
        for piece in holders:
            if own[domain(piece.node, rule.across)] - least > rule.skew:
                yield f"{piece.request.name} on {piece.node.name} passes its skew across {rule.across}"


def _tally(rule, counted, pieces):
    return Counter(
        domain(piece.node, rule.across)
        for piece in pieces
        if piece.node.name in counted and matches(rule.labels, piece.request.labels)
    )


def gang_faults(running, requests, served, evicted):
    """`running` and `requests` are requests; `served` and `evicted` are names."""
    members = {}
    for request in (*running, *requests):
        if request.member_of:
            members.setdefault(request.member_of.name, []).append(request)
    for gang, group in members.items():
        names = {each.name for each in group}
        ran = names.intersection(each.name for each in running)
        if ran & evicted and (ran - evicted or names & served):
            yield f"gang {gang} is evicted in part, or is evicted and starts"
        least = max(each.member_of.least or len(group) for each in group)
        if names & served and len(names & served) + len(ran - evicted) < least:
            yield f"gang {gang} starts with fewer than {least} members"


def counts_towards(queues, queue, request):
    """Whether some work counts towards the limit of `queue`."""
    parents, name = {each.name: each.parent for each in queues}, request.queue
    while name is not None and name != queue.name:
        name = parents.get(name)
    return name is not None or (queue.labels is not None and matches(queue.labels, request.labels))


def limit_faults(queues, before, kept, served):
    """Each of `before`, `kept` and `served` is a list of requests, each with the amounts that it holds."""
    for queue in queues:
        for name, limit in queue.limit.items():
            was, stays, new = (
                sum(amounts[name] for request, amounts in some if counts_towards(queues, queue, request))
                for some in (before, kept, served)
            )
            if stays + new > max(limit, was) or (new and was > limit):
                yield f"queue {queue.name} goes from {was} to {stays + new} {name}, with a limit of {limit}"


def budget_faults(budgets, stopped):
    for budget in budgets:
        if sum(matches(budget.labels, request.labels) for request in stopped) > budget.allowed:
            yield f"budget {budget.name} is passed"
