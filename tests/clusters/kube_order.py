"""An order in which a scheduler that takes one pod at a time can start a plan's pods.

The order is only a proposal. Whether each pod may start is for the real scheduler to say.
"""

import random
from collections import Counter

from cosa_lattice.allocation.node.taints import is_tolerated

ATTEMPTS = 200


def starting_order(plan):
    nodes = {node.name: node for node in plan.cluster.nodes}
    running = [(work.asks, nodes[work.placements[0].node]) for work in plan.cluster.running]
    starts = [(each.request, nodes[each.placements[0].node]) for each in plan.requests if each.served]
    rng, best = random.Random(0), []
    # A pod that found no turn goes earlier in the next attempt, before whatever came in its way.
    urgency = {request.name: float(bool(request.near or request.spread)) for request, _ in starts}
    for _ in range(ATTEMPTS):
        left = sorted(starts, key=lambda each: -urgency[each[0].name] - rng.random())
        placed = list(running)
        while ready := next((each for each in left if _may_start(*each, placed, nodes.values())), None):
            left.remove(ready)
            placed.append(ready)
        if len(placed) > len(best):
            best, rest = placed, left
        if not left:
            break
        for request, _ in left:
            urgency[request.name] += rng.random()
    return [
        (request.name, node.name) for request, node in (*best[len(running) :], *(rest if best else starts))
    ]


def _may_start(request, node, placed, nodes):
    return _is_near(request, node, placed) and all(
        _is_even(request, rule, node, placed, nodes) for rule in request.spread
    )


def _is_near(request, node, placed):
    found = {
        (rule, host.domain(rule.within))
        for rule in request.near
        for other, host in placed
        if host.domain(rule.within) is not None and rule.labels.matches(other.labels)
    }
    if not found:
        return all(rule.labels.matches(request.labels) for rule in request.near)
    return all((rule, node.domain(rule.within)) in found for rule in request.near)


def _is_even(request, rule, node, placed, nodes):
    counted = {
        each.name: each.domain(rule.across)
        for each in nodes
        if all(each.domain(spread.across) is not None for spread in request.spread)
        and (rule.ignores_where or request.where.matches({**each.labels, "node": each.name}))
        and (rule.ignores_taints or all(is_tolerated(taint, request.tolerates) for taint in each.taints))
    }
    counts = Counter(dict.fromkeys(counted.values(), 0))
    counts.update(
        counted[host.name]
        for other, host in placed
        if host.name in counted and rule.labels.matches(other.labels)
    )
    least = min(counts.values()) if len(counts) >= rule.min_domains else 0
    return counts[node.domain(rule.across)] + rule.labels.matches(request.labels) - least <= rule.skew
