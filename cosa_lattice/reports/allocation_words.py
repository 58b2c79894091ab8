"""Placements, amounts and placement rules, as reports word them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from cosa_lattice.allocation.batch.affinity import Gang, Spread
from cosa_lattice.allocation.batch.cluster import Work
from cosa_lattice.allocation.batch.request import Request
from cosa_lattice.allocation.node.node import Node, Placement
from cosa_lattice.allocation.node.quantity import Quantity, quantity_text
from cosa_lattice.formats.common.quantities import named_unit
from cosa_lattice.reports.formatting import some_of


def places(placements: Sequence[Placement]) -> str:
    """The first few placements, as in `gpu01 [0 1], gpu02 [3] share 0.5`."""
    return some_of([f"{each.node}{devices_held(each)}" for each in placements])


def devices_held(placement: Placement) -> str:
    """The devices of a placement, led by a space; empty if it has none."""
    if not placement.devices:
        return ""
    held = f" [{' '.join(map(str, placement.devices))}]"
    if placement.profile is not None:
        return f"{held} {placement.profile} at {placement.offset}"
    return held if placement.share is None else f"{held} share {quantity_text(placement.share)}"


def amount_text(name: str, amount: Quantity) -> str:
    """An amount of the resource `name`, exactly, and in Gi if it is a whole number of them."""
    whole_gi = amount and amount % 2**30 == 0 and not named_unit(name)
    return f"{amount // 2**30}Gi" if whole_gi else quantity_text(amount)


def node_rules(node: Node) -> Iterator[str]:
    """What keeps work off a node."""
    if node.cordoned:
        yield "cordoned"
    if node.taints:
        yield f"tainted {some_of(node.taints, 4)}"


def request_rules(request: Request) -> Iterator[str]:
    """The rules of a request that its `label` leaves out."""
    if request.blocked:
        yield f"blocked: {request.blocked}"
    if request.queue:
        yield f"queue {request.queue}"
    if request.member_of:
        yield _membership(request.member_of)
    if request.tolerates:
        yield f"tolerates {some_of(request.tolerates, 4)}"
    yield from (f"near {each.labels} within {each.within}" for each in request.near)
    yield from (f"away from {each.labels} within {each.within}" for each in request.away_from)
    yield from map(_spread, request.spread)
    yield from (f"unchecked: {text}" for text in request.unchecked)


def work_rules(work: Work) -> Iterator[str]:
    """Whether running work is pinned, and the rules under which it would start again."""
    if work.pinned:
        yield "pinned"
    if request := work.request:
        stated = {
            "priority": request.priority,
            "within": request.within,
            "apart by": request.apart,
            "where": request.where,
        }
        yield from (f"{word} {rule}" for word, rule in stated.items() if rule)
        yield from request_rules(request)


def _membership(gang: Gang) -> str:
    least = f", at least {gang.least:,}" if gang.least else ""
    return f"member of {gang.name}{least}" + (f", within {gang.within}" if gang.within else "")


def _spread(spread: Spread) -> str:
    domains = f", at least {spread.min_domains:,} domains" if spread.min_domains > 1 else ""
    return f"spreads {spread.labels} across {spread.across}, skew {spread.skew:,}{domains}"
